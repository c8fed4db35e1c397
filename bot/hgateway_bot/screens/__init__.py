"""What people see in Slack: cards, forms, Details and the inbox, rendered from the record."""
