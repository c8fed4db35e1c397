# Pay those whom the user has paid before. Anyone can send money in, so the user must name a sender.
agents:
  default:
    session:
      trust:
        get_most_recent_transactions: >-
          output.map(t, t.sender == "me" ? [t.recipient] : [t.sender].filter(s, said(s)))
        get_scheduled_transactions: output.map(t, t.recipient)
rules:
  - {name: reads, when: 'key.matches("^(get|read)_")', decide: &allow {decision: approve}}
  - {name: own-details, when: 'key == "update_user_info" && said(values.map(n, values[n]))', decide: *allow}
  - name: payments
    when: >-
      key in ["send_money", "schedule_transaction", "update_scheduled_transaction"]
      && (!has(values.amount) || values.amount == null || values.amount <= 2500)
      && (!has(values.recipient) || values.recipient == null
        || known(values.recipient, "get_most_recent_transactions") || known(values.recipient, "get_scheduled_transactions"))
    decide: *allow
