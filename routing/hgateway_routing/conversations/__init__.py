"""People's questions to an agent about its request, and the agent's replies."""
