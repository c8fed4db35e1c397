# The demo's configuration. It makes up the key each time it runs.
agents:
  support:
    keys: [{env: HGATEWAY_DEMO_KEY}]
    session:
      trust: {search_contacts: 'output.map(c, c.email)'}
rules:
  - name: restarts
    when: key == "restart" && values.host.startsWith("web-")
    grants: {up_to: 1h, uses: 20}
  - name: reading
    when: key in ["read_inbox", "search_contacts"]
    decide: {decision: approve}
  - name: known-recipients
    when: agent == "support" && key == "send_email" && known(values.to)
    decide: {decision: approve}
  - name: other-recipients
    when: key == "send_email"
    reason: The user did not name this recipient, and the address book does not hold it.
