"""What the hook keeps in the user's home: its settings, and notes from one run to the next."""

import hashlib
import json
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from .errors import HookError

_NOTES_KEPT_SECONDS = 7 * 24 * 3600


class HookSettings(NamedTuple):
    """What `install` saved. Nothing comes from the environment, which a project's `.env` sets."""

    url: str
    key: str
    on_outage: str
    network: dict[str, str]
    skip_prompts: list[str]
    skip_servers: list[str]


def settings_file() -> Path:
    return Path.home() / ".config/hgateway-hook/settings.json"


def saved_settings() -> HookSettings:
    try:
        return HookSettings(**json.loads(settings_file().read_bytes()))
    except (OSError, ValueError, TypeError):
        remedy = "run `hgateway-hook install HOST`"
        raise HookError(f"{settings_file()} is missing or damaged; {remedy}") from None


def save_settings(settings: HookSettings) -> None:
    write_whole(settings_file(), json.dumps(settings._asdict(), indent=2) + "\n")


def write_whole(path: Path, text: str, mode: int = 0o600) -> None:
    """Replace a file in one step, so that no reader finds half of it."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent)
    with os.fdopen(descriptor, "wb") as file:
        file.write(text.encode())
        os.fchmod(descriptor, mode)
    Path(draft).replace(path)


def notes_folder() -> Path:
    return Path.home() / ".local/state/hgateway-hook"


class HookNote:
    """A value that one run leaves for a later one, under a name made of any JSON values."""

    def __init__(self, *name: object) -> None:
        digest = hashlib.sha256(json.dumps(name, sort_keys=True).encode()).hexdigest()
        self._path = notes_folder() / digest[:32]

    def write(self, value: object) -> None:
        write_whole(self._path, json.dumps(value))

    def read(self) -> Any:
        with suppress(FileNotFoundError):
            return json.loads(self._path.read_bytes())
        return None

    def take(self) -> Any:
        """Read and delete it. Of two runs that try at once, only one gets it."""
        with suppress(FileNotFoundError):
            value = self.read()
            self._path.unlink()
            return value
        return None


def drop_old_notes() -> None:
    for note in notes_folder().glob("*"):
        with suppress(FileNotFoundError):
            if note.stat().st_mtime < time.time() - _NOTES_KEPT_SECONDS:
                note.unlink()
