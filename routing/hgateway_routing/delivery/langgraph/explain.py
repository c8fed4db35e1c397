"""Putting a person's question to an agent's `explain` assistant.

The run has no thread, so the paused one cannot be touched, and running it again does no harm.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json, to_jsonable_python

from hgateway_sdk import QuestionedRequest

from ...errors import AgentUnreachable, ThreadBusy, ThreadGone
from ...rules.agents import Agent
from .client import Servers, translated_errors

if TYPE_CHECKING:
    from langgraph_sdk.client import LangGraphClient

_BRIEF = (
    "An agent has asked people to decide the request below. Before deciding, they have a question "
    "about it. Reply briefly, in plain text, and say so where you do not know."
)


@dataclass
class Assistants:
    _servers: Servers

    async def explain(self, asked: QuestionedRequest, agent: Agent) -> str | None:
        if not (agent.langgraph and agent.explain):
            return None
        body = {"assistant_id": agent.explain, "input": _input(asked), "on_disconnect": "cancel"}
        # The client's own calls have a timeout that is too short for a model. Our caller has one.
        http = self._servers.client(agent.langgraph).http.client
        try:
            with translated_errors():
                ran = await http.post("/runs/wait", json=body, timeout=None)
                values = ran.raise_for_status().json()
        except (ThreadGone, ThreadBusy):
            raise AgentUnreachable(f"its server has no assistant {agent.explain}", 404) from None
        if text := _reply_in(values):
            return text
        # A failed run's error comes with a 200, and can echo its secrets.
        how = "failed" if isinstance(values, dict) and "__error__" in values else "gave no reply"
        raise AgentUnreachable(f"its assistant {agent.explain} {how}", ran.status_code)


async def has_assistant(client: "LangGraphClient", name: str) -> bool:
    """Say whether a server has this assistant, by its graph's name or its id."""
    with suppress(ThreadGone), translated_errors():
        if await client.assistants.search(graph_id=name, limit=1):
            return True
    with suppress(ThreadGone), translated_errors():
        return bool(await client.assistants.get(name))
    return False


def _input(asked: QuestionedRequest) -> dict[str, Any]:
    """Build the assistant's input. A graph takes the keys that it has; `messages` holds it all."""
    request = to_jsonable_python(asked)
    shown = {name: request[name] for name in ("hitl_key", "content", "state")}
    messages = [{"role": "user", "content": f"{_BRIEF}\n\n{to_json(shown).decode()}"}]
    for turn in (each for each in asked.earlier if each["reply"]):
        messages += [
            {"role": "user", "content": str(turn["question"])},
            {"role": "assistant", "content": str(turn["reply"])},
        ]
    return {
        "question": asked.question,
        "state": request.pop("state"),
        "request": request,
        "messages": [*messages, {"role": "user", "content": asked.question}],
    }


def _reply_in(values: object) -> str:
    match values:
        case {"reply": str(text)}:
            return text
        case {
            "messages": [
                *_,
                {"type": "ai", "content": said} | {"role": "assistant", "content": said},
            ]
        }:
            parts = said if isinstance(said, list) else [said]
            texts = (each.get("text") if isinstance(each, dict) else each for each in parts)
            return "".join(each for each in texts if isinstance(each, str))
    return ""
