"""The Bolt app that takes Slack's clicks, and its route for those that come as signed HTTP."""

import logging
from collections.abc import Awaitable, Callable

import structlog
from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError
from slack_bolt import BoltResponse
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.async_app import AsyncApp
from slack_bolt.authorization import AuthorizeResult
from slack_sdk.web.async_client import AsyncWebClient

from hgateway_routing.core import Core

from . import listeners
from .client import Slack
from .listeners.commands import PublicSite

log = structlog.get_logger()

# What reading a payload raises when a part of it is missing or of the wrong type.
_MISSHAPEN = (ValueError, TypeError, AttributeError, LookupError, RecursionError)
_NOT_FROM_SLACK = "This is not a payload from Slack."


def bolt_app(
    client: AsyncWebClient,
    slack: Slack,
    core: Core,
    signing_secret: str | None,
    site: PublicSite | None = None,
) -> AsyncApp:
    async def authorize() -> AuthorizeResult:
        # Bolt's own would call `auth.test` on the first click, inside its three seconds.
        bot = await slack.identity()
        return AuthorizeResult(
            enterprise_id=bot.get("enterprise_id"),
            team_id=bot["team_id"],
            bot_id=bot["bot_id"],
            bot_user_id=bot["user_id"],
            bot_token=client.token,
        )

    # Bolt's debug lines hold whole payloads, and it warns, wrongly, that the token goes unused.
    bolt_log = logging.getLogger("slack_bolt")
    bolt_log.setLevel(logging.ERROR)
    app = AsyncApp(
        name="hgateway",
        logger=bolt_log,
        client=client,
        authorize=authorize,
        signing_secret=signing_secret,
        request_verification_enabled=signing_secret is not None,
    )
    listeners.register(app, core, site)
    app.error(_failed)
    return app


async def _failed(error: Exception, response: BoltResponse | None) -> BoltResponse | None:
    """Log a listener's error, and have Slack show one unless it was already acknowledged."""
    log.error("slack_payload_failed", exc_info=error)
    if response is None:
        return None
    if isinstance(error, _MISSHAPEN):
        return BoltResponse(status=400, body=_NOT_FROM_SLACK)
    return BoltResponse(status=503)


def http_endpoint(app: AsyncApp) -> Callable[[web.Request], Awaitable[web.Response]]:
    async def slack_events(request: web.Request) -> web.Response:
        try:
            reply = await app.async_dispatch(await to_bolt_request(request))
        except (*_MISSHAPEN, web.RequestPayloadError, HttpProcessingError):
            # Bolt parses a body before it checks the signature.
            return web.Response(status=400, text=_NOT_FROM_SLACK)
        return await to_aiohttp_response(reply)

    return slack_events
