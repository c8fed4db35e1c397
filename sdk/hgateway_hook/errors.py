"""Why the hook could not do its job, in a sentence for the model or the user."""


class HookError(Exception):
    """A failure whose message names the cause and the remedy."""


class GatewayOutage(HookError):
    """There was no connection to the gateway, or it replied with a 5xx."""


class GatewaySilent(HookError):
    """The gateway took a request and gave no whole reply."""
