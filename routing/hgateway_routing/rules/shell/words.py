"""Turns the text of one shell word into the arguments that a program would get.

tree-sitter leaves quotes and escapes as written, and misses some substitutions, so every word is
read again here. Whatever no token below matches is not understood.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from hgateway_sdk._shared import MASKED

from .effects import NotUnderstood

_VARIABLE = r"\$(?P<name>[A-Za-z_]\w*|[0-9?$#!@*])|\$\{(?P<braced>[A-Za-z_]\w*)\}"
_UNQUOTED = re.compile(
    rf"""(?P<live>[^\s'"\\$`|&;<>()]+)|'(?P<single>[^']*)'|\\(?P<escaped>.)|{_VARIABLE}"""
    r"""|(?P<plain>\$\Z)|(?P<quote>")""",
    re.DOTALL | re.ASCII,
)
# A `$` is plain only before a character that starts no expansion, even once lines are joined.
_QUOTED = re.compile(
    rf"""\\(?P<escaped>[$`"\\\n])|{_VARIABLE}|(?P<quote>")"""
    r"""|(?P<plain>[^"\\$`]+|\\|\$(?![\w({\[-]|\\\n))""",
    re.ASCII,
)
_BRACES = re.compile(r"[^{}]*\{([^{}]*,[^{}]*)\}[^{}]*")
WILDCARD = re.compile(r"[*?\[]")
MAX_ALTERNATIVES = 64


@dataclass(frozen=True)
class Word:
    """One argument. If it is not `known`, it may become any number of arguments of any text."""

    text: str
    known: bool = True
    wildcard: bool = False
    home: bool = False  # it starts with a `~` that the shell expands

    def value(self) -> str:
        """Return the text, which must be exactly what the program gets."""
        if not self.known or self.wildcard:
            raise NotUnderstood(self.text)
        return self.text


Lookup = Callable[[str], Word | None]


def expand(source: str, lookup: Lookup) -> list[Word]:
    """Remove a word's quotes, and expand its braces and the variables that `lookup` knows."""
    texts: list[str] = []
    lives: list[str] = []  # the same text, with each quoted character blanked
    known, quoted, at = True, False, 0
    while at < len(source):
        token = (_QUOTED if quoted else _UNQUOTED).match(source, at)
        if token is None or source.startswith("#"):
            raise NotUnderstood(source)
        at, kind = token.end(), token.lastgroup or ""
        text, live = token[kind], kind == "live"
        if kind == "quote":
            quoted = not quoted
            continue
        if kind == "escaped" and text == "\n":
            continue
        if kind in ("name", "braced"):
            value = lookup(text)
            # Unquoted, the name of a matched file would be split at its spaces.
            if value is None or (value.wildcard and not quoted):
                known, text = False, token[0]
            else:
                text, live = value.text, value.wildcard
        texts.append(text)
        lives.append(text if live else " " * len(text))
    if quoted:
        raise NotUnderstood(source)
    text = "".join(texts)
    if not known or MASKED in text:
        return [Word(text, known=False)]
    return _alternatives(text, "".join(lives), has_quotes=text != source)


def _alternatives(text: str, live: str, *, has_quotes: bool) -> list[Word]:
    """Expand one plain `{a,b}`. Ranges and nested braces are left unknown."""
    inside = live.partition("{")[2].rpartition("}")[0]
    if "," not in inside and ".." not in inside:
        return [_word(text, live, has_quotes=has_quotes)]
    choices = inside.split(",")
    if has_quotes or len(choices) > MAX_ALTERNATIVES or not _BRACES.fullmatch(live):
        return [Word(text, known=False)]
    spelt = [text.replace(f"{{{inside}}}", choice) for choice in choices]
    return [_word(each, each, has_quotes=False) for each in spelt if each]


def _word(text: str, live: str, *, has_quotes: bool) -> Word:
    wildcards = len(WILDCARD.findall(live))
    home = live.startswith("~")
    doubtful = (
        (home and not live.startswith("~/") and (text != "~" or has_quotes))
        or 0 < wildcards < len(WILDCARD.findall(text))
        or re.match(r"=\w", live)  # zsh puts a program's path there
    )
    return Word(text, known=not doubtful, wildcard=wildcards > 0, home=home)


def check_here_document(body: str, lookup: Lookup) -> None:
    """Refuse the body of an unquoted here-document if it expands more than plain variables."""
    if "\\\n" in body:
        raise NotUnderstood("a continued line in a here-document")
    expand('"' + body.replace('"', " ") + '"', lookup)
