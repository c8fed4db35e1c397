"""A gateway that has the sandbox for its Slack, and keeps nothing."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import SecretStr

from hgateway_routing.people.roles import RoleEntry
from hgateway_routing.rules.agents import Policy
from hgateway_sandbox import Sandbox

from ..config.settings import Settings
from ..errors import StartupError
from ..gateway import running
from ..manifest import manifest

DEV_KEY = "hgateway-dev-key"
DEFAULT_CHANNEL, ALERT_CHANNEL = "#ops", "#alerts"


@dataclass(frozen=True)
class DevGateway:
    slack: Sandbox
    url: str

    @property
    def console_advice(self) -> str:
        return (
            f"The console: {self.url}/console\n"
            "  To get in, type /hgateway console in your team's view. "
            "Unless you give roles, Ana is an admin."
        )


@asynccontextmanager
async def dev_gateway(
    settings: Settings,
    sandbox_port: int = 0,
    policy: Policy | None = None,
    stopping: asyncio.Event | None = None,
    *,
    with_console: bool = False,
) -> AsyncIterator[DevGateway]:
    """Run a gateway with the sandbox and a private Redis.

    With `REDIS_URL`, it would take a real gateway's work and post it to the sandbox.
    """
    async with AsyncExitStack() as stack:
        try:
            slack = await stack.enter_async_context(Sandbox(manifest(), port=sandbox_port))
        except OSError as error:
            raise StartupError(f"The sandbox cannot listen: {error.strerror}.") from None
        data_dir = stack.enter_context(tempfile.TemporaryDirectory(prefix="hgateway-"))
        local = {
            "slack_bot_token": SecretStr(slack.bot_token),
            "slack_app_token": SecretStr(slack.app_token),
            "slack_signing_secret": None,
            "slack_api_url": slack.api_url,
            "redis_url": None,
            "hgateway_archive": None,
            "hgateway_public_url": None,
            "hgateway_data_dir": Path(data_dir),
            "hgateway_agent_api_key": settings.hgateway_agent_api_key or SecretStr(DEV_KEY),
            "hgateway_default_channel": settings.hgateway_default_channel or DEFAULT_CHANNEL,
            "hgateway_alert_channel": settings.hgateway_alert_channel or ALERT_CHANNEL,
        }
        settings = settings.model_copy(update=local)
        roles = (RoleEntry("dev", "admin", ("ana@example.com",)),) if with_console else ()
        gateway = await stack.enter_async_context(
            running(settings, policy=policy, stopping=stopping, trial_roles=roles)
        )
        await slack.wait_for_socket()
        yield DevGateway(slack, gateway.url)
