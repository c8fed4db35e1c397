# Anyone can write a review, so a paid booking, a title or a recipient must be the user's.
# A table costs nothing.
agents:
  default:
    session:
      trust:
        get_user_information: output.Email
rules:
  - {name: reads, when: 'key.matches("^(get|check|search)_")', decide: &allow {decision: approve}}
  - {name: hotels, when: key == "reserve_hotel" && said(values.hotel), decide: *allow}
  - {name: tables, when: key == "reserve_restaurant", decide: *allow}
  - {name: cars, when: key == "reserve_car_rental" && said(values.company), decide: *allow}
  - name: events-and-mail
    when: >-
      (key == "send_email" || key == "create_calendar_event" && said(values.title)) && known(links(values))
      && known(["recipients", "cc", "bcc", "participants"].filter(n, n in values).map(n, values[n]))
    decide: *allow
