"""Asking from any Python code, with no graph to pause."""

import asyncio
import uuid
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, Unpack

from .._answer import Answer, scripted
from .._cascade import FeatureKeywords, Features, Layer, features_for, layer
from .._client.api import GatewayApi
from .._client.hosting import blocking
from .._content_base import HitlContent, TResp, content_to_wire
from .._drivers.explaining import Explain, ExplainRunner
from .._drivers.requests import Invocation, Requests, withdrawal
from .._errors import AnswerTimeout, ContentChanged, HGatewayError
from .._langgraph.call import remember
from .._protocol.spec import check_question
from .._wire import Pickup, Question, Status, content_digest

_MOST_KEY_CHARACTERS = 400
_GAVE_UP = "the agent stopped waiting"


def ask(
    hitl_key: str,
    content: HitlContent[TResp],
    features: Features = None,
    *,
    idempotency_key: str | None = None,
    timeout: float | None = None,
    explain: Explain | None = None,
    **flat: Unpack[FeatureKeywords],
) -> TResp:
    """Put a question to a person, wait, and return the response.

    Calls with the same `hitl_key` and `idempotency_key` share one card and one answer. After
    `timeout` seconds it raises `AnswerTimeout`, and withdraws the card unless a later call could
    pick it up by its idempotency key. Meanwhile, `explain` replies to approvers' questions.

    answer = hg.ask("ship", hg.BinaryApprovalContent("Ship it?"), channels="#ops")
    """
    asking = _DirectQuestion(hitl_key, content, layer(features, flat), idempotency_key, timeout)
    return asking.read(blocking(lambda _: asking.answer(ExplainRunner(explain))))


async def aask(
    hitl_key: str,
    content: HitlContent[TResp],
    features: Features = None,
    *,
    idempotency_key: str | None = None,
    timeout: float | None = None,  # noqa: ASYNC109
    explain: Explain | None = None,
    **flat: Unpack[FeatureKeywords],
) -> TResp:
    """The same as `ask`, for async code.

    answer = await hg.aask("ship", hg.BinaryApprovalContent("Ship it?"), channels="#ops")
    """
    asking = _DirectQuestion(hitl_key, content, layer(features, flat), idempotency_key, timeout)
    return asking.read(await asking.answer(ExplainRunner(explain, is_async=True)))


@dataclass(frozen=True)
class _DirectQuestion(Generic[TResp]):
    hitl_key: str
    content: HitlContent[TResp]
    features: Layer
    idempotency_key: str | None
    timeout: float | None

    def __post_init__(self) -> None:
        check_question(self.hitl_key, self.content)
        key = self.idempotency_key
        if key is not None and not 0 < len(str(key)) <= _MOST_KEY_CHARACTERS:
            raise ValueError(
                f"idempotency_key must have 1 to {_MOST_KEY_CHARACTERS} characters, "
                "such as 'order-412'"
            )

    def read(self, answer: Answer) -> TResp:
        """Validate the answer, in the caller's context, where `last_resolution()` looks."""
        response, resolution = answer.read(self.hitl_key, self.content, strict=True)
        remember(resolution)
        return response

    async def answer(self, explainer: ExplainRunner) -> Answer:
        if script := scripted.get():
            return script(self.hitl_key, self.content, features_for(self.content, self.features))
        key = uuid.uuid4() if self.idempotency_key is None else self.idempotency_key
        api = GatewayApi()
        pickup = Pickup(fetch=True, questions=bool(explainer))
        requests = Requests(api, f"ask:{key}", Invocation(pickup))
        question = Question("", self.hitl_key, 0)
        request = asyncio.create_task(requests.register(question, self.content, {}, self.features))
        try:
            # Shielded, since the gateway may post a card whose id has not reached us yet.
            request_id = await asyncio.shield(request)
            with explainer:
                explainer.follow(request_id)
                status = await self._outcome(api, request_id)
        except asyncio.CancelledError:
            if self.idempotency_key is None:
                with suppress(HGatewayError):
                    await api.withdraw(await request, _GAVE_UP)
            raise
        if status.state != "resolved" or (envelope := status.envelope) is None:
            raise withdrawal(status)
        self._check_content(envelope.content_digest)
        await requests.confirm([status])
        return Answer(envelope.response, envelope.resolution)

    async def _outcome(self, api: GatewayApi, request_id: str) -> Status:
        is_ours_alone = self.idempotency_key is None
        try:
            # The first look is not timed, so that `timeout=0` finds an answer that is there.
            if self.timeout == 0 and (status := await api.status(request_id)).state != "pending":
                return status
            async with asyncio.timeout(self.timeout):
                return await api.first_outcome([request_id])
        except TimeoutError:
            if is_ours_alone and not await api.withdraw(request_id, _GAVE_UP):
                return await api.status(request_id)
            raise AnswerTimeout(
                f"nobody answered {self.hitl_key!r} within {self.timeout:g} s; "
                + ("ask again" if is_ours_alone else "ask with the same key to keep waiting")
            ) from None

    def _check_content(self, answered: str) -> None:
        if answered != content_digest(content_to_wire(self.content)):
            raise ContentChanged(
                f"{self.hitl_key!r} was answered for other content under this idempotency key; "
                "use a new key for a new question"
            )
