"""A gateway with the sandbox for its Slack, for `dev`, the demo and users' tests."""
