"""The jobs that post messages to Slack, and keep them up to date."""
