"""A YAML file as plain data that remembers its lines. What YAML would misread is refused."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import yaml

from ..errors import StartupError

Place = tuple[str | int, ...]

_CONSTANTS = {"true": True, "false": False, "null": None, "~": None}
_NUMBER = re.compile(r"[-+]?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d{1,2})?")
# YAML 1.1 reads these as booleans and numbers (1:30 is 90, 010 is 8), and YAML 1.2 differently.
_BOOLEAN_LIKE = {"yes": "true", "on": "true", "no": "false", "off": "false"}
_NUMBER_LIKE = re.compile(r"[-+]?(\d[\d_]*(:\d\d?)*(\.\d*)?|0[xob][\da-f]+|\.(\d+|inf|nan))")
_CHANNEL_AS_COMMENT = re.compile(r"(?P<name>#\w[\w.-]*)[ \t]*([,\]}#].*)?")
_ODD_SPACE = "there is a tab or a no-break space. Use plain spaces"
_OPENERS = (yaml.BlockEntryToken, yaml.FlowSequenceStartToken, yaml.FlowEntryToken)


class Document:
    """Raises `StartupError` when made, with the line and the cause."""

    def __init__(self, name: str, text: str) -> None:
        self._name = name
        # PyYAML stumbles over a tab at the end of a line.
        self._text = text = "\n".join(line.rstrip() for line in text.split("\n"))
        self._lines: dict[Place, int] = {}
        self._check_tokens()
        try:
            root = yaml.compose(text, yaml.BaseLoader)
            if root is None or root.value == "":
                raise self._error(1, "the file is empty. For no rules, write `rules: []`")
            self.data = self._read(root, ())
        except yaml.MarkedYAMLError as error:
            raise self._syntax_error(error) from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise self._error(line, "there is a control character. Save it as UTF-8") from None
        except RecursionError:
            raise self._error(1, "an alias contains itself. Write the value out") from None

    def problem(self, place: Sequence[str | int], message: str) -> str:
        """A complaint about a value, with the line that it is on or that it is missing from."""
        known = (tuple(place[:length]) for length in range(len(place), 0, -1))
        line = next((self._lines[each] for each in known if each in self._lines), 1)
        return f"{self._name}:{line}: {_spelled(place)} {message}."

    def _read(self, node: yaml.Node, place: Place) -> Any:
        self._lines.setdefault(place, node.start_mark.line + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self._read(each, (*place, index)) for index, each in enumerate(node.value)]
        if isinstance(node, yaml.ScalarNode):
            return node.value if node.style else self._unquoted(node.value, place)
        mapping: dict[str, Any] = {}
        for key_node, value in node.value:
            key, line = key_node.value, key_node.start_mark.line + 1
            if not isinstance(key, str):
                raise self._error(line, "a key must be plain text. Remove the extra brackets")
            if key in mapping:
                first = self._lines[*place, key]
                raise self._error(line, f"{key} is already set on line {first}. Keep one")
            self._lines[*place, key] = line
            mapping[key] = self._read(value, (*place, key))
        merged = mapping.pop("<<", [])
        for base in merged if isinstance(merged, list) else [merged]:
            if not isinstance(base, dict):
                raise StartupError(self.problem((*place, "<<"), "must be an alias of a mapping"))
            mapping = base | mapping
        return mapping

    def _unquoted(self, text: str, place: Place) -> Any:
        word = text.lower()
        if word in _CONSTANTS:
            return _CONSTANTS[word]
        if number := _NUMBER.fullmatch(text):
            return float(text) if number[2] or number[3] else int(text)
        if not text:
            problem = "has no value. Give one or remove it; a value that starts with # needs quotes"
        elif word in _BOOLEAN_LIKE:
            problem = f'is ambiguous in YAML. Write {_BOOLEAN_LIKE[word]}, or "{text}" for the word'
        elif _NUMBER_LIKE.fullmatch(word):
            problem = "is ambiguous in YAML. Write a plain number, a duration like 1h30m, or quotes"
        else:
            return text
        raise StartupError(self.problem(place, problem))

    def _check_tokens(self) -> None:
        """Comments and tags leave no trace in the data, so they are looked for before it."""
        key, depth, last = "", 0, None
        for token in _tokens(self._text):
            if last is not None:
                self._check_gap(
                    last, token, is_channels=key.endswith("channels"), in_list=depth > 0
                )
            if isinstance(token, yaml.TagToken):
                remedy = "Put the whole value in single quotes"
                raise self._error(token.start_mark.line + 1, f"! starts a YAML tag. {remedy}")
            if isinstance(token, yaml.ScalarToken) and token.plain and "\xa0" in token.value:
                raise self._error(token.start_mark.line + 1, _ODD_SPACE)
            if isinstance(last, yaml.KeyToken) and isinstance(token, yaml.ScalarToken):
                key = token.value
            depth += isinstance(token, yaml.FlowSequenceStartToken)
            depth -= isinstance(token, yaml.FlowSequenceEndToken)
            last = token

    def _check_gap(self, last: Any, token: Any, is_channels: bool, in_list: bool) -> None:
        gap = self._text[last.end_mark.index : token.start_mark.index]
        for offset, line in enumerate(gap.split("\n")):
            comment = _CHANNEL_AS_COMMENT.fullmatch(line.strip())
            is_beside = offset == 0 and (is_channels or isinstance(last, _OPENERS))
            if comment and (is_beside or (is_channels and in_list)):
                raise self._lost_channel(last.end_mark.line + offset + 1, comment["name"])

    def _syntax_error(self, error: yaml.MarkedYAMLError) -> StartupError:
        """PyYAML's own text quotes the line, which may hold a secret."""
        mark = error.problem_mark or error.context_mark
        index, number = (mark.index, mark.line + 1) if mark else (0, 1)
        line, rest = self._text.split("\n")[number - 1], self._text[index:]
        # A comment that swallows a closing bracket derails the parser some lines later.
        if lost := re.search(
            r"^[^#\n]*\[(?:[^\]\n]*[ ,])?(#\w[\w.-]*)[^\n\"']*]", self._text, re.M
        ):
            return self._lost_channel(self._text.count("\n", 0, lost.start()) + 1, lost[1])
        if group := re.match(r"@[\w.-]*", rest):
            return self._error(number, f'{group[0]} needs quotes in YAML. Write "{group[0]}"')
        if rest.startswith("\t") or "\xa0" in line:
            return self._error(number, _ODD_SPACE)
        if rest.startswith("```"):
            return self._error(number, "this is a Markdown fence. Remove it, and its partner")
        remedy = "Check the indentation, brackets and quotes"
        if re.match(r"[\s-]*when:", line):
            remedy = "Put the whole condition in single quotes, or under `when: >`"
        elif error.context_mark and error.context_mark.line + 1 != number:
            remedy += f", from line {error.context_mark.line + 1} on"
        return self._error(number, f"this is not valid YAML ({error.problem}). {remedy}")

    def _lost_channel(self, line: int, name: str) -> StartupError:
        return self._error(line, f'{name} is a comment in YAML. Write "{name}", with the quotes')

    def _error(self, line: int, message: str) -> StartupError:
        return StartupError(f"{self._name}:{line}: {message}.")


def _tokens(text: str) -> Iterator[Any]:
    """As far as they go. The parser reports what stopped them."""
    with suppress(yaml.YAMLError):
        yield from yaml.scan(text, yaml.BaseLoader)


def _spelled(place: Sequence[str | int]) -> str:
    parts = (f"[{each}]" if isinstance(each, int) else f".{each}" for each in place)
    return "".join(parts).removeprefix(".") or "the file"
