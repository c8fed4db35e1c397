"""Comparing whole values: with each other, with a user's words, and with `session.always`."""

import base64
import hashlib
import re
from collections.abc import Iterable, Iterator
from typing import Any

from ..rules.addresses import Destination, as_mention, host, mentions
from ..rules.cel.functions import Undecided, kind_of

SHORTEST = 3

_OPENS_PHRASE = re.compile(r"""\s["'`(\[{<*#\u2018\u201c\u201e\xab]*\Z""")
_CLOSES_PHRASE = re.compile(r"""(?:['\u2019]s)?["'`)\]}>*.,;:!?\u2019\u201c\u201d\xbb]{0,8}\s""")
_MOST_OPENERS, _MOST_PLACES = 8, 1000


def texts_in(value: Any) -> Iterator[str]:
    """Flatten a value or nested lists into texts. Null names nothing. Raises `Undecided`."""
    match value:
        case list():
            for each in value:
                yield from texts_in(each)
        case str():
            yield value
        case int() | float() if not isinstance(value, bool):
            yield str(value).removesuffix(".0")
        case _ if value is not None:
            raise Undecided(f"it has a {kind_of(value)} where text or a number belongs")


def fingerprint(value: str | Destination) -> str:
    """Hash a whole value, so that each way of writing an address, link or IBAN gives the same."""
    mention = _as_whole(value) if isinstance(value, str) else value
    folded = f"{mention.kind} {mention.folded}" if mention else f"text {value}"
    return base64.b64encode(hashlib.sha256(folded.encode(errors="replace")).digest()[:12]).decode()


def _as_whole(text: str) -> Destination | None:
    """Read a value as one address, link or IBAN. The name before an address may hold no other."""
    name, is_named, _ = text.partition("<")
    mention = as_mention(text)
    return (
        None if mention and is_named and mention.kind == "address" and mentions(name) else mention
    )


def has_phrase(words: str, phrase: str) -> bool:
    """Say whether a phrase stands whole, but for punctuation. `words` starts and ends blank."""
    at = -1
    for _ in range(_MOST_PLACES):
        if (at := words.find(phrase, at + 1)) < 0:
            break
        is_opened = _OPENS_PHRASE.search(words, max(0, at - _MOST_OPENERS - 1), at)
        if is_opened and _CLOSES_PHRASE.match(words, at + len(phrase)):
            return True
    return False


class AlwaysKnown:
    """An agent's `session.always`: `@domain` for addresses, a host for links, or a whole value.

    Raises `ValueError` for an entry that could match nothing.
    """

    def __init__(self, entries: Iterable[str] = ()) -> None:
        self._entries = frozenset(map(_always_entry, entries))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AlwaysKnown) and self._entries == other._entries

    def __hash__(self) -> int:
        return hash(self._entries)

    def __contains__(self, text: str) -> bool:
        if not self._entries:
            return False
        mention = _as_whole(text)
        if mention and mention.host and _at_host(mention.kind, mention.host) in self._entries:
            return True
        return fingerprint(mention or text) in self._entries


def _always_entry(entry: str) -> str:
    if len(entry) < SHORTEST or "*" in entry or entry.startswith("."):
        raise ValueError(
            f'must be a domain of addresses ("@acme.example"), a host of links (acme.example) or '
            f"a whole value of {SHORTEST} characters or more. There are no wildcards"
        )
    if entry.startswith("@"):
        try:
            return _at_host("address", host(f"anyone{entry}"))
        except ValueError:
            raise ValueError('must have a domain after the @, as in "@acme.example"') from None
    mention = as_mention(entry)
    if mention and mention.kind == "link" and mention.host == entry.lower():
        return _at_host("link", mention.host)
    return fingerprint(entry)


def _at_host(kind: str, name: str) -> str:
    return f"{kind} at {name.removeprefix('www.') if kind == 'link' else name}"
