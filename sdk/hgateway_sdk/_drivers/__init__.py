"""What code needs to wait for answers in the agent's own process, whatever its framework."""
