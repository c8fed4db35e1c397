"""Posting outcomes to an agent's webhook, signed to the Standard Webhooks specification."""

from datetime import UTC, datetime
from typing import Literal

import aiohttp
import standardwebhooks
from pydantic import BaseModel

from hgateway_sdk._protocol import Status

from ..errors import AgentUnreachable
from ..policy.agents import Agent
from ..request.records import Request
from ..request.status import status_of
from .dispatch import Progress

_TIMEOUT = aiohttp.ClientTimeout(total=15)


class Notification(BaseModel):
    type: Literal["request.resolved", "request.withdrawn"]
    timestamp: datetime
    data: Status


def webhook_session() -> aiohttp.ClientSession:
    """The workers bound each agent's calls. A bound on all together would let one use it up."""
    connector = aiohttp.TCPConnector(limit=0)
    return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())


class Webhooks:
    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session

    async def deliver(self, request: Request, agent: Agent) -> Progress | None:
        if agent.webhook is None or request.outcome is None:
            return None
        body = Notification(
            type="request.resolved" if request.state == "resolved" else "request.withdrawn",
            timestamp=datetime.fromtimestamp(request.outcome.at, UTC),
            data=status_of(request),
        ).model_dump_json()
        sent_at = datetime.now(UTC)
        signer = standardwebhooks.Webhook(agent.webhook.secret.get_secret_value())
        headers = {
            "content-type": "application/json",
            # A request has one outcome, so its id lets the receiver drop repeats.
            "webhook-id": request.id,
            "webhook-timestamp": str(int(sent_at.timestamp())),
            "webhook-signature": signer.sign(request.id, sent_at, body),
        }
        try:
            async with self._session.post(
                agent.webhook.url,
                data=body,
                headers=headers,
                timeout=_TIMEOUT,
                allow_redirects=False,
            ) as reply:
                status = reply.status
        except (aiohttp.ClientError, TimeoutError) as error:
            cause = type(error).__name__
            raise AgentUnreachable(f"the webhook could not be reached ({cause})") from None
        if 200 <= status < 300:
            return Progress("delivered")
        if status == 410:
            return Progress("failed", "the webhook answered 410 Gone")
        raise AgentUnreachable(f"the webhook answered {status}")
