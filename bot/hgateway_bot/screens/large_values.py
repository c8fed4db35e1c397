"""The pages of Details that hold the whole of a call's large values."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from hgateway_present.lines import bold, in_full, line
from hgateway_present.text import as_json
from hgateway_present.views.call import visible

from ..blockkit.blocks import Block, header

# Whole lines, where they are short enough.
_PIECE = re.compile(r".{1,2000}\n|.{1,2000}", re.DOTALL)
# About 40 blocks, or twice that where long lines leave each half empty. A view takes 100.
_PAGE_BYTES = 100_000
_LINE_BREAK_BYTES = 40


@dataclass(frozen=True)
class ValuePage:
    """A stretch of one value. Only the page that is asked for is laid out."""

    name: str
    text: str
    start: int
    end: int

    def blocks(self) -> list[Block]:
        place = f": characters {self.start + 1:,} to {self.end:,} of {len(self.text):,}"
        stretch = line(visible(self.text[self.start : self.end]), kind="code")
        return [header("In full"), *in_full([line(bold(self.name), place), stretch])]


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else as_json(value, indented=False)


def pages(values: Mapping[str, Any]) -> Iterator[ValuePage]:
    """Divide each value into stretches that fit on a page."""
    for name, value in values.items():
        text, start, used = as_text(value), 0, 0
        for found in _PIECE.finditer(text):
            piece, at = found[0], found.start()
            size = len(json.dumps(visible(piece))) + _LINE_BREAK_BYTES * piece.count("\n")
            if used + size > _PAGE_BYTES:
                yield ValuePage(name, text, start, at)
                start, used = at, 0
            used += size
        yield ValuePage(name, text, start, len(text))
