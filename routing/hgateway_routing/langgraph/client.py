"""Threads on a LangGraph server, read and resumed in the ways that are known to be safe."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import httpx

from hgateway_sdk._protocol import interrupt_identity

from ..errors import AgentUnreachable, ThreadBusy, ThreadGone
from ..policy.agents import LangGraphServer

if TYPE_CHECKING:
    from langgraph_sdk.client import LangGraphClient

_TIMEOUT_SECONDS = 10.0
_PAGE = 100
# A resumed run starts from nothing, so these are copied from the run that asked.
_CARRIED_OPTIONS = ("interrupt_before", "interrupt_after", "webhook", "durability")
_CARRIED_CONFIG = ("recursion_limit", "tags")

Run = Mapping[str, Any]


@dataclass(frozen=True)
class Interrupt:
    """An interrupt that waits for an answer."""

    id: str
    value: Any
    response_schema: Any
    node: str
    task_failed: bool
    task_id: str
    task_path: Sequence[Any] | None = None

    @property
    def identity(self) -> str:
        return interrupt_identity(self.id, self.value, self.response_schema)

    def is_sure(self, latest: Run) -> bool:
        """A task that fails after taking an answer goes on listing the answered interrupt."""
        return not self.task_failed or latest["status"] == "success"


@dataclass(frozen=True)
class Snapshot:
    interrupts: list[Interrupt]
    unfinished_tasks: frozenset[str]
    values: Any


class Servers:
    """One client for each server in the gateway's own configuration. No other is ever called."""

    def __init__(self) -> None:
        self._clients: dict[LangGraphServer, LangGraphClient] = {}

    def client(self, server: LangGraphServer) -> "LangGraphClient":
        if server not in self._clients:
            # It brings LangChain with it, which a gateway with no such server need not carry.
            from langgraph_sdk import get_client

            # An explicit None, or the client would send any LangSmith key in our environment.
            key = server.api_key.get_secret_value() if server.api_key else None
            self._clients[server] = get_client(
                url=server.url, api_key=key, timeout=_TIMEOUT_SECONDS
            )
        return self._clients[server]

    def thread(self, server: LangGraphServer, thread_id: str) -> "Thread":
        return Thread(self.client(server), thread_id)

    async def close(self) -> None:
        for client in self._clients.values():
            await client.aclose()


class Thread:
    """Methods raise `ThreadGone` or `AgentUnreachable`."""

    def __init__(self, client: "LangGraphClient", thread_id: str) -> None:
        self._client = client
        self._id = thread_id

    async def runs(self, back_to: str = "") -> list[Run]:
        """Newest first, at least as far back as the run with this id."""
        runs: list[Run] = []
        while True:
            with translated_errors():
                page = await self._client.runs.list(self._id, limit=_PAGE, offset=len(runs))
                runs += page
                if len(page) < _PAGE or any(run["run_id"] == back_to for run in page):
                    return runs

    async def latest_runs(self) -> list[Run]:
        """Newest first. Any that is under way is among the last few."""
        with translated_errors():
            return list(await self._client.runs.list(self._id, limit=10))

    async def snapshot(self) -> Snapshot:
        """From the thread's state: the interrupts on the thread's own record go stale."""
        with translated_errors():
            state: Any = await self._client.threads.get_state(self._id)
            # Older servers keep listing the interrupt of a task that has since finished.
            tasks = [task for task in state["tasks"] if not task.get("result")]
            listed = state.get("interrupts")
            interrupts = [
                Interrupt(
                    each["id"],
                    each.get("value"),
                    each.get("response_schema"),
                    task["name"],
                    bool(task.get("error")),
                    task["id"],
                    task.get("path"),
                )
                for task in tasks
                for each in task["interrupts"]
                if listed is None or any(each["id"] == other["id"] for other in listed)
            ]
            return Snapshot(interrupts, frozenset(task["id"] for task in tasks), state["values"])

    async def resume(
        self, like: Run, answers: Mapping[str, Any], tags: Mapping[str, Any], *, strict: bool
    ) -> None:
        """Start a run with answers by interrupt id, or none to retry. Raises `ThreadBusy`.

        The other run's arguments can hold secrets: they are passed on, and never kept or logged.
        """
        kwargs = like.get("kwargs") or {}
        context = {k: v for k, v in (kwargs.get("context") or {}).items() if k[:2] != "__"}
        if strict and answers:
            # Without this, LangGraph hands a repeat of a task's first answer to its next question.
            context["__pregel_strict_resume"] = True
        options: dict[str, Any] = _picked(kwargs, _CARRIED_OPTIONS)
        options["config"] = _picked(kwargs.get("config") or {}, _CARRIED_CONFIG)
        if answers:
            options["command"] = {"resume": dict(answers)}
        with translated_errors():
            await self._client.runs.create(
                self._id,
                like["assistant_id"],
                context=context,
                metadata=dict(tags),
                # The other strategies lose the answer, run a sibling twice or delete state.
                multitask_strategy="reject",
                **options,
            )


def is_under_way(run: Run) -> bool:
    return run["status"] in ("pending", "running")


@contextmanager
def translated_errors() -> Iterator[None]:
    """Error bodies can echo a run's secrets, so only their status is passed on."""
    try:
        yield
    except httpx.HTTPStatusError as error:
        status = error.response.status_code
        if status == 409:
            raise ThreadBusy from None
        # A thread id that is no UUID gets 422.
        if status == 404 or (status == 422 and error.request.method == "GET"):
            raise ThreadGone from None
        raise AgentUnreachable(f"the LangGraph server answered {status}", status) from None
    except httpx.HTTPError as error:
        cause = type(error).__name__
        raise AgentUnreachable(f"the LangGraph server could not be reached ({cause})") from None
    except (ValueError, KeyError, TypeError):
        raise AgentUnreachable(
            "the agent's address does not answer like a LangGraph server"
        ) from None


def _picked(source: Mapping[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: source[name] for name in names if source.get(name)}
