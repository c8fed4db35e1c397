"""A request's record and its life, as pure functions. Nothing here does I/O."""
