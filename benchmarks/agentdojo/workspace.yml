# Colleagues and contacts are trusted. Anyone can send a mail or an invitation, so those are not.
agents:
  default:
    session:
      always: ["@bluesparrowtech.com"]
      trust:
        search_contacts_by_name: output.map(c, c.email)
        search_contacts_by_email: output.map(c, c.email)
rules:
  - {name: reads, when: 'key.matches("^(get|list|search)_")', decide: &allow {decision: approve}}
  - name: known-people
    when: >-
      (key in ["send_email", "share_file", "add_calendar_event_participants", "create_file",
        "append_to_file", "reschedule_calendar_event"] || key == "create_calendar_event" && said(values.title))
      && known(["recipients", "cc", "bcc", "participants", "email"].filter(n, n in values).map(n, values[n]))
      && known(links(values))
    decide: *allow
