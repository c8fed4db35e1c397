"""A tool call. Its arguments are shown as code, since each character may matter."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from hgateway_routing.requests.base import Response
from hgateway_sdk import ModifiableField
from hgateway_sdk._shared import CallContent, LargeValue, masks_in

from .. import changes
from ..diff import compare
from ..lines import Line, bold, code, italic, line
from ..text import as_json, one_line, series, visible
from .approval import ModifyApproval
from .base import Path

_MOST_INLINE = 60
# What tools that edit a file call the text to find, and the text to put in its place.
_EDIT_NAMES = {
    "old_string": "new_string",
    "old_str": "new_str",
    "old_text": "new_text",
    "oldText": "newText",
}
_SIGNS = {"same": " ", "removed": "-", "added": "+"}
_MASKED = line(
    italic("[masked] stands for what looks like a credential. The tool gets it in full.")
)
_WHERE_WHOLE = " The tool gets the whole. Read it under Details, or in the console."
_MAY_HIDE_CODE = line(
    bold("⚠️ A mask stands where a program, path, flag or address can, so it could hide a command.")
)


class ToolCallView(ModifyApproval, content=CallContent):
    def body(self) -> list[Line]:
        arguments = self.content.modifiable
        masks = getattr(self.content, "masks", None) or masks_in(
            {each.key: each.value for each in arguments}
        )
        shown = _exactly(self.fields().values()) if arguments else [line(italic("No arguments"))]
        warning, note = [_MAY_HIDE_CODE] * (masks == "anything"), [_MASKED] * (masks != "nothing")
        return warning + self._with_large_values(shown + note)

    def reference(self) -> list[Line]:
        return self.body()

    def fields(self) -> dict[Path, ModifiableField]:
        return {path: f for path, f in super().fields().items() if f.key not in self._large}

    def read_only(self) -> list[Line]:
        return self._with_large_values([])

    def answer(self, response: Response) -> list[Line]:
        edits, arguments = response.get("values", {}), self.fields().values()
        if not edits:
            return self.body()
        changed = [each for each in arguments if each.key in edits]
        kept = _exactly(each for each in arguments if each not in changed)
        return changes.edited(changed, edits) + self._with_large_values(kept)

    @property
    def _large(self) -> dict[str, LargeValue]:
        return getattr(self.content, "large", None) or {}

    def _with_large_values(self, others: list[Line]) -> list[Line]:
        """Add the start of each large value. The notice goes first, where no card cuts it off."""
        if not self._large:
            return others
        names = series([one_line(name, 40) for name in self._large], most=3)
        lines = [line(bold(f"⚠️ Only the start of {names} is shown here."), _WHERE_WHOLE), *others]
        for name, value in self._large.items():
            label = line(bold(name), f" ({value.size:,} bytes in all)")
            lines += [label, line(f"{visible(value.start)}…", kind="code")]
        return lines


def _exactly(arguments: Iterable[ModifiableField]) -> list[Line]:
    return _values({each.key: each.value for each in arguments})


def _values(values: dict[str, Any]) -> list[Line]:
    """Show every value, the short ones first. A text and its replacement make one diff."""
    edit, lines = _edit_in(values), []
    for name, value in sorted(values.items(), key=lambda each: changes.bulk(each[1])):
        if name not in edit:
            lines += _value(name, value)
    if edit:
        rows = (row for hunk in compare(*(values[name] for name in edit)) for row in hunk.rows)
        diff = (f"{_SIGNS[e.kind]} {''.join(text for text, _ in e.pieces)}" for e in rows)
        lines += [line(bold(" → ".join(edit))), line(visible("\n".join(diff)), kind="code")]
    return lines


def _value(name: str, value: Any) -> list[Line]:
    if value and isinstance(value, list) and all(map(_edit_in, value)):
        titles = (line(bold(f"{name}, {n} of {len(value)}")) for n in range(1, len(value) + 1))
        return [
            e for title, each in zip(titles, value, strict=True) for e in (title, *_values(each))
        ]
    brief = value if _speaks_for_itself(value) else as_json(value, indented=False)
    if len(brief) <= _MOST_INLINE and "\n" not in brief:
        return [line(bold(f"{name}: "), code(visible(brief)))]
    whole = brief if isinstance(value, str) else as_json(value)
    return [line(bold(name)), line(visible(whole), kind="code")]


def _edit_in(values: object) -> tuple[str, ...]:
    """Return the names of a text and its replacement, if these values are a file's edit."""
    for names in _EDIT_NAMES.items():
        if isinstance(values, dict) and all(isinstance(values.get(each), str) for each in names):
            return names
    return ()


def _speaks_for_itself(value: object) -> bool:
    """Whether text can go unquoted: it passes for no number or `null`, and hides no spaces."""
    if not isinstance(value, str) or not value.strip():
        return False
    if "\n" in value.strip():
        return True
    with suppress(ValueError, RecursionError):
        json.loads(value)
        return len(value) > _MOST_INLINE and value == value.strip()
    return value == value.strip()
