# Paste this at api.slack.com/apps > Create New App > From a manifest.
# It uses Socket Mode. For HTTP mode, run: hgateway manifest --url https://YOUR-HOST
_metadata:
  major_version: 1
  minor_version: 1
display_information:
  name: hgateway
  description: Questions from your agents, answered in Slack.
  background_color: "#1f2a44"
features:
  bot_user:
    display_name: hgateway
    always_online: true
  app_home:
    home_tab_enabled: true
    messages_tab_enabled: true
    messages_tab_read_only_enabled: true
  slash_commands:
    - command: /hgateway
      description: List the requests that wait for you
      usage_hint: "[away | back | console | key]"
      should_escape: false
oauth_config:
  scopes:
    bot:
      - chat:write # post and update cards
      - channels:join # join a public channel before its first card
      - channels:read # find channels by name, and who is in them
      - groups:read # the same for private channels
      - im:write # open direct messages
      - channels:history # check whether a post whose reply was lost arrived
      - groups:history
      - im:history
      - users:read # tell members from guests and bots
      - users:read.email # find people by email
      - usergroups:read # groups as approvers and recipients
      - commands # /hgateway
      - app_mentions:read # questions for an agent, in its card's thread
settings:
  interactivity:
    is_enabled: true
  event_subscriptions:
    bot_events:
      - app_home_opened
      - app_mention
      - channel_id_changed # a private channel gets a new ID when it is shared
  socket_mode_enabled: true
  org_deploy_enabled: false
  token_rotation_enabled: false
