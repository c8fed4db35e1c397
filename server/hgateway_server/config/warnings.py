"""Warnings about misnamed files and variables, and about lines of `.env` that are misread."""

import io
import os
import re
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from pathlib import Path

from dotenv.parser import parse_stream

from hgateway_routing.findings import Finding, warning

from .settings import ENV_FILE, OUR_NAME, EnvFile, Settings

Warn = Callable[[Finding], object]

_PREFIX = "HGATEWAY_"
_KNOWN = {name.upper().removeprefix(_PREFIX): name.upper() for name in Settings.model_fields}
# An agent may share the gateway's environment.
_NOT_MISSPELT = {*_KNOWN.values(), "HGATEWAY_ON_OUTAGE", "HGATEWAY_OUTAGE_SECONDS"}
_MISREAD = re.compile(r"[^=]*(_CHANNEL\s*=\s+#\w|=\s*[\u2018-\u201e])", re.IGNORECASE)


def misnamed_files(*wanted: Path) -> Iterator[Finding]:
    for path in (each for each in wanted if not each.exists()):
        near = path.parent.glob("*.[yY]*" if path.suffix else "*.[tT][xX][tT]")
        names = {each.name.lower().removesuffix(".txt"): each for each in near}
        for name in get_close_matches(path.name, names, cutoff=0.85):
            yield warning(f"{names[name]} is not read.", f"Rename it {path}.")


def misnamed_variables(env_file: EnvFile, config: bytes) -> Iterator[Finding]:
    """Warn of variables that look like a misspelt setting, unless the file names them."""
    for name, value in env_file.variables().items():
        ours = re.fullmatch(r"(H?_?GA[A-Z]+Y_|(?=SLACK_|REDIS_))(\w+)", name.upper(), re.ASCII)
        # Kubernetes sets HGATEWAY_PORT=tcp://... for a service of that name.
        if not ours or ours[0] in _NOT_MISSPELT or name.encode() in config or "tcp:" in value:
            continue
        for meant in get_close_matches(ours[2], _KNOWN, 1, 0.7 if ours[1] == _PREFIX else 0.88):
            where = "" if name in os.environ else f"{ENV_FILE}: "
            yield warning(f"{where}{name} is not a setting.", f"Did you mean {_KNOWN[meant]}?")


def misread_lines(env_file: EnvFile) -> Iterator[Finding]:
    for key, value, (text, line), _ in parse_stream(io.StringIO(env_file.text)):
        name = OUR_NAME.match(text)
        if name and (value is None or key != name[1] or _MISREAD.match(text)):
            line += text.count("\n", 0, name.start(1))
            remedy = f'Write {name[1]}="value", with straight quotes.'
            yield warning(f"{ENV_FILE}:{line}: {name[1]} is not read as it is meant.", remedy)
