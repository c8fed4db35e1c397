"""The Markdown that agents write, as lines of rich text. No link hides behind a label."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

from .richtext import Kind, Line, Span, code, line
from .text import one_line

_DEEPEST = 20
_MOST_INDENT = 6
_STYLES = {"strong": "bold", "em": "italic", "s": "strike"}
# Only plain ASCII addresses can be clicked, and none with a user name: https://bank.com@evil.com
_ADDRESS = re.compile(r"https?://[A-Za-z0-9.:-]{1,260}(?:[/?#][!#-;=?-~]{0,700})?")
_BARE_ADDRESS = re.compile(r"(https?://[^\s<>\"]*[^\s<>\".,;:!?)\]'])")

# A reference definition renders as nothing, which would let a line of the prompt go unseen.
_parser = (
    MarkdownIt("commonmark", {"html": False, "maxNesting": _DEEPEST})
    .enable(["strikethrough", "table"])
    .disable("reference")
)


def markdown(source: str, kind: Kind = "text") -> list[Line]:
    tokens = _parser.parse(source)
    # The parser silently drops whatever is nested deeper than its limit.
    levels = (each.level for token in tokens for each in (token, *(token.children or ())))
    lines = list(_blocks(Node(tokens), kind)) if max(levels, default=0) < _DEEPEST - 1 else []
    return lines if any(each.text.strip() for each in lines) else [line(source.strip(), kind=kind)]


def titled(prompt: str) -> list[Line]:
    """A prompt, with its opening in bold if that is short enough to be a title."""
    first, *rest = markdown(prompt)
    is_title = first.kind == "text" and len(first.text) <= 150 and "\n" not in first.text
    if is_title and not any("bold" in span.styles for span in first.spans):
        spans = tuple(replace(span, styles=(*span.styles, "bold")) for span in first.spans)
        first = replace(first, spans=spans)
    return [first, *rest]


def headline(prompt: str, most: int = 150) -> str:
    """The start of a prompt as one line, without its markup."""
    return one_line(" ".join(each.text for each in markdown(prompt.strip()[: 4 * most])), most)


def _blocks(parent: Node, kind: Kind = "text", indent: int = 0) -> Iterator[Line]:
    for node in parent.children:
        match node.type:
            case "paragraph" | "heading":
                if node.previous_sibling and node.previous_sibling.type == "paragraph":
                    yield line(kind=kind)
                styles = ("bold",) if node.type == "heading" else ()
                yield line(*_spans(node, styles), kind=kind)
            case "fence" | "code_block":
                yield line(node.content.rstrip("\n"), kind="code")
            case "blockquote":
                yield from _blocks(node, "quote", indent)
            case "bullet_list" | "ordered_list":
                yield from _items(node, indent)
            case "table":
                yield line(_table(node), kind="code")
            case "hr":
                yield line("———")


def _items(parent: Node, indent: int) -> Iterator[Line]:
    is_ordered = parent.type == "ordered_list"
    for number, item in enumerate(parent.children, int(parent.attrs.get("start", 1))):
        lines = list(_blocks(item, indent=indent + 1))
        opening = lines.pop(0).spans if lines and lines[0].kind == "text" else ()
        if is_ordered and number == 0:
            # Slack's lists count from one.
            yield line("0. ", *opening)
        elif is_ordered:
            yield Line(opening, "ordered", min(indent, _MOST_INDENT), number)
        else:
            yield Line(opening, "bullet", min(indent, _MOST_INDENT))
        yield from lines


def _table(table: Node) -> str:
    rows = [
        ["".join(span.text for span in _spans(cell, ())) for cell in row.children]
        for part in table.children
        for row in part.children
    ]
    widths = [min(max(map(len, column)), 40) for column in zip_longest(*rows, fillvalue="")]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _spans(parent: Node, styles: tuple[str, ...]) -> Iterator[Span]:
    for node in parent.children:
        match node.type:
            case "text" | "text_special":
                for index, part in enumerate(_BARE_ADDRESS.split(node.content)):
                    yield _address(part) if index % 2 else Span(part, styles)
            case "code_inline":
                yield code(node.content)
            case "softbreak" | "hardbreak":
                yield Span("\n")
            case "link" | "image":
                yield from _link(node, styles)
            case other:
                added = (_STYLES[other],) if other in _STYLES else ()
                yield from _spans(node, tuple(dict.fromkeys((*styles, *added))))


def _link(node: Node, styles: tuple[str, ...]) -> list[Span]:
    address = str(node.attrs.get("href") or node.attrs.get("src") or "")
    label = [replace(span, is_link=False) for span in _spans(node, styles)]
    if "".join(span.text for span in label) in ("", address):
        return [_address(address)]
    return [*label, Span(" ("), _address(address), Span(")")]


def _address(address: str) -> Span:
    return Span(address, is_link=bool(_ADDRESS.fullmatch(address)))
