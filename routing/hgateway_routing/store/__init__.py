"""Redis: the keys, the one atomic commit, and the room that is left."""
