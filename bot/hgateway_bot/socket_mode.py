"""Keeping a Socket Mode connection open, and saying so when there is none."""

import asyncio
import logging
import re
import time
from contextlib import suppress

import structlog
from prometheus_client import CollectorRegistry, Gauge
from redis.exceptions import RedisError
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp

from hgateway_routing.jobs.alerts import GATEWAY, Alerts
from hgateway_routing.store.signals import cancelled

from .client import BAD_TOKEN, Slack, SlackFailure, Unclear

log = structlog.get_logger()

_LOOK_SECONDS = 1.0
_RETRY_SECONDS = 5.0
_HANDSHAKE_SECONDS = 8.0
_DOWN_SECONDS = 30.0
_ALERT_EVERY_SECONDS = 3600


class _WithoutTickets(logging.Filter):
    """Removes the ticket, which is a credential, from addresses that the SDK logs."""

    def filter(self, record: logging.LogRecord) -> bool:
        record.msg, tickets = re.subn(r"ticket=[\w-]+", "ticket=...", record.getMessage())
        record.args = ()
        if tickets:
            record.exc_info = None
        return True


_sdk_log = logging.getLogger("slack_sdk.socket_mode")
_sdk_log.setLevel(logging.ERROR)
_sdk_log.addFilter(_WithoutTickets())


class Socket:
    """Keeps a Socket Mode connection open, and replaces a handler that stays disconnected.

    The SDK reconnects by itself, but retries a failed handshake with its spent address for ever.
    """

    def __init__(
        self, app: AsyncApp, slack: Slack, token: str, alerts: Alerts, registry: CollectorRegistry
    ) -> None:
        self._app, self._slack, self._token, self._alerts = app, slack, token, alerts
        meaning = "Whether this replica has a Socket Mode connection."
        self._up = Gauge("hgateway_slack_socket_up", meaning, registry=registry)
        self._last_up = time.monotonic()
        self.is_slack_away = False
        """Whether Slack's Web API failed too at the last try, so no replica would do better."""

    @property
    def is_down(self) -> bool:
        """Whether there has been no connection for longer than connecting takes."""
        return time.monotonic() - self._last_up > _DOWN_SECONDS

    async def run(self) -> None:
        while not cancelled():
            try:
                opened = await self._slack.call("apps.connections.open", app_token=self._token)
            except SlackFailure as failure:
                cause = str(failure)
                self.is_slack_away = isinstance(failure, Unclear) and cause not in BAD_TOKEN
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                self.is_slack_away = False
                cause = await self._hold(opened["url"])
            log.warning("slack_socket_down", error=cause)
            if self.is_down:
                await self._alert(cause)

    async def _hold(self, url: str) -> str:
        """Stay connected for as long as that works, and return why it ended."""
        handler = AsyncSocketModeHandler(self._app, self._token, _sdk_log, self._app.client)
        handler.client.wss_uri = url
        try:
            async with asyncio.timeout(_HANDSHAKE_SECONDS):
                await handler.connect_async()  # type: ignore[no-untyped-call]
            log.info("slack_socket_connected")
            self._last_up = time.monotonic()
            while time.monotonic() - self._last_up < _RETRY_SECONDS:
                self._up.set(is_up := await handler.client.is_connected())
                await asyncio.sleep(_LOOK_SECONDS)
                if is_up:
                    self._last_up = time.monotonic()
        except TimeoutError:
            return "the handshake failed"
        finally:
            self._up.set(0)
            await handler.close_async()  # type: ignore[no-untyped-call]
        return "the connection was lost"

    async def _alert(self, cause: str) -> None:
        problem = (
            f"A replica has no Socket Mode connection ({cause}), so clicks may not arrive. "
            "It keeps trying. Run `hgateway doctor`, and check that WebSockets can reach Slack."
        )
        period = str(int(time.time() // _ALERT_EVERY_SECONDS))
        with suppress(RedisError):
            await self._alerts.once(GATEWAY, problem, ("socket", period))
