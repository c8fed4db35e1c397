"""The web console: pages drawn on the server, over the same actions that Slack's clicks use."""
