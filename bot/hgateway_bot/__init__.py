"""Everything that speaks Slack: cards, modals, listeners, posting. Not a public Python API."""
