"""Formatted text that can be cut to size, and its rich_text blocks.

Everything that an agent or a person wrote is shown this way. In rich_text a mention is an element
of its own, which this module never builds, so no text can ping anyone.
"""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

from hgateway_bot.blockkit.blocks import Block, compact, size

from .text import undisguised

Kind = Literal["text", "quote", "code", "bullet", "ordered"]

# Size is counted in bytes of JSON, which is what Slack limits. A line break is charged as much as
# a short line, so that the same number also bounds a card's height.
_BREAK = 40
_SPAN = 30
_STYLE = 25
_LINE = {"text": 70, "quote": 70, "code": 70, "bullet": 130, "ordered": 130}
_BLOCK_BYTES = 3000


@dataclass(frozen=True)
class Span:
    text: str
    styles: tuple[str, ...] = ()
    is_link: bool = False
    """A link has no label: its text is its address."""


@dataclass(frozen=True)
class Line:
    spans: tuple[Span, ...] = ()
    kind: Kind = "text"
    number: int = 1

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.spans)


def bold(text: str) -> Span:
    return Span(text, ("bold",))


def italic(text: str) -> Span:
    return Span(text, ("italic",))


def struck(text: str) -> Span:
    return Span(text, ("strike",))


def code(text: str) -> Span:
    return Span(text, ("code",))


def line(*parts: str | Span, kind: Kind = "text", number: int = 1) -> Line:
    spans = (Span(part) if isinstance(part, str) else part for part in parts)
    shown = tuple(replace(span, text=undisguised(span.text)) for span in spans if span.text)
    return Line(shown, kind, number)


CUT = line(italic("… the rest is in Details"))


def excerpt(lines: Iterable[Line], most_bytes: int) -> list[Block]:
    """One block with as much as fits and a mark if that is not all. No block for no text."""
    rest = deque(lines)
    shown = _take(rest, most_bytes)
    if rest and shown[-1:] != [CUT]:
        shown.append(CUT)
    return _block(shown)


def fits(lines: Iterable[Line], most_bytes: int) -> bool:
    """Whether an `excerpt` of this size shows all that there is."""
    rest = deque(lines)
    return CUT not in _take(rest, most_bytes) and not rest


def in_full(lines: Iterable[Line]) -> list[Block]:
    rest, blocks = deque(lines), []
    while rest:
        blocks += _block(_take(rest, _BLOCK_BYTES))
    return blocks


def text_of(node: Block) -> str:
    """The words of a rich_text block that Slack has sent back."""
    if "elements" not in node:
        return str(node.get("text") or node.get("url") or "")
    between = "\n" if node["type"] in ("rich_text", "rich_text_list") else ""
    return between.join(map(text_of, node["elements"]))


def _take(rest: deque[Line], most_bytes: int) -> list[Line]:
    """Remove from the front of `rest` what fits in `most_bytes`."""
    taken: list[Line] = []
    while rest and most_bytes > _LINE[rest[0].kind]:
        whole = rest.popleft()
        fitting, left, most_bytes = _take_spans(whole.spans, most_bytes - _LINE[whole.kind])
        if fitting or not left:
            taken.append(replace(whole, spans=fitting))
        if left:
            rest.appendleft(replace(whole, spans=left))
            break
    return taken


def _take_spans(
    spans: tuple[Span, ...], most_bytes: int
) -> tuple[tuple[Span, ...], tuple[Span, ...], int]:
    for index, span in enumerate(spans):
        most_bytes -= _SPAN + _STYLE * len(span.styles)
        if len(span.text) <= most_bytes and (cost := _cost(span.text)) <= most_bytes:
            most_bytes -= cost
            continue
        # Part of an address is another address, so a link is never split.
        cut = 0 if span.is_link else _cut(span.text, most_bytes)
        start = (replace(span, text=span.text[:cut]),) if cut else ()
        return (
            (*spans[:index], *start),
            (replace(span, text=span.text[cut:]), *spans[index + 1 :]),
            0,
        )
    return spans, (), most_bytes


def _cost(text: str) -> int:
    return size(text) + _BREAK * text.count("\n")


def _cut(text: str, most_bytes: int) -> int:
    """Where to end the text so that it fits: after a line or a word, if one ends close by."""
    most = bisect_right(
        range(1, max(most_bytes, 1)), most_bytes, key=lambda count: _cost(text[:count])
    )
    nearby = max(most - 80, 0)
    return text.rfind("\n", nearby, most) + 1 or text.rfind(" ", nearby, most) + 1 or most


def _block(lines: list[Line]) -> list[Block]:
    elements: list[Block] = []
    for kind, group in groupby(lines, lambda each: each.kind):
        if kind in ("bullet", "ordered"):
            elements += [_list(list(group))]
        elif leaves := _joined(group):
            names = {"text": "section", "quote": "quote", "code": "preformatted"}
            elements.append({"type": f"rich_text_{names[kind]}", "elements": leaves})
    return [{"type": "rich_text", "elements": elements}] if elements else []


def _list(items: list[Line]) -> Block:
    sections = [
        {"type": "rich_text_section", "elements": _joined([item]) or [_leaf(Span(" "))]}
        for item in items
    ]
    return compact(
        type="rich_text_list",
        style=items[0].kind,
        elements=sections,
        offset=items[0].number - 1 or None,
    )


def _joined(lines: Iterable[Line]) -> list[Block]:
    spans = [span for each in lines for span in (Span("\n"), *each.spans)][1:]
    leaves: list[Block] = []
    for (styles, is_link), group in groupby(spans, lambda span: (span.styles, span.is_link)):
        run = list(group)
        leaves += map(_leaf, run if is_link else [Span("".join(s.text for s in run), styles)])
    return leaves


def _leaf(span: Span) -> Block:
    if span.is_link:
        return {"type": "link", "url": span.text}
    return compact(type="text", text=span.text, style=dict.fromkeys(span.styles, True) or None)
