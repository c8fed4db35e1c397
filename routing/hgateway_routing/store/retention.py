"""How long what is finished stays in Redis."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Retention:
    """For how many seconds finished requests and audit events are kept."""

    finished: float
    audit: float
