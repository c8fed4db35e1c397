"""A session that is written out and never stored, for `rules test` and the console's trial."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from ..rules.agents import Agent
from ..rules.conditions import Undecided
from .knowledge import Lesson, Session


class Earlier(BaseModel):
    """A call that was allowed before, and its result. A tool's name alone will do."""

    model_config = ConfigDict(extra="forbid")

    tool: str
    args: dict[str, Any] = {}
    server: str = ""
    output: Any = None
    ok: bool = True

    @model_validator(mode="before")
    @classmethod
    def _may_be_a_name(cls, given: Any) -> Any:
        return {"tool": given} if isinstance(given, str) else given


def scripted(agent: Agent, said: Iterable[str] = (), before: Iterable[Earlier] = ()) -> Session:
    """Build the session that these messages and calls would have left, if the agent keeps any."""
    if agent.session is None:
        return Session()
    session = Session.begun().taught(map(Lesson.of_message, said))
    for each in before:
        session = session.counting("ran", each.tool)
        if each.ok:
            call = {"agent": agent.name, "key": each.tool, "call": {"server": each.server}}
            with suppress(Undecided):
                lesson = agent.session.lesson(session, call | {"values": each.args}, each.output)
                session = session.taught([lesson])
            session = session.counting("succeeded", each.tool)
    return session
