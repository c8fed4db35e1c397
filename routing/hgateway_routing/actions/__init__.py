"""What agents, approvers and operators can do. Every front calls these."""
