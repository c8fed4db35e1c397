"""A gateway that has the sandbox for its Slack, and keeps nothing."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import SecretStr

from hgateway_sandbox import Sandbox

from ..config.settings import Settings
from ..errors import StartupError
from ..gateway import running
from ..manifest import manifest

DEV_KEY = "hgateway-dev-key"


@dataclass(frozen=True)
class DevGateway:
    slack: Sandbox
    url: str


@asynccontextmanager
async def dev_gateway(settings: Settings, sandbox_port: int = 0) -> AsyncIterator[DevGateway]:
    """It never uses `REDIS_URL`: it would take a real gateway's work and post it to the sandbox."""
    slack = Sandbox(manifest(), port=sandbox_port)
    try:
        await slack.__aenter__()
    except OSError as error:
        raise StartupError(f"The sandbox cannot listen: {error.strerror}.") from None
    try:
        with tempfile.TemporaryDirectory(prefix="hgateway-") as data_dir:
            local = {
                "slack_bot_token": SecretStr(slack.bot_token),
                "slack_app_token": SecretStr(slack.app_token),
                "slack_signing_secret": None,
                "slack_api_url": slack.api_url,
                "redis_url": None,
                "hgateway_data_dir": Path(data_dir),
                "hgateway_agent_api_key": settings.hgateway_agent_api_key or SecretStr(DEV_KEY),
                "hgateway_default_channel": settings.hgateway_default_channel or "#ops",
                "hgateway_alert_channel": settings.hgateway_alert_channel or "#alerts",
            }
            async with running(settings.model_copy(update=local)) as gateway:
                await slack.wait_for_socket()
                yield DevGateway(slack, gateway.url)
    finally:
        await slack.__aexit__(None, None, None)
