"""What the gateway knows of one conversation of one agent, for rules and for cards."""
