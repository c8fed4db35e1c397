"""Formatted text as data: lines of styled spans."""

from dataclasses import dataclass, replace
from typing import Literal

from .text import undisguised

Kind = Literal["text", "quote", "code", "bullet", "ordered"]


@dataclass(frozen=True)
class Span:
    text: str
    styles: tuple[str, ...] = ()
    is_link: bool = False
    """A link has no label: its text is its address."""


@dataclass(frozen=True)
class Line:
    spans: tuple[Span, ...] = ()
    kind: Kind = "text"
    number: int = 1

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.spans)


def bold(text: str) -> Span:
    return Span(text, ("bold",))


def italic(text: str) -> Span:
    return Span(text, ("italic",))


def struck(text: str) -> Span:
    return Span(text, ("strike",))


def code(text: str) -> Span:
    return Span(text, ("code",))


def line(*parts: str | Span, kind: Kind = "text", number: int = 1) -> Line:
    spans = (Span(part) if isinstance(part, str) else part for part in parts)
    shown = tuple(replace(span, text=undisguised(span.text)) for span in spans if span.text)
    return Line(shown, kind, number)


CUT = line(italic("… the rest is in Details"))
