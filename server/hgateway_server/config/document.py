"""`hgateway.yml` as plain data that remembers its lines. What YAML would misread is refused."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, ScalarNode, tokens
from ruamel.yaml.constructor import DuplicateKeyError, RoundTripConstructor
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import Reader, ReaderError

from ..errors import StartupError
from .settings import read_bytes
from .values import Location, unquoted

_LOST_CHANNEL = r'\1 is a comment in YAML. Write "\1", with the quotes'
_ODD_SPACE = "there is a tab or a no-break space. Use plain spaces"
_OPENERS = (tokens.BlockEntryToken, tokens.FlowSequenceStartToken, tokens.FlowEntryToken)
# Why a line is not YAML, by what it holds.
_CAUSES = {
    r"^[^#]*\[(?:[^\]]*[ ,])?(#\w[\w.-]*)[^\"']*]": _LOST_CHANNEL,
    r"^\s*```": "this is a Markdown fence. Remove it, and its partner",
    r"\t|\xa0": _ODD_SPACE,
    r"^[\s-]*when:.*[!\"':]": "put the whole condition in single quotes, or under `when: >`",
    r"[\s\[,](@[\w.-]+)": r'\1 needs quotes in YAML. Write "\1"',
}


def readable(raw: bytes) -> str:
    """Return as much of a file's text as can be read, however broken it is."""
    with suppress(ReaderError):
        return _tidied(Reader(raw).buffer)
    return _tidied(raw.decode(errors="replace"))


def _tidied(text: str) -> str:
    """Even out the ends of lines, where a tab would make the scanner stumble."""
    return "\n".join(line.rstrip() for line in re.split(r"\r\n?|\n", text.strip("\ufeff\0")))


class _Unquoted(str):
    """A scalar without quotes, whose type depends on its key."""


class _AsWritten(RoundTripConstructor):
    """Loads scalars as text. It keeps their lines, and sees a repeated key even beside a merge."""

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        if isinstance(node, ScalarNode):
            return node.value if node.style else _Unquoted(node.value)
        for key, _ in node.value if isinstance(node, MappingNode) else ():
            if key.value == "<<":  # Quoted or not.
                key.tag = "tag:yaml.org,2002:merge"
        return super().construct_object(node, deep=True)


class Document:
    """A parsed file. If it cannot be read, raises `StartupError` with the line and the cause."""

    def __init__(self, path: Path, if_empty: str = "For no rules, write `rules: []`") -> None:
        self.path, raw = path, read_bytes(path)
        self.raw = raw
        self.version = hashlib.sha256(raw).hexdigest()[:8]
        try:
            self.text = _tidied(Reader(raw).buffer)
            self._check_tokens()
            yaml = YAML(typ="base", pure=True)
            yaml.Constructor = _AsWritten
            yaml.composer.warn_double_anchors = False
            # A repeated end mark would count as a second document.
            self._root = yaml.load(
                re.sub(r"\n\.{3}( +#.*)?(?=(\n|\n#.*)*\n\.{3}( +#.*)?$)", "\n", self.text)
            )
        except ReaderError as error:
            line = raw.count(b"\n", 0, error.position) + 1
            problem = "this is not UTF-8 text, or has a control character. Save the file as UTF-8"
            raise self._error(line, problem) from None
        except MarkedYAMLError as error:
            raise self._syntax_error(error) from None
        except (AssertionError, AttributeError, OverflowError, RecursionError, TypeError):
            problem = "a key in brackets, an alias, an escape or a %YAML line cannot be read"
            raise self._error(1, f"{problem}. Write it out plainly") from None
        if self._root in (None, ""):
            raise self._error(1, f"the file is empty. {if_empty}")
        self.data = self._plain(self._root, ())

    def indent_of(self, key: str) -> int:
        """Return the column of the dashes in a top-level list, or 2 if it has none."""
        first = re.search(rf"(?m)^ *{key} *: *(?:#.*)?\n(?: *(?:#.*)?\n)*( *)-", self.text)
        return len(first[1]) if first else 2

    def problem(self, loc: Sequence[str | int], message: str) -> str:
        """Return a message about a value, with the line that it is on or is missing from."""
        line, value = 0, self._root
        with suppress(AttributeError, LookupError, TypeError):
            for step in loc:
                line, value = value.lc.data[step][0], value[step]
        steps = "".join(f"[{each}]" if isinstance(each, int) else f".{each}" for each in loc)
        # A header pasted whole, as curl takes it, becomes a key with a secret in it.
        steps = re.sub(r"(?s)(\.headers\.[\w-]*)[^\w.-].*", r"\1...", steps)
        return f"{self.path}:{line + 1}: {steps.removeprefix('.') or 'the file'} {message}."

    def _plain(self, value: Any, loc: Location) -> Any:
        if isinstance(value, list):
            return [self._plain(each, (*loc, index)) for index, each in enumerate(value)]
        if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            return {str(key): self._plain(each, (*loc, key)) for key, each in value.items()}
        try:
            if not isinstance(value, str):
                raise ValueError("contains itself, or has brackets in a key. Write it out plainly")
            return unquoted(str(value), loc) if isinstance(value, _Unquoted) else value
        except ValueError as error:
            raise StartupError(self.problem(loc, str(error))) from None

    def _check_tokens(self) -> None:
        """Refuse tags and comments that swallow a value: `! has(x)` would load as `has(x)`."""
        key, lists = "", 0
        for last, token in pairwise(YAML(typ="base", pure=True).scan(self.text)):
            gap = self.text[last.end_mark.index : token.start_mark.index].split("\n")
            for offset, line in enumerate(gap):
                lost = re.fullmatch(r"\s*(#\w[\w.-]*)\s*([,\]}#].*)?", line)
                in_channels = key.endswith("channels") and (offset == 0 or lists > 0)
                if lost and (in_channels or (offset == 0 and isinstance(last, _OPENERS))):
                    raise self._error(last.end_mark.line + offset + 1, lost.expand(_LOST_CHANNEL))
            if isinstance(token, tokens.TagToken):
                problem = "! starts a YAML tag. Put the whole value in single quotes"
                raise self._error(token.start_mark.line + 1, problem)
            if isinstance(token, tokens.ScalarToken):
                if token.plain and "\xa0" in token.value:
                    raise self._error(token.start_mark.line + 1, _ODD_SPACE)
                key = token.value if isinstance(last, tokens.KeyToken) else key
            lists += isinstance(token, tokens.FlowSequenceStartToken)
            lists -= isinstance(token, tokens.FlowSequenceEndToken)

    def _syntax_error(self, error: MarkedYAMLError) -> StartupError:
        """Describe a syntax error. The library's own text quotes the line, which may be secret."""
        line = error.problem_mark.line + 1
        if isinstance(error, DuplicateKeyError):
            return self._error(line, f"{error.problem.partition(' with value')[0]}. Keep one")
        start = (error.context_mark or error.problem_mark).line + 1
        for pattern, cause in _CAUSES.items():
            if found := re.search(pattern, self.text.split("\n")[line - 1]):
                return self._error(line, found.expand(cause))
        remedy = "Check the indentation, brackets and quotes"
        remedy += f", from line {start} on" if start != line else ""
        return self._error(line, f"this is not valid YAML ({error.problem}). {remedy}")

    def _error(self, line: int, message: str) -> StartupError:
        return StartupError(f"{self.path}:{line}: {message}.")
