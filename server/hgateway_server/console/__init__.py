"""The web console: pages rendered on the server, over the actions that Slack's clicks use."""
