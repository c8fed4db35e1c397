"""The Markdown that agents write, as lines of rich text. No link hides behind a label."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import dropwhile, zip_longest

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

from .blocks import Block
from .richtext import CUT, Kind, Line, Span, code, excerpt, line
from .text import one_line

_MOST_INDENT = 6
_STYLES = {"strong": "bold", "em": "italic", "s": "strike"}
# Only plain ASCII addresses can be clicked, and none with a user name: https://bank.com@evil.com
_ADDRESS = re.compile(r"https?://[A-Za-z0-9.:-]{1,260}(?:[/?#][!#-;=?-~]{0,700})?")
_BARE_ADDRESS = re.compile(r"(https?://[^\s<>\"]*[^\s<>\".,;:!?)\]'])")
# The markup that is spelt with letters or digits.
_MARKUP = re.compile(
    r"""&\#?\w{1,32};                           # an entity
      | (?:```|~~~)\ ?[a-z\d+\#-]{1,20}$       # a code fence's language
      | \]\([^\s()]{1,2000}                     # a link's address
      | ^[ \t>*+-]{0,40}\d{1,9}[.)]             # a list item's number
    """,
    re.MULTILINE | re.VERBOSE,
)
# Marks inside a word, a path or a sum are not emphasis: /srv/*/logs/*/old, 2*3*4, __init__.py.
_JOINED_BEFORE = re.compile(r"[A-Za-z0-9/\\.=]\Z")
_JOINED_AFTER = re.compile(r"[/\\=]|\.?[A-Za-z0-9]")

# A reference definition would render as nothing, and an escape would take a path's backslash.
_parser = (
    MarkdownIt("commonmark", {"html": False})
    .enable(["strikethrough", "table"])
    .disable(["reference", "escape"])
)


def markdown(source: str, kind: Kind = "text") -> list[Line]:
    """Where rendering would hide a word or a number, the source is shown as it was written.

    Markdown drops link titles, surplus table cells and whatever is nested too deep.
    """
    lines = list(_blocks(Node(_parser.parse(source)), kind))
    shown = "\n".join(each.text for each in lines)
    if shown.strip() and _letters(_MARKUP.sub("", source)) <= _letters(shown):
        return lines
    return [line(source.strip(), kind=kind)]


def beginning(source: str, most: int, kind: Kind = "text") -> list[Line]:
    """Parses only `most` characters: 30,000 of dense markup would hold up the event loop."""
    if len(source) <= most:
        return markdown(source, kind)
    # Between words, since part of an address is another address.
    start = source[:most]
    ends = max(start.rfind(" "), start.rfind("\n"))
    return [*markdown(start[:ends] if ends > most // 2 else start, kind), CUT]


def prompt_excerpt(prompt: str, most_bytes: int) -> list[Block]:
    return excerpt(titled(beginning(prompt, most_bytes)), most_bytes)


def titled(lines: list[Line]) -> list[Line]:
    """With the first line in bold, if it is short enough to be a title."""
    first, *rest = lines
    is_title = first.kind == "text" and len(first.text) <= 150 and "\n" not in first.text
    if is_title and not any("bold" in span.styles for span in first.spans):
        spans = tuple(replace(span, styles=(*span.styles, "bold")) for span in first.spans)
        # In bold it stands apart without a blank line, and a phone has few lines to spare.
        return [replace(first, spans=spans), *dropwhile(lambda each: each == line(), rest)]
    return lines


def headline(prompt: str, most: int = 150) -> str:
    """The start of a prompt as one line, without its markup."""
    return one_line(" ".join(each.text for each in markdown(prompt.strip()[: 4 * most])), most)


def _letters(text: str) -> Counter[str]:
    return Counter(filter(str.isalnum, text))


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
    # Items that are all "1." are counted. Other numbers may mean something, and are kept.
    is_counted = len({item.info for item in parent.children}) == 1
    for count, item in enumerate(parent.children, int(parent.attrs.get("start", 1))):
        number = count if is_counted else int(item.info)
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
            case "em" | "strong" | "s" if _is_joined(node):
                yield from (
                    Span(node.markup, styles),
                    *_spans(node, styles),
                    Span(node.markup, styles),
                )
            case other:
                added = (_STYLES[other],) if other in _STYLES else ()
                yield from _spans(node, tuple(dict.fromkeys((*styles, *added))))


def _is_joined(emphasis: Node) -> bool:
    before, after = (
        each.content if each and each.type == "text" else ""
        for each in (emphasis.previous_sibling, emphasis.next_sibling)
    )
    is_name = emphasis.markup == "__" and all(
        c.type == "text" and c.content.isidentifier() for c in emphasis.children
    )
    return is_name or bool(_JOINED_BEFORE.search(before[-1:]) or _JOINED_AFTER.match(after))


def _link(node: Node, styles: tuple[str, ...]) -> list[Span]:
    address = str(node.attrs.get("href") or node.attrs.get("src") or "")
    label = [replace(span, is_link=False) for span in _spans(node, styles)]
    if "".join(span.text for span in label) in ("", address):
        return [_address(address)]
    return [*label, Span(" ("), _address(address), Span(")")]


def _address(address: str) -> Span:
    return Span(address, is_link=bool(_ADDRESS.fullmatch(address)))
