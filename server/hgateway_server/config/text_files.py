"""Text files as editors save them."""

import codecs
from pathlib import Path

from ..errors import StartupError


def encoding_of(raw: bytes) -> str:
    """Notepad marks UTF-8 with a byte-order mark, and PowerShell's `>` writes UTF-16."""
    return "utf-16" if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"


def read_text(path: Path) -> str:
    """With `\\n` for every kind of line end. Raises `StartupError`."""
    try:
        raw = path.read_bytes()
        return raw.decode(encoding_of(raw)).replace("\r\n", "\n").replace("\r", "\n")
    except OSError as error:
        raise StartupError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = raw[: error.start].count(b"\n") + 1
        raise StartupError(f"{path}:{line}: this is not UTF-8. Save the file as UTF-8.") from None
