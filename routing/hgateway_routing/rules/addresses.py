"""Reads the host of a URL or an email address, and finds addresses, links and IBANs in text.

A host is given only where every parser would agree on it. All of this takes linear time: each
pattern that can fail after a long run is possessive, and is tried once for that run.
"""

import ipaddress
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal

from publicsuffixlist import PublicSuffixList

_EMAIL = re.compile(r"(?i:mailto:)?[\w.+'=&*-]++@(?P<host>[^@]++)")
_NAMED_EMAIL = re.compile(r"""(?:[\w .'-]*+|"[\w .,'-]*+" *+)<(?P<address>[^<>]++)>""")
_URL = re.compile(
    r"(?:(?P<start>(?:(?P<scheme>[A-Za-z][A-Za-z0-9+]*+):)?//))?"
    r"(?P<host>\[[0-9A-Fa-f:]++\]|[^/?#:]++)(?P<port>:[0-9]{1,5})?(?P<rest>[/?#].*+)?"
)
_HOST_NAME = re.compile(r"(?:[A-Za-z0-9_-]{1,63}\.)*[A-Za-z0-9_-]{1,63}")
_NUMBER = re.compile(r"\d+|0x[\da-f]*")
_SPACE_OR_ESCAPE = re.compile(r"[\s\\\x00-\x1f\x7f]")

# Browsers drop invisible characters from a host, and take these other dots for full stops.
_LETTER = r"\w\-\u00ad\u0300-\u036f\u200b-\u200f\u2060-\u2064\u24b6-\u24e9\ufe00-\ufe0f\ufeff"
_DOT = r"[.\u3002\uff0e\uff61]"
_DOMAIN = rf"[{_LETTER}]++(?:{_DOT}[{_LETTER}]++)"
_LOCAL = rf"{_LETTER}.+%'*"
_ADDRESS_OR_DOMAIN = re.compile(
    rf"(?<![{_LOCAL}])(?P<address>[{_LOCAL}]++@{_DOMAIN}++)|(?<![{_LETTER}]){_DOMAIN}++"
)
_LINK_START = re.compile(
    r"""(?: (?:https?|ftp|wss?): (?=[^\s"'`<>),.*]) [/\\]*+
          | (?<![a-z0-9+]) [a-z][a-z0-9+]{0,30}+ ://
          | \b (?:javascript:(?=\w) | data:(?=\w{1,20}/))
          | (?<=[("'=;]) [/\\]{2} (?=\w)
        )""",
    re.VERBOSE | re.IGNORECASE,
)
_USER = re.compile(r"[^ \n/?#@]*+@")
_TAIL_START = re.compile(r"[/?#\\]|:\w")
# What ends a link, given the character before it. Slack writes `<link|label>`.
_CLOSERS = {"(": ")", "[": "]", "'": "'", "<": "|"}
_PUNCTUATION = ".,;:!?'*_~\u2019\u201d\u3002\uff0c"
_RESERVED_ENDINGS = {"example", "internal", "invalid", "local", "localhost", "test"}
_IBAN = re.compile(
    r"(?<![A-Z\d])[A-Z]{2}\d\d"
    r"(?:[A-Z\d]{11,30}|(?:[ \xa0-][A-Z\d]{4}){2,7}(?:[ \xa0-][A-Z\d]{1,3})?)(?![A-Z\d])",
    re.ASCII | re.IGNORECASE,
)
_SHORTEST_IBAN = 15


@dataclass(frozen=True, slots=True)
class Destination:
    """An email address, link or IBAN that was found in a text."""

    kind: Literal["address", "link", "iban"]
    text: str
    folded: str
    """The same for each way of writing it. One that cannot be parsed is left as written."""
    host: str | None = None
    """None for an IBAN, and where parsers could disagree."""


def host(text: str) -> str:
    """Return the lower-case host of one URL or email address, or raise `ValueError`.

    >>> host("https://Docs.Acme.example:8443/a"), host("Ann <ann@acme.example>")
    ('docs.acme.example', 'acme.example')
    """
    return _parse(text).host or ""


def links(value: object) -> list[str]:
    """List the links in a text or JSON value, as written. Raises `ValueError` at an unclear one."""
    found = [each for each in mentions(value) if each.kind == "link"]
    if any(each.host is None for each in found):
        raise ValueError("it has a link whose host could be read in more than one way")
    return [each.text for each in found]


def mentions(value: object) -> list[Destination]:
    """List each address, link and IBAN in a text, or in the keys and values of JSON, once."""
    found: dict[Destination, None] = {}
    pending = [value]
    while pending:
        match pending.pop():
            case str(text):
                found.update(dict.fromkeys([*_links_and_addresses(text), *_ibans(text)]))
            case dict(mapping):
                pending += reversed([part for pair in mapping.items() for part in pair])
            case list(items) | tuple(items):
                pending += reversed(items)
    return list(found)


def as_mention(text: str) -> Destination | None:
    """Read a whole value as one address, link or IBAN, if that is all that it is."""
    if iban := next((each for each in _ibans(text) if each.text == text), None):
        return iban
    try:
        found = _parse(text)
    except ValueError:
        return None
    is_bare = found.kind == "link" and "//" not in text
    return None if is_bare and not _is_domain(found.host or "") else found


def _parse(text: str) -> Destination:
    named = _NAMED_EMAIL.fullmatch(text)
    plain = named["address"] if named else text
    if _SPACE_OR_ESCAPE.search(plain):
        raise ValueError("it has a space, a backslash or a control character")
    if email := _EMAIL.fullmatch(plain):
        name = _checked_host(email["host"])
        # Only ASCII is folded: the Kelvin sign's lower case is a plain k.
        folded = plain.encode().lower().decode().removeprefix("mailto:")
        return Destination("address", text, folded, name)
    url = _URL.fullmatch(text)
    if not url or named:
        raise ValueError("it is not one URL or email address")
    name, rest = _checked_host(url["host"]), url["rest"] or ""
    scheme = (url["scheme"] or "http").lower()
    # `a.example/b@c.example` is also a valid email address, and a file's URL may ignore its host.
    is_bare_word = "." not in name and name != "localhost"
    if scheme == "file" or (not url["start"] and (is_bare_word or "." in rest.partition("@")[2])):
        raise ValueError("it is not one URL or email address")
    start = "" if scheme in ("http", "https") else f"{scheme}://"
    place = f"[{name}]" if ":" in name else name.removeprefix("www.")
    return Destination(
        "link", text, f"{start}{place}{url['port'] or ''}{rest * (rest != '/')}", name
    )


def _checked_host(written: str) -> str:
    """Return a host in lower case, if it is a plain ASCII name or an IP address's usual form."""
    name = written.lower()
    try:
        if name.startswith("["):
            address = ipaddress.IPv6Address(name[1:].removesuffix("]"))
            if not address.ipv4_mapped:
                return address.compressed
        elif len(name) <= 253 and _HOST_NAME.fullmatch(written):
            is_numeric = _NUMBER.fullmatch(name.rpartition(".")[2])
            return str(ipaddress.IPv4Address(name)) if is_numeric else name
    except ValueError:
        pass
    raise ValueError("its host could be read in more than one way")


def _found(kind: Literal["address", "link"], text: str) -> Destination:
    try:
        parsed = _parse(text)
    except ValueError:
        return Destination(kind, text, text)
    return parsed if parsed.kind == kind else Destination(kind, text, text)


def _links_and_addresses(text: str) -> Iterator[Destination]:
    """Find the links that have a scheme, and search the text between them for the rest."""
    done = 0
    start = _LINK_START.search(text)
    while start:
        begin = start.start()
        yield from _without_scheme(text[done:begin])
        before = text[max(begin - 1, 0) : begin]
        # A quote ends a link in prose, but not for a tool that is given the whole word.
        user = _USER.match(text, start.end()) if before in ("", " ", "\n") else None
        path = _link_end(text, (user or start).end(), len(text), before, stops="/?#")
        # A link in another's path or query is one too.
        start = _LINK_START.search(text, path)
        end = _link_end(text, path, start.start() if start else len(text), before)
        link = _trimmed(text[begin:end])
        yield _found("link", link)
        done = begin + len(link)
    yield from _without_scheme(text[done:])


def _without_scheme(text: str) -> Iterator[Destination]:
    done = 0
    while found := _ADDRESS_OR_DOMAIN.search(text, done):
        begin, done = found.span()
        if found["address"]:
            yield _found("address", found[0].lstrip("'*.").rstrip("_-"))
        elif _is_domain(found[0].strip("_-")):
            if _TAIL_START.match(text, done):
                done = _link_end(text, done, len(text), text[max(begin - 1, 0) : begin])
            yield _found("link", _trimmed(text[begin:done]).lstrip("_-"))


def _link_end(text: str, start: int, limit: int, before: str, stops: str = "") -> int:
    """Find where a link ends: at a space, or where the bracket or quote before it closes."""
    found = _link_pattern(stops + _CLOSERS.get(before, "")).match(text, start, limit)
    return found.end() if found else start


@cache
def _link_pattern(stops: str) -> re.Pattern[str]:
    # Brackets may pair up inside a link. In Markdown, `](` ends the label.
    ends = rf"""\s<>"`{re.escape(stops)}"""
    return re.compile(rf"(?:\([^(){ends}]*+\)|(?!\][(\[])[^{ends}])*+")


def _trimmed(link: str) -> str:
    """Drop the punctuation that follows a link in a sentence."""
    unopened = "".join(pair[1] for pair in ("()", "[]", "{}") if pair[0] not in link)
    return link.rstrip(_PUNCTUATION + unopened)


def _is_domain(name: str) -> bool:
    """Tell `acme.com` from `notes.docx`. `run.sh` counts, since it may well be a site."""
    labels = re.split(_DOT, unicodedata.normalize("NFKC", name[-300:]).lower())
    if len(labels) == 4 and all(each.isdigit() for each in labels):
        return True
    # Some scripts put no space between a domain and the next word.
    endings = {labels[-1], re.split("[^a-z0-9]", labels[-1])[0]} - {""}
    second = labels[-2] if len(labels) > 1 else "a"
    return labels[0] == "www" or any(
        each in _RESERVED_ENDINGS or _suffixes().publicsuffix(f"{second}.{each}")
        for each in endings
    )


@cache
def _suffixes() -> PublicSuffixList:
    return PublicSuffixList(accept_unknown=False, only_icann=True)


def _ibans(text: str) -> Iterator[Destination]:
    """Find IBANs. One in capitals needs no valid checksum: a mistyped account is still named."""
    done = 0
    while found := _IBAN.search(text, done):
        written = found[0]
        # In the form with spaces, the next words can look like more groups.
        cuts = [written[:end] for end in range(len(written), 0, -1) if _ends_group(written, end)]
        forms = [(cut, re.sub(r"\W", "", cut).upper()) for cut in cuts]
        forms = [form for form in forms if len(form[1]) >= _SHORTEST_IBAN]
        valid = [form for form in forms if _checksum(form[1]) == 1]
        likely = [form for form in forms if form[0].isupper() and not form[0][-3:].isalpha()]
        done = found.start() + 4
        for cut, folded in (valid or likely)[:1]:
            yield Destination("iban", cut, folded)
            done = found.start() + len(cut)


def _ends_group(text: str, end: int) -> bool:
    return not text[end : end + 1].isalnum()


def _checksum(iban: str) -> int:
    return int("".join(str(int(each, 36)) for each in iban[4:] + iban[:4])) % 97
