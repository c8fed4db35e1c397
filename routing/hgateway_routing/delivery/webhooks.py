"""Posting outcomes and questions to a webhook, signed to the Standard Webhooks specification."""

from datetime import UTC, datetime
from typing import Literal

import aiohttp
import standardwebhooks
from pydantic import BaseModel

from hgateway_sdk import QuestionedRequest
from hgateway_sdk._shared import Status

from ..errors import AgentUnreachable
from ..requests.records import Request
from ..requests.status import status_of
from ..rules.agents import Agent, Webhook
from .dispatch import Progress

_TIMEOUT = aiohttp.ClientTimeout(total=15)


class Notification(BaseModel):
    type: Literal["request.resolved", "request.withdrawn"]
    timestamp: datetime
    data: Status


class QuestionNotification(BaseModel):
    type: Literal["request.question"]
    timestamp: datetime
    data: QuestionedRequest


def webhook_session() -> aiohttp.ClientSession:
    """Make the HTTP session. It has no overall limit, which one agent could use up."""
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
        # A request has one outcome, so its id lets the receiver drop repeats.
        status = await self._post(agent.webhook, request.id, body)
        if 200 <= status < 300:
            return Progress("delivered")
        if status == 410:
            return Progress("failed", "the webhook answered 410 Gone")
        raise AgentUnreachable(f"the webhook answered {status}")

    async def explain(self, asked: QuestionedRequest, agent: Agent) -> None:
        """Post a person's question. The agent replies by a call of its own."""
        if not (agent.webhook and agent.webhook.questions):
            return
        body = QuestionNotification(
            type="request.question", timestamp=datetime.now(UTC), data=asked
        ).model_dump_json()
        message_id = f"{asked.hitl_instance_id}_question_{asked.question_id}"
        if not 200 <= (status := await self._post(agent.webhook, message_id, body)) < 300:
            raise AgentUnreachable(f"the webhook answered {status}", status)

    async def _post(self, webhook: Webhook, message_id: str, body: str) -> int:
        sent_at = datetime.now(UTC)
        signer = standardwebhooks.Webhook(webhook.secret.get_secret_value())
        headers = {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(sent_at.timestamp())),
            "webhook-signature": signer.sign(message_id, sent_at, body),
        }
        try:
            async with self._session.post(
                webhook.url, data=body, headers=headers, timeout=_TIMEOUT, allow_redirects=False
            ) as reply:
                return reply.status
        except (aiohttp.ClientError, TimeoutError) as error:
            cause = type(error).__name__
            raise AgentUnreachable(f"the webhook could not be reached ({cause})") from None
