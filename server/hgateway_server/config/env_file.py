"""The `.env` file in the working directory. What dotenv would silently drop is refused."""

import io
import re
from pathlib import Path

from dotenv import dotenv_values
from dotenv.parser import parse_stream

from ..errors import StartupError
from .text_files import read_text

ENV_FILE = Path(".env")

# The file is often shared with an agent, whose lines are not ours to judge.
_OURS = re.compile(r"\b(HGATEWAY_\w+|SLACK_\w+|REDIS_URL)\b", re.IGNORECASE)
_CHANNEL_AS_COMMENT = re.compile(r"_CHANNEL\s*=\s+(#\w[\w.-]*)\s*(#.*)?$", re.IGNORECASE)


def env_file_values() -> dict[str, str]:
    """Every variable that has a value. Raises `StartupError`."""
    if not ENV_FILE.is_file():
        return {}
    text = read_text(ENV_FILE)
    if "\0" in text:
        raise StartupError(f"{ENV_FILE}:1: this is not UTF-8. Save the file as UTF-8.")
    for binding in parse_stream(io.StringIO(text)):
        whole = binding.original.string
        written = whole.strip()
        line = binding.original.line + whole[: whole.find(written)].count("\n")
        if written.startswith("#") or not (name := _OURS.search(written.partition("=")[0])):
            continue
        if binding.error or binding.value is None or binding.key != name[0]:
            problem = f'{name[0]} cannot be read. Write it as {name[0]}="value"'
        elif lost := _CHANNEL_AS_COMMENT.search(written):
            problem = f'{lost[1]} after a space is a comment. Write {name[0]}="{lost[1]}"'
        elif binding.value.startswith(tuple("\u201c\u201d\u201e\u2018\u2019")):
            problem = f"{name[0]} is in curly quotes. Use straight ones"
        else:
            continue
        raise StartupError(f"{ENV_FILE}:{line}: {problem}.")
    values = dotenv_values(stream=io.StringIO(text))
    return {name: value.strip() for name, value in values.items() if value and value.strip()}
