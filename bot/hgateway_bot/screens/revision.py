"""What has changed in a question that is asked again, because its replay differed."""

from collections.abc import Iterator
from typing import Any

from hgateway_routing.request.records import Request
from hgateway_sdk import HitlContent
from hgateway_sdk._protocol import content_to_wire, same

from ..blockkit.richtext import Line, bold, italic, line
from ..views import changes, view_of

_NAMES = {"prompt": "Prompt", "statement": "Statement", "tool_name": "Tool", "choices": "Choices"}


def lines(request: Request) -> list[Line]:
    """Values first, so that a long prompt cannot push them off the card."""
    revision, earlier = request.revision, request.earlier_content
    if revision is None or earlier is None:
        return []
    before, after = _parts(earlier), _parts(request.content)
    changed = [
        (name, before.get(name), after.get(name))
        for name in after | before
        if not same(before.get(name), after.get(name))
    ]
    changed += [(f"{name} (in the state)", *values) for name, values in revision.state.items()]
    shown = sorted((changes.change(*each) for each in changed), key=len)
    heading = line(bold("⚠️ This changed after it was answered, so it is asked again."))
    return [heading, *(each for change in shown for each in change), *_earlier_edits(request)]


def _earlier_edits(request: Request) -> Iterator[Line]:
    """The button that waives the prompt repeats the earlier response, edits and all."""
    view, response = view_of(request.content), request.revision and request.revision.response
    if response and request.can_waive_prompt and not request.outcome:
        yield line(italic("The earlier answer: "), view.verdict(response))
        yield from [] if view.tap_for(response) else view.answer(response)


def _parts(content: HitlContent[Any]) -> dict[str, Any]:
    wire = content_to_wire(content)
    fields = [*wire.pop("modifiable", ()), *wire.pop("args", ())]
    labels = [each["label"] for each in fields]
    parts = {_NAMES.get(name, name): value for name, value in wire.items()}
    for each in fields:
        is_taken = each["label"] in parts or labels.count(each["label"]) > 1
        parts[f"{each['label']} ({each['key']})" if is_taken else each["label"]] = each.get("value")
    return parts
