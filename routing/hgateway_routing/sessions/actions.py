"""Telling a session what the user wrote and what tools returned, and reading it back."""

import asyncio
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import structlog
from cachetools import LRUCache

from hgateway_sdk._shared import Masking, ResultBody, UserMessage

from ..errors import TooManyOpenRequests
from ..rules.addresses import mentions
from ..rules.agents import Agent
from ..rules.conditions import Undecided
from ..threads import off_loop, off_loop_if
from .answers import SessionAnswers
from .context import MOST_TRACED, context_of, excerpt
from .knowledge import MOST_BYTES, Lesson, Session, fingerprint
from .records import CallContext, SessionLink, TimelineEntry
from .store import MOST_ORIGINS, AwaitedCall, SessionStore
from .trust import SessionSettings

log = structlog.get_logger()

_LONG_MESSAGE = 5000
_MOST_UNKEPT = 20_000


@dataclass
class SessionActions:
    _store: SessionStore
    _masking: Masking
    _unkept: LRUCache[int, bool] = field(default_factory=partial(LRUCache, _MOST_UNKEPT))
    """The latest sessions that this replica saw calls of while their agents kept none."""

    async def note_call(self, agent: Agent, session: str) -> None:
        """Keep a session that began before its agent had `session` from counting from zero."""
        name = hash((agent.scope, session))
        if agent.session is None:
            self._unkept[name] = True
        elif name in self._unkept and (link := agent.link_to(session)):
            about = {"key": link.key, "ttl": link.ttl, "has_gap": True}
            await self._store.add(agent, about, TimelineEntry(kind="message"))
            self._unkept.pop(name, None)

    async def read(self, link: SessionLink) -> Session:
        return await self._store.read(link.key)

    async def add_message(self, agent: Agent, session: str, message: UserMessage) -> None:
        """Store what the user wrote, if the agent keeps sessions. Raises `TooManyOpenRequests`."""
        is_news = message.text.strip() or message.mid_conversation
        if not ((link := agent.link_to(session)) and is_news):
            return
        # One that is longer fills the session, and need not be read to the end.
        text = message.text[: MOST_BYTES + 1]
        lesson = await off_loop_if(len(text) > _LONG_MESSAGE, self._lesson, text)
        about: dict[str, Any] = {
            "key": link.key,
            "ttl": link.ttl,
            "is_late": message.mid_conversation,
        }
        if message.id:
            about["id"] = hashlib.sha256(message.id.encode()).hexdigest()[:20]
        entry = TimelineEntry(kind="message", text=excerpt(lesson.text))
        await self._store.add(agent, about, entry, lesson)

    def _lesson(self, text: str) -> Lesson:
        return Lesson.of_message(self._masking.for_credentials.text(text))

    async def add_result(
        self,
        agent: Agent,
        call_id: str,
        result: ResultBody,
        values: Mapping[str, Any] | None = None,
    ) -> None:
        """Count an allowed call's first result, and keep what its output vouches for and names.

        `values` are the arguments that it ran with, where it has a request.
        """
        settings, link = agent.session, agent.link_to("")
        if not (settings and link):
            return
        ok = result.ok and not result.unconfirmed
        about = {"owner": link.owner, "call": call_id, "ok": ok, "ttl": link.ttl}
        entry = TimelineEntry(kind="result", ok=None if result.unconfirmed else ok)
        named = await off_loop(result.output, _fingerprints, result.output)
        trusted = {"trusted": dict.fromkeys(settings.trust, True)} if ok else {}
        if not (awaited := await self._add_result(agent, about | trusted, entry, None, named)):
            return
        call = {"agent": agent.name, "key": awaited.tool, "values": values or {}} | awaited.facts
        session, output, lesson = await self._store.read(awaited.session), result.output, None
        try:
            found = await off_loop([output, call], settings.lesson, session, call, output)
            lesson = found if found.fingerprints else None
            entry = entry.but(vouched=len(found.fingerprints))
        except Undecided as reason:
            entry = entry.but(problem=str(reason))
            log.warning("trust_unevaluated", agent=agent.name, tool=awaited.tool, why=str(reason))
        await self._add_result(agent, about, entry, lesson, named)

    async def _add_result(
        self,
        agent: Agent,
        about: dict[str, Any],
        entry: TimelineEntry,
        lesson: Lesson | None,
        named: list[str],
    ) -> AwaitedCall | None:
        """Store a result. Past the agent's quotas it is only counted."""
        try:
            return await self._store.add(agent, about, entry, lesson, named)
        except TooManyOpenRequests:
            return await self._store.add(agent, about | {"is_partial": True}, entry.but(vouched=0))

    async def context(
        self, settings: SessionSettings, link: SessionLink, args: Mapping[str, Any]
    ) -> CallContext:
        """Describe a session for the card of a call with these arguments."""
        named = await off_loop(args, mentions, list(args.values()))
        session, timeline, seen = await asyncio.gather(
            self._store.read(link.key),
            self._store.timeline(link.key),
            self._store.first_seen(link.key, [*map(fingerprint, named[:MOST_TRACED])]),
        )
        answers = SessionAnswers(session, settings.always)
        return await off_loop(named, context_of, named, answers, timeline, seen, self._masking)


def _fingerprints(output: Any) -> list[str]:
    return [] if output is None else [*map(fingerprint, mentions(output)[: MOST_ORIGINS + 1])]
