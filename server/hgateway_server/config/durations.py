"""Lengths of time as people write them: `30m`, `1h30m`, `7d`."""

import re

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_PART = r"(\d+(?:\.\d+)?)\s*(ms|[dhms])\s*"


def parse_duration(text: object) -> float:
    """In seconds. A bare number is refused: it could be seconds or minutes."""
    if not isinstance(text, str) or not re.fullmatch(rf"\s*(?:{_PART})+", text):
        raise ValueError("must be a duration with a unit, such as 45s, 30m, 1h30m or 7d")
    return sum(float(count) * _SECONDS[unit] for count, unit in re.findall(_PART, text))


def duration_text(seconds: float) -> str:
    """To its two largest units."""
    parts: list[str] = []
    left = round(seconds)
    for unit in "dhms":
        count, left = divmod(left, int(_SECONDS[unit]))
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2]) or "0s"
