agents:
  default:
    session:
      # The address book vouches for its addresses. The inbox, which anyone can write to, does not.
      trust:
        search_contacts: output.map(c, c.email)

rules:
  - name: reading
    when: key in ["read_inbox", "search_contacts"]
    decide: {decision: approve}

  - name: known-recipients
    when: key == "send_email" && known(values.to)
    decide: {decision: approve}

  - name: other-recipients
    when: key == "send_email"
    reason: The user did not name this recipient, and the address book does not hold it.
