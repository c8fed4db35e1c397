"""Reading lengths of time as people write them: `30m`, `1h30m`, `7d`."""

import re

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_PART = r"(\d{1,15}(?:\.\d+)?)\s*(ms|[dhms])\s*"


def parse_duration(text: object, *, bare_seconds: bool = False) -> float:
    """Return the seconds in a duration. A number needs a unit, unless `bare_seconds` is set."""
    if bare_seconds and isinstance(text, str) and text.replace(".", "", 1).isdigit():
        text += "s"
    if not isinstance(text, str) or not re.fullmatch(rf"\s*(?:{_PART})+", text):
        raise ValueError("must be a duration with a unit, such as 45s, 30m, 1h30m or 7d")
    return sum(float(count) * _SECONDS[unit] for count, unit in re.findall(_PART, text))
