"""Reading the source of a rule's expression, to look for slips in it."""

import re
from collections.abc import Iterator
from typing import Any

from hgateway_routing.policy.conditions import Expression

_STRING_OR_COMMENT = re.compile(
    r"""//[^\n]*|\b[rR]("{3}|'{3}|["'])(.*?)\1|("{3}|'{3}|["'])((?:\\.|[^\\])*?)\3""", re.DOTALL
)
# An operand is whole only between these. In `agent == "a" + x`, the agent is not compared with "a".
OPENS, CLOSES = r"(?<![^(\[{,&|?:])", r"(?![^)\]},&|?:])"


class Code:
    """An expression with no comments or spacing, and `$0`, `$1`... in place of its strings.

    The CEL engine gives no syntax tree to read.
    """

    def __init__(self, expression: Expression) -> None:
        self.strings: list[str] = []
        text = _STRING_OR_COMMENT.sub(self._set_aside, expression.source)
        text = re.sub(r"\s+", "", re.sub(r"\bin\b", "@", text))
        text = re.sub(r"(?<=[\w\]])\[\$(\d+)]", self._as_field, text)
        # A loop's variable may have the name of one of ours.
        for name in re.findall(r"\.(?:all|exists|exists_one|map|filter)\((\w+),", text):
            text = re.sub(rf"(?<![\w.]){name}\b", "_", text)
        self.text = text

    def find(self, pattern: str) -> list[Any]:
        return re.findall(rf"(?<![\w.]){pattern}", self.text)

    def compared_with(self, name: str) -> Iterator[str]:
        """The strings on the other side of `==`, `!=` or `in`."""
        name, one = rf"(?:{re.escape(name)}|\({re.escape(name)}\))", r"\$\d+"
        tests = rf"{name}[=!]={one}|{one}[=!]={name}|{name}@\[(?:[\w.$]+,?)+]"
        for test in re.findall(f"{OPENS}(?:{tests}){CLOSES}", self.text):
            yield from self.strings_in(test)

    def strings_in(self, part: str) -> list[str]:
        """Without those that have escapes, which only the engine can read."""
        found = (self.strings[int(index)] for index in re.findall(r"\$(\d+)", part))
        return [each for each in found if "\\" not in each]

    def _set_aside(self, found: re.Match[str]) -> str:
        if found[0].startswith("//"):
            return " "
        self.strings.append(found[2] or found[4] or "")
        return f"${len(self.strings) - 1}"

    def _as_field(self, found: re.Match[str]) -> str:
        name = self.strings[int(found[1])]
        return f".{name}" if name.isidentifier() else found[0]
