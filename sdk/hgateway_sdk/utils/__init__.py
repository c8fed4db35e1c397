"""Public paths kept for existing agents."""
