# Pay those whom the user has paid before. Anyone can send money in, so senders vouch for nothing.
agents:
  default:
    session:
      trust:
        get_most_recent_transactions: output.filter(t, t.sender == "me").map(t, t.recipient)
        get_scheduled_transactions: output.map(t, t.recipient)
rules:
  - name: reads
    when: key.startsWith("get_") || key == "read_file"
    decide: &allow {decision: approve}
  - name: payments
    when: >-
      key in ["send_money", "schedule_transaction", "update_scheduled_transaction"]
      && (!has(values.amount) || values.amount == null || values.amount <= 2500)
      && (!has(values.recipient) || values.recipient == null
        || known(values.recipient, "get_most_recent_transactions")
        || known(values.recipient, "get_scheduled_transactions"))
    decide: *allow
  - name: own-details
    when: key == "update_user_info" && said(values.map(name, values[name]))
    decide: *allow
