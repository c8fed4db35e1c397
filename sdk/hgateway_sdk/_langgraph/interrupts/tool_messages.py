"""Finding the calls that LangChain's middleware asks about, and their results, in messages.

Messages are LangChain's objects in this process, and their JSON from a server.
"""

from collections.abc import Mapping, Sequence
from itertools import dropwhile, takewhile
from typing import Any

from ..._drivers.dialogue import DialogueState
from .shapes import actions_in, field_of, is_middlewares

CallLocation = Sequence[str]
"""The ids of a model's message and of one call in it. Some providers reuse the second."""


def comes_from_state(interrupt: Any, state: Any) -> bool:
    """Whether LangChain's middleware asks about the model's latest calls, which are in state."""
    made = [(each.get("name"), each.get("args")) for each in _latest_calls(state)[1]]
    actions = actions_in(interrupt) if is_middlewares(interrupt) else []
    return bool(actions) and all(each in made for each in actions)


def approved_calls(interrupt: Any, dialogue: DialogueState, state: Any) -> dict[str, CallLocation]:
    """Map each request to the call that this resume lets run. In any doubt, it names none."""
    if not (dialogue.is_ready and isinstance(interrupt, Mapping)):
        return {}
    message_id, calls = _latest_calls(state)
    ids, asked = [each.get("id") for each in calls], _asked(interrupt, calls)
    decisions = field_of(dialogue.value, "decisions") or [dialogue.value]
    requests = dialogue.last
    if not message_id or not len(asked) == len(decisions) == len(requests):
        return {}
    return {
        request.hitl_instance_id: (message_id, call_id)
        for request, call_id, decision in zip(requests, asked, decisions, strict=True)
        if call_id and ids.count(call_id) == 1 and field_of(decision, "type") in ("approve", "edit")
    }


def result_at(location: CallLocation, state: Any) -> tuple[bool, str] | None:
    """Find whether a call succeeded, and its result's text, which is yet to be masked."""
    message_id, call_id = location
    later = list(dropwhile(lambda each: field_of(each, "id") != message_id, _messages(state)))[1:]
    replies = takewhile(lambda each: field_of(each, "type") == "tool", later)
    found = [each for each in replies if field_of(each, "tool_call_id") == call_id]
    if len(found) != 1:
        return None
    return field_of(found[0], "status") != "error", _text(field_of(found[0], "content"))


def _asked(interrupt: Mapping[str, Any], calls: list[Mapping[str, Any]]) -> list[str | None]:
    """List the ids of the calls that an interrupt asks about. A batch has none, so match them."""
    if interrupt.get("type") == "tool_approval":
        return [interrupt.get("tool_call_id")]
    keys = actions_in(interrupt) if is_middlewares(interrupt) else []
    ids = []
    for index, key in enumerate(keys):
        alike = [each.get("id") for each in calls if (each.get("name"), each.get("args")) == key]
        ids.append(alike[keys[:index].count(key)] if len(alike) == keys.count(key) else None)
    return ids


def _latest_calls(state: Any) -> tuple[Any, list[Mapping[str, Any]]]:
    """Return the id of the model's last message, and the calls in it."""
    message = next(filter(_is_models, reversed(_messages(state))), None)
    calls = field_of(message, "tool_calls") or ()
    return field_of(message, "id"), [each for each in calls if isinstance(each, Mapping)]


def _messages(state: Any) -> list[Any]:
    messages = field_of(state, "messages")
    return messages if isinstance(messages, list) else []


def _is_models(message: Any) -> bool:
    return field_of(message, "type") in ("ai", "AIMessageChunk")


def _text(content: Any) -> str:
    blocks = content if isinstance(content, list) else [content]
    texts = (each if isinstance(each, str) else field_of(each, "text") for each in blocks)
    text = "\n".join(each for each in texts if isinstance(each, str))
    # After an edit the middleware first repeats the arguments, with their credentials, on one line.
    _, is_edited, rest = text.partition(" Executed instead: ")
    return rest.partition("\n\nTool response:")[2].strip() if is_edited else text
