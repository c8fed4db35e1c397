"""What a check of the gateway's surroundings comes to."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "failure"]
    fact: str
    remedy: str | None = None


def ok(fact: str) -> Finding:
    return Finding("ok", fact)


def warning(fact: str, remedy: str) -> Finding:
    return Finding("warning", fact, remedy)


def failure(fact: str, remedy: str | None = None) -> Finding:
    return Finding("failure", fact, remedy)
