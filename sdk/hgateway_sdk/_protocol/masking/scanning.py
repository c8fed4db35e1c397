"""Searching a long text without holding up other threads."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property

WINDOW = 4096


class Scanner:
    """A pattern that finds what `re` would, and that must match no empty text.

    One call of `re` holds the GIL, for a second in 8 MB. This tries a window of starting points at
    a time. A match may still reach past the window, so nothing is missed at a seam.
    """

    def __init__(self, pattern: str, flags: int = 0) -> None:
        self._whole = re.compile(pattern, flags)

    @cached_property
    def _up_to_a_match(self) -> re.Pattern[str]:
        pattern, flags = self._whole.pattern, self._whole.flags
        return re.compile(f"(?s:.{{0,{WINDOW}}}?)(?={pattern})", flags)

    def search(self, text: str) -> re.Match[str] | None:
        if len(text) <= WINDOW:
            return self._whole.search(text)
        return next(self._in_windows(text), None)

    def finditer(self, text: str) -> Iterator[re.Match[str]]:
        return self._whole.finditer(text) if len(text) <= WINDOW else self._in_windows(text)

    def sub(self, replace: Callable[[re.Match[str]], str], text: str) -> str:
        if len(text) <= WINDOW:
            return self._whole.sub(replace, text)
        kept, done = [], 0
        for found in self._in_windows(text):
            kept += [text[done : found.start()], replace(found)]
            done = found.end()
        return "".join([*kept, text[done:]])

    def split(self, text: str) -> Iterator[str]:
        done = 0
        for found in self.finditer(text):
            yield text[done : found.start()]
            done = found.end()
        yield text[done:]

    def _in_windows(self, text: str) -> Iterator[re.Match[str]]:
        at = 0
        while at < len(text):
            before = self._up_to_a_match.match(text, at)
            if found := before and self._whole.match(text, before.end()):
                yield found
            at = found.end() if found else at + WINDOW
