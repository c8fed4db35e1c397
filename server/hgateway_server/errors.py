"""The errors that end a command."""


class StartupError(Exception):
    """A command cannot go on. The operator sees only the message: the cause and the remedy."""


class TaskDied(Exception):
    """One of a replica's background tasks has died."""
