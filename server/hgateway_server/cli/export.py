"""Writing audit events out, as JSON Lines or as CSV that is safe to open in a spreadsheet."""

import csv
import json
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

from ..errors import StartupError
from .output import printable

COLUMNS = ("id", "at", "request", "agent", "key", "event", "user", "source", "response", "comment")
INCOMPLETE = "INCOMPLETE: this export was cut short"

# A spreadsheet runs a cell that starts like a formula, and some locales start cells at semicolons.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")

Events = Iterable[dict[str, Any]]


def write_stream(events: Events, out: IO[str], *, as_csv: bool) -> None:
    """What has been written cannot be taken back, so a cut is marked with a last line."""
    table = csv.writer(out, quoting=csv.QUOTE_ALL)
    count = 0
    try:
        for count, entry in enumerate(events, 1):
            if as_csv and count == 1:
                table.writerow([*COLUMNS, "details"])
            if as_csv:
                table.writerow(_row(entry))
            else:
                out.write(json.dumps(entry) + "\n")
    except (StartupError, KeyboardInterrupt):
        if count:
            out.write(INCOMPLETE + "\n")
        raise
    if as_csv and not count:
        table.writerow([*COLUMNS, "details"])


def write_file(events: Events, path: Path, *, as_csv: bool) -> None:
    """The file appears whole or not at all."""
    # Excel reads CSV as UTF-8 only after a byte-order mark.
    encoding = "utf-8-sig" if as_csv else "utf-8"
    if path.exists() and not path.is_file():
        raise StartupError(f"{path} is not an ordinary file. Name one, or leave out --output.")
    try:
        with tempfile.TemporaryDirectory(prefix=".hgateway-", dir=path.parent) as folder:
            draft = Path(folder) / "incomplete"
            with draft.open("w", encoding=encoding, newline="") as out:
                write_stream(events, out, as_csv=as_csv)
            draft.replace(path)
    except OSError as error:
        raise StartupError(f"{path} cannot be written: {error.strerror}.") from None


def _row(entry: dict[str, Any]) -> list[str]:
    details = {name: value for name, value in entry.items() if name not in COLUMNS}
    responders = " ".join(each["id"] for each in entry.get("responders", ()))
    shown = {"user": responders, **entry}
    return [_cell(value) for value in (*map(shown.get, COLUMNS), details)]


def _cell(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return _FORMULA.sub(r"\1'", printable(text)) if value else ""
