"""How long what is finished stays in Redis."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Retention:
    """In seconds."""

    finished: float = 30 * 86400
    audit: float = 400 * 86400
