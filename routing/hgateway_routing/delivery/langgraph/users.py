"""Starting runs for the user whose run asked, on a server with its own auth."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...jobs.alerts import Alerts
from ...rules.agents import Agent
from ...store.keyspace import Keyspace
from .client import ACTING_FOR, Thread
from .runs import Run, user_of

_REMEMBERED_SECONDS = 400 * 86400


@dataclass
class Users:
    _keyspace: Keyspace
    _alerts: Alerts

    async def start(
        self, agent: Agent, thread: Thread, origin: Run, body: Mapping[str, Any]
    ) -> None:
        """Start a run for the user behind `origin`."""
        user = await self._behind(agent, origin)
        run = await thread.start(body, acting_for=user)
        if user and user_of(run) != user:
            # Not in the run's metadata, where any caller could name another user.
            await self._keyspace.redis.set(self._key(agent, run), user, ex=_REMEMBERED_SECONDS)

    async def check(self, agent: Agent, thread: Thread, origin: Run, resumed: Run) -> None:
        """Alert, once for all of an agent's threads, if one was resumed as another user."""
        asked, ran = await self._behind(agent, origin), user_of(resumed)
        if asked and ran != asked:
            problem = (
                f"Thread {thread.id} was resumed as user {ran[:80]!r}, though {asked[:80]!r} "
                f"asked. Have the server's auth handler honour {ACTING_FOR} from the gateway's key."
            )
            await self._alerts.once(agent.name, problem, about=("resumed_as", ran))

    async def _behind(self, agent: Agent, run: Run) -> str:
        user = user_of(run)
        return user and str(await self._keyspace.redis.get(self._key(agent, run)) or user)

    def _key(self, agent: Agent, run: Run) -> str:
        return self._keyspace.key("acted_for", agent.name, run["run_id"])
