"""A tool call. Its arguments are shown as code, since each character may matter."""

import json
from collections.abc import Iterable
from contextlib import suppress

from hgateway_routing.requests.base import Response
from hgateway_sdk import ModifiableField
from hgateway_sdk._shared import CallContent, LargeValue, masks_in

from .. import changes
from ..lines import Line, bold, code, italic, line
from ..text import as_json, one_line, series, visible
from .approval import ModifyApproval
from .base import Path

_MOST_INLINE = 60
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
    lines = []
    for each in sorted(arguments, key=lambda each: changes.bulk(each.value)):
        brief = (
            each.value if _speaks_for_itself(each.value) else as_json(each.value, indented=False)
        )
        if len(brief) <= _MOST_INLINE and "\n" not in brief:
            lines.append(line(bold(f"{each.label}: "), code(visible(brief))))
        else:
            whole = brief if isinstance(each.value, str) else as_json(each.value)
            lines += [line(bold(each.label)), line(visible(whole), kind="code")]
    return lines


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
