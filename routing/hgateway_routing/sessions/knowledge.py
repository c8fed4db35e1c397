"""What a session knows: the user's words, the values that tools vouched for, and its counts."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self

from pydantic_core import to_json

from ..rules.addresses import Destination, mentions
from .values import fingerprint, has_phrase

MOST_BYTES = 512 * 1024
"""Of messages and trusted values. Past it, a session is full and knows nothing."""

Count = Literal["ran", "succeeded"]

# No value that a rule can read has a NUL, so no phrase spans two messages.
_BETWEEN_MESSAGES = "\n\0\n"
_BEFORE_A_WORD = re.compile(r"""[\s"'`(\[{<>*,;:\u2018\u201c\u201e\xab\u3001\uff08\uff0c\uff1a]""")


class Lesson(NamedTuple):
    """What a session learns at once: a user's message, or the values that a tool vouched for."""

    tool: str
    """Empty for a message."""
    fingerprints: list[str]
    text: str = ""

    @classmethod
    def of_message(cls, text: str) -> Self:
        """Find the addresses, links and IBANs, but none that is only a part of a path or a link."""
        return cls("", [*map(fingerprint, _starting_a_word(text))], text)


def _starting_a_word(text: str) -> Iterator[Destination]:
    # Each kind is listed in order, so one pass finds them all.
    searched = Counter[str]()
    for each in mentions(text):
        at = text.find(each.text, searched[each.kind])
        searched[each.kind] = at + 1
        if at == 0 or _BEFORE_A_WORD.match(text, at - 1):
            yield each


@dataclass(frozen=True)
class Session:
    """One conversation as it stood at some moment. The default is a missing one."""

    words: str = _BETWEEN_MESSAGES
    """The user's messages."""
    vouched: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """Fingerprints by tool. Under no name are those in the user's messages."""
    counts: Mapping[str, int] | None = None
    """As `ran:TOOL` and `succeeded:TOOL`. `None` if they may be incomplete."""
    is_whole: bool = False
    """Whether all that was sent is still known."""

    @classmethod
    def begun(cls) -> Self:
        return cls(counts={}, is_whole=True)

    def taught(self, lessons: Iterable[Lesson]) -> Self:
        messages, added = [self.words], dict[str, list[str]]()
        for tool, fingerprints, text in lessons:
            added.setdefault(tool, []).extend(fingerprints)
            messages += [] if tool else [text, _BETWEEN_MESSAGES]
        known = self.vouched
        more = {tool: known.get(tool, frozenset()).union(new) for tool, new in added.items()}
        return replace(self, words="".join(messages), vouched={**known, **more})

    def counting(self, count: Count, tool: str, more: int = 1) -> Self:
        if self.counts is None:
            return self
        name = f"{count}:{tool}"
        return replace(self, counts={**self.counts, name: max(0, self.counts.get(name, 0) + more)})

    def sources(self, text: str) -> tuple[bool, list[str]]:
        """Say whether the user wrote a whole value, and which tools vouched for it."""
        wanted = fingerprint(text)
        tools = sorted(tool for tool, known in self.vouched.items() if wanted in known)
        return "" in tools or has_phrase(self.words, text), [each for each in tools if each]

    @property
    def last_message(self) -> str:
        return self.words.removesuffix(_BETWEEN_MESSAGES).rpartition(_BETWEEN_MESSAGES)[2]


def session_key(agent: str, user: str, session: str) -> str:
    """Name a session in Redis. It belongs to one agent and, under a personal key, one person."""
    return hashlib.sha256(to_json([agent, user, session])).hexdigest()[:24]
