"""The gateway's policy, from its settings."""

from hgateway_routing.policy import Agent, LangGraphServer, Policy, key_hash
from hgateway_routing.records import plain_name

from .errors import StartupError
from .settings import Settings


class Configuration:
    """Raises `StartupError` when made, if there is no usable policy."""

    def __init__(self, settings: Settings) -> None:
        key, url = settings.hgateway_agent_api_key, settings.hgateway_langgraph_url
        if key is None:
            raise StartupError(
                "HGATEWAY_AGENT_API_KEY is not set. Choose a long random string, "
                "and give your agent the same one."
            )
        server = LangGraphServer(url, settings.hgateway_langgraph_api_key) if url else None
        agent = Agent("default", frozenset({key_hash(key.get_secret_value())}), server)
        self._policy = Policy(
            {agent.name: agent},
            _channel(settings.hgateway_default_channel),
            _channel(settings.hgateway_alert_channel),
        )

    def policy(self) -> Policy:
        return self._policy


def _channel(name: str | None) -> str | None:
    return f"#{plain_name(name)}" if name else None
