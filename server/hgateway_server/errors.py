"""What stops the gateway from starting."""


class StartupError(Exception):
    """The message names the cause and the remedy, and is all that the operator is shown."""


class TaskDied(Exception):
    """A replica cannot go on without one of its background tasks."""
