"""Agents that gate a tool with the SDK. Several attempts race for each call's one approval."""

import asyncio
import json
import uuid
from contextlib import suppress

import hgateway_sdk as hg

from .evidence import Ending, is_told
from .script import SERVER

RACERS = 3


class Callers:
    def __init__(self, people, endings, patience, effects):
        self._people, self._endings = people, endings
        self._patience, self._effects = patience, effects

    async def live(self, scenario):
        (question,), decisions = scenario.questions, set()
        crowd = asyncio.create_task(self._people.attend(question))
        with suppress(TimeoutError):
            async with asyncio.timeout(self._patience):
                await asyncio.gather(*(self._attempt(question, decisions) for _ in range(RACERS)))
                await crowd
        crowd.cancel()
        log = [f"{question.name}={each}" for each in decisions]
        self._endings.append(Ending(scenario, question.name, [*log, "end"], resumes=[]))

    async def _attempt(self, question, decisions):
        verdict = await self._verdict(question, uuid.uuid4().hex)
        if verdict.code == "rejected":
            decisions.add("reject")
        if not verdict:
            return
        decisions.add("approve")
        amount = verdict.args["Amount"] if question.amount else None
        await asyncio.to_thread(self._take_effect, question.name, amount)
        # A report is given up on after a short outage, and the card would say so only in an hour.
        while not any(map(is_told, self._people.cards(question))):
            await verdict.areport(True, "paid")
            await asyncio.sleep(2)

    async def _verdict(self, question, attempt):
        """One attempt, through any number of lost replies."""
        approvers = (
            hg.Approvers(required=2) if question.required == 2 and not question.amount else None
        )
        call = {"call_id": question.name, "server": SERVER, "attempt": attempt, "timeout": 5}
        while True:
            try:
                verdict = await hg.agate(
                    question.name,
                    {"Amount": 900},
                    channels=question.channel,
                    approvers=approvers,
                    **call,
                )
            except hg.GatewayUnreachable:
                await asyncio.sleep(0.5)
            else:
                if verdict.verdict != "pending":
                    return verdict

    def _take_effect(self, name, amount):
        with self._effects.open("a") as file:
            file.write(json.dumps([name, amount]) + "\n")
