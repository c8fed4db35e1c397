"""A tool call. Its arguments are shown as code, since each character may matter."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress

from hgateway_routing.request.base import Response
from hgateway_sdk import ModifiableField
from hgateway_sdk._protocol import CallContent, may_hide_code

from ..blockkit.richtext import Line, bold, code, italic, line
from ..blockkit.text import as_json
from . import changes
from .approval import ModifyApproval

_MOST_INLINE = 60
# They show as nothing, and no script needs them. Tags can spell a whole message.
_INVISIBLE = re.compile("[\u00ad\u200b\u2060-\u2064\ufeff\U000e0000-\U000e007f]")
_MASKED = line(
    italic("[masked] stands for what looks like a credential. The tool gets it in full.")
)
_MAY_HIDE_CODE = line(bold("⚠️ A masked part has several words, so it could hide a command."))


class ToolCall(ModifyApproval, content=CallContent):
    def body(self) -> list[Line]:
        arguments = self.content.modifiable
        is_masked = any("[masked]" in as_json(each.value) for each in arguments)
        warning = [_MAY_HIDE_CODE] * any(_may_hide_code(each.value) for each in arguments)
        shown = _exactly(arguments) or [line(italic("No arguments"))]
        return warning + shown + [_MASKED] * is_masked

    def reference(self) -> list[Line]:
        return self.body()

    def answer(self, response: Response) -> list[Line]:
        edits, arguments = response.get("values", {}), self.content.modifiable
        if not edits:
            return self.body()
        changed = [each for each in arguments if each.key in edits]
        return changes.edited(changed, edits) + _exactly(e for e in arguments if e not in changed)


def _may_hide_code(value: object) -> bool:
    if isinstance(value, dict | list):
        return any(map(_may_hide_code, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and may_hide_code(value)


def _exactly(arguments: Iterable[ModifiableField]) -> list[Line]:
    lines = []
    for each in sorted(arguments, key=lambda each: changes.bulk(each.value)):
        brief = (
            each.value if _speaks_for_itself(each.value) else as_json(each.value, indented=False)
        )
        if len(brief) <= _MOST_INLINE and "\n" not in brief:
            lines.append(line(bold(f"{each.label}: "), code(_visible(brief))))
        else:
            whole = brief if isinstance(each.value, str) else as_json(each.value)
            lines += [line(bold(each.label)), line(_visible(whole), kind="code")]
    return lines


def _visible(text: str) -> str:
    return _INVISIBLE.sub(lambda found: f"⟨U+{ord(found[0]):04X}⟩", text)


def _speaks_for_itself(value: object) -> bool:
    """Text needs quotes where it could pass for a number or `null`, or hide space at its ends."""
    if not isinstance(value, str) or not value.strip():
        return False
    if "\n" in value.strip():
        return True
    with suppress(ValueError, RecursionError):
        json.loads(value)
        return len(value) > _MOST_INLINE and value == value.strip()
    return value == value.strip()
