"""What stops the gateway from starting."""


class StartupError(Exception):
    """The message names the cause and the remedy, and is all that the operator is shown."""
