"""Slack's building blocks and their limits. Nothing here knows of requests."""
