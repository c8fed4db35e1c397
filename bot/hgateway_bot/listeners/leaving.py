"""`/hgateway away` and `/hgateway back`. Each commits before it acknowledges."""

import asyncio
from typing import Any

from slack_bolt.async_app import AsyncAck
from slack_sdk.web.async_client import AsyncWebClient

from hgateway_present.inputs import Submission
from hgateway_present.sentences import Sentence
from hgateway_routing.people.absences import AbsenceActions, BadAbsence

from ..blockkit.blocks import Block
from ..screens import away, forms
from . import replies
from .browsing import Browsing
from .interaction import FormMetadata, Interaction
from .submissions import ACK_SECONDS, reply

_UNSURE = "⚠️ *That may not have been recorded*, because the gateway had a problem. Try again."
_NO_REQUEST = FormMetadata(request_id="", digest="")


class Leaving:
    def __init__(self, absences: AbsenceActions, browsing: Browsing) -> None:
        self._absences = absences
        self._browsing = browsing

    async def open(self, ack: AsyncAck, body: dict[str, Any], client: AsyncWebClient) -> None:
        await ack()
        command = Interaction(body, client)

        async def build() -> Block:
            return away.form(await self._absences.draft(command.user_id))

        await command.show(build(), lambda error: replies.explain(error, None))

    async def submit(self, ack: AsyncAck, body: dict[str, Any], client: AsyncWebClient) -> None:
        sent = Interaction(body, client)

        async def save() -> tuple[Sentence, bool]:
            plan = away.read(Submission(body["view"]))
            try:
                absence = await self._absences.go_away(sent.user_id, plan)
            except BadAbsence as bad:
                raise forms.Mistakes({bad.part: str(bad)}) from None
            return Sentence(away.described(absence)), False

        await reply(ack, sent, save(), _not_recorded, _NO_REQUEST)

    async def come_back(self, ack: AsyncAck, body: dict[str, Any], client: AsyncWebClient) -> None:
        """By the command, or by the inbox's button."""
        done = Interaction(body, client)
        try:
            async with asyncio.timeout(ACK_SECONDS):
                was_away = await self._absences.come_back(done.user_id)
        except Exception as error:
            await done.deny(ack, _not_recorded(error, ""))
            return
        if done.inbox:
            await ack()
            await self._browsing.refresh(client, done.user_id, done.inbox)
        else:
            await ack(text=away.BACK if was_away else away.NOT_AWAY)


def _not_recorded(error: Exception, _: str) -> Sentence:
    return replies.explain(error, None, _UNSURE)
