"""Splits SQL into statements and parses them, refusing text that a server may split differently.

sqlglot is made to translate, and is lenient. Where it sees a comment or a string and the server
does not, a statement could hide there. So its tokens are checked against a stricter grammar.
"""

import logging
import re
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, groupby
from typing import Any

from sqlglot import Dialect, exp
from sqlglot.tokenizer_core import Token, TokenType

from hgateway_sdk._shared import MASKED

from .query import MAX_DEPTH, MAX_TOKENS, UnclearSql

# sqlglot's warnings quote the query, which can hold secrets.
logging.getLogger("sqlglot").addFilter(lambda record: False)

# Servers differ on nested comments and on what ends a line. MySQL runs what is in `/*! */`.
_SPACE_AND_COMMENTS = re.compile(
    r"""(?: [ \t\r\n]
          | (?:--|\#|//) (?![^\S \t\r\n]) [^\r\n\v\f\x85\u2028\u2029]*+ (?<!\\) \r?\n
          | /\* (?![!+]|M!) (?:(?!/\*|\*/).)*+ \*/
        )*+""",
    re.VERBOSE | re.DOTALL,
)
# Outside quotes: what may open a comment or a string, or be a command to a client such as psql.
_STRAY = re.compile(r"""--|/\*|[\\'"`]|[^\w\t\r\n -~]|(?<![^\W\d])\$(?!\d)|\$\w*\$""")
_STRAY_IN_DIALECT = {
    # A parameter's name runs on through brackets, quotes and all.
    "sqlite": re.compile(r"[@:#$]\w*+\("),
    # This operator chains statements.
    "snowflake": re.compile("->>"),
    # A number needs no space after it: `SELECT 1DELETE FROM t`.
    "tsql": re.compile(r"(?i)\b(?!0x[\da-f]*+\b)(?>\d++\.?\d*+(?:e[+-]?\d*+)?)[^\W\d]"),
}
_KNOWN_ESCAPES = {"bigquery", "duckdb", "mysql", "postgres", "snowflake", "sqlite", "tsql"}
# These need no grammar of their own, though sqlglot gives them one.
_PLAIN_CALLS = re.compile("MAX|MIN|QUANTILE")
_NESTING = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_STEPS_PER_TOKEN, _SPARE_STEPS = 8, 2_000

STRING, NAME = "'", '"'


@dataclass(frozen=True, slots=True)
class Statement:
    """The tokens of one statement."""

    tokens: list[Token]
    words: list[str]
    """Each token in lower case, with `STRING` or `NAME` standing for a quoted one."""
    source: str
    dialect: str

    @property
    def outline(self) -> str:
        """The words joined by single spaces, to match patterns against."""
        return " ".join(self.words)

    def after(self, prefix: str) -> "Statement":
        """Return the rest of the statement, after this beginning of its outline."""
        ends = accumulate(len(word) + 1 for word in self.words)
        count = sum(end <= len(prefix) + 1 for end in ends)
        return Statement(self.tokens[count:], self.words[count:], self.source, self.dialect)

    def parse(self, *first: TokenType) -> exp.Expr:
        """Parse the statement, as if these keywords came before it."""
        tokens = [*(Token(each, each.name) for each in first), *self.tokens]
        dialect, _, parser_class = _tools(self.dialect)
        for token, word, following in zip(self.tokens, self.words, self.words[1:], strict=False):
            # sqlglot takes `"Trim"(a)` for the built-in function. A server looks for the user's.
            if (word, following) == (
                NAME,
                "(",
            ) and token.text.upper() in parser_class.FUNCTION_PARSERS:
                raise UnclearSql("it calls a function by a quoted name")
        parser = parser_class(dialect=dialect)
        parser.steps_left = _SPARE_STEPS + _STEPS_PER_TOKEN * len(tokens)
        try:
            (tree,) = parser.parse(tokens, self.source)
        except UnclearSql:
            raise
        except Exception:  # Odd input raises much besides ParseError.
            tree = None
        if not isinstance(tree, exp.Expr):
            raise UnclearSql(f"it could not be parsed as {self.dialect}")
        return tree


def split(text: str, dialect: str) -> list[Statement]:
    """Split a text at its semicolons, after checking its size, quotes and comments."""
    if "\0" in text:
        raise UnclearSql("it has a NUL character")
    text += "\n"
    settings, tokenizer_class, _ = _tools(dialect)
    try:
        tokens = tokenizer_class(dialect=settings).tokenize(text)
    except Exception:
        raise UnclearSql("it has a quote or a comment that does not end") from None
    if len(tokens) > MAX_TOKENS:
        raise UnclearSql(f"it has more than {MAX_TOKENS:,} words and symbols")
    words = _checked_words(text, tokens, dialect)
    if max(accumulate(_NESTING.get(word, 0) for word in words), default=0) > MAX_DEPTH:
        raise UnclearSql(f"its brackets are more than {MAX_DEPTH} deep")
    runs = groupby(zip(tokens, words, strict=True), key=lambda pair: pair[1] == ";")
    return [
        Statement([token for token, _ in pairs], [word for _, word in pairs], text, dialect)
        for pairs in (list(run) for is_semicolon, run in runs if not is_semicolon)
    ]


def _checked_words(text: str, tokens: list[Token], dialect: str) -> list[str]:
    words: list[str] = []
    unquoted: list[str] = []
    end = masks = 0
    for token in tokens:
        if token.start > end:
            _check_gap(text[end : token.start])
            unquoted.append(" ")
        end = token.end + 1
        written = text[token.start : end]
        if token.token_type is TokenType.IDENTIFIER:
            word = NAME
        elif token.token_type.name.endswith("STRING") and written.endswith(("'", '"', "$")):
            word = STRING
            masks += written.count(MASKED)
        else:
            words.append(" ".join(written.lower().split()))
            unquoted.append(written)
            continue
        before = text[max(token.start - 1, 0) : token.start]
        if _may_end_elsewhere(written, word, before, words[-1:] == [STRING], dialect):
            raise UnclearSql("it has quotes that servers read in different ways")
        words.append(word)
        unquoted.append(" ")
    _check_gap(text[end:])
    if masks != text.count(MASKED):
        raise UnclearSql("it has a mask outside a string")
    code = "".join(unquoted)
    if _STRAY.search(code) or _STRAY_IN_DIALECT.get(dialect, _STRAY).search(code):
        raise UnclearSql("it has symbols that servers read in different ways")
    return words


def _check_gap(gap: str) -> None:
    if not _SPACE_AND_COMMENTS.fullmatch(gap):
        raise UnclearSql("it has a comment or a space that a server may act on")


def _may_end_elsewhere(written: str, word: str, before: str, continues: bool, dialect: str) -> bool:
    """Whether a server might end this quoted token at another place than sqlglot did."""
    joined = before.isalnum() or before in ("_", "&")
    if word == NAME:
        return "\\" in written or "]]" in written or before == "&"
    if written.startswith("$"):
        return joined
    # Oracle's q'[...]' chooses its own delimiter.
    if "q" in (before + written[:2].partition("'")[0].partition('"')[0]).lower():
        return True
    if "\\'" not in written and '\\"' not in written:
        return False
    # A prefix decides what a backslash means, and a string inherits it from one that it continues.
    is_plain = written.startswith(("'", "e'", "E'")) and not written.startswith("'''")
    return joined or continues or not is_plain or dialect not in _KNOWN_ESCAPES


@cache
def _tools(name: str) -> tuple[Dialect, Any, Any]:
    """Make a dialect's tokenizer and parser classes, changed to keep all that was written."""
    dialect = Dialect.get_or_raise(name)
    tokenizer: Any = dialect.tokenizer_class
    parser: Any = dialect.parser_class

    class Tokenizer(tokenizer):  # type: ignore[misc]
        # Otherwise all that follows EXPLAIN or SHOW is one string.
        COMMANDS: frozenset[TokenType] = frozenset()

    class Parser(parser):  # type: ignore[misc]
        # Otherwise functions are renamed, and their arguments dropped or copied.
        FUNCTIONS = {k: v for k, v in parser.FUNCTIONS.items() if k == "TABLE"}  # noqa: RUF012
        FUNCTION_PARSERS = {  # noqa: RUF012
            k: v for k, v in parser.FUNCTION_PARSERS.items() if not _PLAIN_CALLS.search(k)
        }
        steps_left = 0

        def _advance(self, times: int = 1) -> None:
            # The parser backtracks, which takes exponential time on some short queries.
            self.steps_left -= 1
            if self.steps_left < 0:
                raise UnclearSql("it is too intricate to parse")
            super()._advance(times)

    return dialect, Tokenizer, Parser
