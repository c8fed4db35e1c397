"""What similar requests share, and what tells each from the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from hgateway_present.lines import Line, bold, code, line
from hgateway_present.markdown import headline, markdown
from hgateway_present.views import view_of
from hgateway_routing.requests.records import Request

# No list shows more of a prompt than this, and a long one is slow to lay out.
MOST_PROMPT = 3000
SEPARATOR = " · "


@dataclass(frozen=True)
class Contrast:
    shared: list[Line]
    own: list[list[Line]]
    """For each request. With `shared`, it is all that the request's card shows of its content."""


def contrast(requests: Sequence[Request]) -> Contrast:
    shared: list[Line] = []
    own: list[list[Line]] = [[] for _ in requests]
    for part in zip(*map(_parts, requests), strict=True):
        common, differing = _split([_entries(lines) for lines in part])
        shared += _flat(common)
        for lines, entries in zip(own, differing, strict=True):
            lines += _flat(entries)
    if requests[1:] and not any(own):
        own = [[line(bold("Thread: "), code(each.thread_id))] for each in requests]
    return Contrast(shared, own)


def in_brief(request: Request, own: Sequence[Line]) -> str:
    return SEPARATOR.join(each.text for each in own) or headline(request.content.prompt)


Entry = tuple[Line, ...]


def _parts(request: Request) -> list[list[Line]]:
    view = view_of(request.content, request.terms.editable)
    session = request.call and request.call.session
    return [
        list(markdown(request.content.prompt[:MOST_PROMPT])),
        view.body(),
        view.cautions(),
        [line(bold("Session: "), code(session))] if session else [],
    ]


def _entries(lines: list[Line]) -> list[Entry]:
    """Group lines into entries, keeping a value's block with the name above it."""
    entries: list[Entry] = []
    for each in (each for each in lines if each.spans):
        last = entries[-1][-1] if entries else line()
        is_named = last.spans and all("bold" in span.styles for span in last.spans)
        if is_named and each.kind != "text":
            entries[-1] += (each,)
        else:
            entries.append((each,))
    return entries


def _split(rows: list[list[Entry]]) -> tuple[list[Entry], list[list[Entry]]]:
    """Separate the entries that every row has at the same index from each row's own."""
    is_same = [len(set(column)) == 1 for column in zip(*rows, strict=False)]
    if len(set(map(len, rows))) > 1:
        is_same = list(takewhile(bool, is_same))
    indexes = {index for index, same in enumerate(is_same) if same}
    own = [[each for index, each in enumerate(row) if index not in indexes] for row in rows]
    return [rows[0][index] for index in sorted(indexes)], own


def _flat(entries: list[Entry]) -> list[Line]:
    return [each for entry in entries for each in entry]
