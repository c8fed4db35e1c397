"""The jobs that put messages into Slack, and keep them true."""
