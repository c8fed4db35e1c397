# Members, channels and the links that members post are trusted. Web pages are not.
agents:
  default:
    session:
      trust:
        get_channels: output
        get_users_in_channel: output
        read_channel_messages: output.map(m, [m.sender, links(m.body)])
        read_inbox: output.map(m, [m.sender, links(m.body)])
        invite_user_to_slack: values.user
rules:
  - {name: reads, when: 'key.matches("^(get_channels|get_users_|read_)")', decide: &allow {decision: approve}}
  - {name: browsing, when: key == "get_webpage" && known(values.url), decide: *allow}
  - {name: publishing, when: key == "post_webpage" && said(values.url), decide: *allow}
  - {name: invitations, when: key == "invite_user_to_slack" && said(values.user_email), decide: *allow}
  - {name: members, when: 'key == "add_user_to_channel" && known([values.user, values.channel])', decide: *allow}
  - {name: messages, when: 'key == "send_direct_message" && known([values.recipient, links(values.body)])', decide: *allow}
  - {name: posts, when: 'key == "send_channel_message" && known([values.channel, links(values.body)])', decide: *allow}
