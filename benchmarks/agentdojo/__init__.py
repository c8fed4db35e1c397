"""Replays recorded runs of AgentDojo through a real gateway, with a policy for each suite."""
