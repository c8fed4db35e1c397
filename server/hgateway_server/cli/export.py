"""Writing the audit out, as JSON Lines or as CSV that is safe to open in a spreadsheet."""

import csv
import json
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

from ..errors import StartupError
from ..tables import EVENTS, Table, csv_row

INCOMPLETE = "INCOMPLETE: this export was cut short"

Events = Iterable[dict[str, Any]]


def write_stream(events: Events, out: IO[str], *, as_csv: bool, table: Table = EVENTS) -> None:
    """Write the records to a stream. If they are cut short, a last line says so."""
    sheet = csv.writer(out, quoting=csv.QUOTE_ALL)
    count = 0
    try:
        for count, entry in enumerate(events, 1):
            if as_csv and count == 1:
                sheet.writerow(table.columns)
            if as_csv:
                sheet.writerow(csv_row(entry, table))
            else:
                out.write(json.dumps(entry) + "\n")
    except (StartupError, KeyboardInterrupt):
        if count:
            out.write(INCOMPLETE + "\n")
        raise
    if as_csv and not count:
        sheet.writerow(table.columns)


def write_file(events: Events, path: Path, *, as_csv: bool, table: Table = EVENTS) -> None:
    """Write the records to a file, which appears whole or not at all."""
    # Excel reads CSV as UTF-8 only after a byte-order mark.
    encoding = "utf-8-sig" if as_csv else "utf-8"
    if path.exists() and not path.is_file():
        raise StartupError(f"{path} is not an ordinary file. Name one, or leave out --output.")
    try:
        with tempfile.TemporaryDirectory(prefix=".hgateway-", dir=path.parent) as folder:
            draft = Path(folder) / "incomplete"
            with draft.open("w", encoding=encoding, newline="") as out:
                write_stream(events, out, as_csv=as_csv, table=table)
            draft.replace(path)
    except OSError as error:
        raise StartupError(f"{path} cannot be written: {error.strerror}.") from None
