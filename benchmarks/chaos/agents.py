"""The owners of a run's threads. They never resume one: that is for the gateway alone."""

import asyncio
import itertools
from collections import Counter
from contextlib import suppress
from dataclasses import asdict

from .evidence import Ending, Resume


class Agents:
    """Starts threads on the LangGraph server, through aiohttp: httpx's pool is too slow here."""

    def __init__(self, session, url, people, relay, balancer, patience, effects):
        self.endings, self._reruns = [], Counter()
        self._session, self._url, self._patience = session, url, patience
        self._effects = {"effects": str(effects)}
        self._people, self._relay, self._balancer = people, relay, balancer

    async def live(self, scenario):
        """Run one thread to its end or until time runs out, and record what became of it."""
        thread_id = (await self._call("POST", "", {}))["thread_id"]
        given = {"questions": [asdict(question) | self._effects for question in scenario.questions]}
        await self._run(thread_id, scenario, given)
        crowd = [asyncio.create_task(self._people.attend(each)) for each in scenario.questions]
        with suppress(TimeoutError):
            async with asyncio.timeout(self._patience):
                await self._see_through(thread_id, scenario)
        for task in crowd:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task

        log = (await self._call("GET", f"/{thread_id}/state"))["values"].get("log", [])
        resumes = [
            Resume(interrupt_id, run["run_id"] in self._relay.late_runs)
            for run in reversed(await self._call("GET", f"/{thread_id}/runs?limit=1000"))
            for interrupt_id in (run["kwargs"].get("command") or {}).get("resume") or ()
        ]
        # The development server slows down as threads pile up.
        if "end" in log and self._is_told(thread_id, scenario):
            await self._call("DELETE", f"/{thread_id}")
        self.endings.append(Ending(scenario, thread_id, log, resumes, self._reruns[thread_id]))

    async def _see_through(self, thread_id, scenario):
        names = {question.name for question in scenario.questions}
        for second in itertools.count(1):
            await asyncio.sleep(1)
            is_told = self._is_told(thread_id, scenario)
            if not (is_told or names & self._balancer.declined or second % 15 == 0):
                continue
            thread = await self._call("GET", f"/{thread_id}")
            if thread["status"] == "busy":
                continue
            if "end" not in (thread.get("values") or {}).get("log", []):
                self._balancer.declined -= names
                await self._ask_again_if_declined(thread_id, scenario)
            elif is_told:
                return

    def _is_told(self, thread_id, scenario):
        """Whether the thread can go. Any sooner would hide a late resume or fail a delivery."""
        return not self._relay.holding[thread_id] and all(
            any("The agent has resumed" in card.text for card in self._people.messages(question))
            for question in scenario.questions
        )

    async def _ask_again_if_declined(self, thread_id, scenario):
        """Run a thread again if the gateway declined its question, as its agent would.

        A bare-value client's always is: without its marker, the gateway will not resume it.
        Our SDK's accepted questions are no reason to ask again, which could hide a loss.
        """
        state = await self._call("GET", f"/{thread_id}/state")
        fallbacks = [each["value"] for each in state["interrupts"] if "ask" in each["value"]]
        if any("bare" in each or each["ask"] not in self._balancer.accepted for each in fallbacks):
            self._reruns[thread_id] += 1
            await self._run(thread_id, scenario, None)

    async def _run(self, thread_id, scenario, given):
        run = {"assistant_id": scenario.shape, "input": given, "multitask_strategy": "reject"}
        await self._call("POST", f"/{thread_id}/runs", run)

    async def _call(self, method, path, body=None):
        async with self._session.request(method, f"{self._url}/threads{path}", json=body) as reply:
            if reply.status != 409:
                reply.raise_for_status()
            return await reply.json(content_type=None)
