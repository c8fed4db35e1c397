"""Events and decisions as CSV rows, in which what agents and people wrote stays text."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# A spreadsheet runs a cell that starts like a formula, and some locales start cells at semicolons.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")
# Control characters move the cursor or set the clipboard, and direction marks reorder a line.
_UNSAFE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


@dataclass(frozen=True)
class Table:
    columns: tuple[str, ...]
    cells: Callable[[dict[str, Any]], dict[str, Any]]
    """Computes the columns that are not simply keys of the record."""


def _event_cells(event: dict[str, Any]) -> dict[str, Any]:
    details = {name: value for name, value in event.items() if name not in EVENTS.columns}
    responders = " ".join(each["id"] for each in event.get("responders", ()))
    return {"user": event.get("user", responders), "details": details}


def _decision_cells(row: dict[str, Any]) -> dict[str, Any]:
    people, result, editor = row["approvers"], row["result"], row.get("edited_by")
    covers = (each for each in people if each.get("covers"))
    stopped = row.get("stopped_by") and "stopped"
    return {
        **{name: ", ".join(row[name]) for name in ("requesters", "rules")},
        "would_rules": ", ".join(row.get("would_rules", ())),
        "approvers": ", ".join(each["name"] for each in people),
        "approver_ids": ", ".join(each["id"] for each in people),
        "approver_emails": ", ".join(each["email"] for each in people),
        "verified_by": ", ".join(filter(None, (each["verified_by"] for each in people))),
        "covers": ", ".join(f"{each['id']} for {each['covers']}" for each in covers),
        "edited_by": editor and (editor["email"] or editor["name"]),
        "result": ("ok" if result["ok"] else "failed") if result else stopped,
        "result_summary": result and result["summary"],
        "owner": (row.get("owner") or {}).get("email"),
        "prompt": (row["content"] or {}).get("prompt"),
    }


EVENTS = Table(
    (
        *("id", "at", "request", "agent", "key", "event"),
        *("user", "source", "response", "comment", "details"),
    ),
    _event_cells,
)
DECISIONS = Table(
    (
        *("id", "request", "agent", "key", "server", "asked_at", "decided_at", "seconds"),
        *("verdict", "source", "approvers", "approver_emails", "approver_ids", "verified_by"),
        *("covers", "comment", "requesters", "values", "final_values", "edited", "edited_by"),
        *("response", "state", "rules", "file", "grant", "result", "result_summary"),
        *("prompt", "content", "would", "would_rules", "owner"),
        *("stopped_by", "against", "unevaluated"),
    ),
    _decision_cells,
)


def csv_row(line: dict[str, Any], table: Table) -> list[str]:
    cells = line | table.cells(line)
    return [_cell(cells.get(name)) for name in table.columns]


def printable(text: object) -> str:
    """Return the text on one line, with JSON escapes for whatever a terminal would act on."""
    return _UNSAFE.sub(lambda found: json.dumps(found[0])[1:-1], str(text))


def _cell(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return _FORMULA.sub(r"\1'", printable(text)) if value or value == 0 else ""
