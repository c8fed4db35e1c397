"""Personal keys: an agent's keys that each belong to one person."""
