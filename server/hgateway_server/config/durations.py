"""Lengths of time as people write them: `30m`, `1h30m`, `7d`."""

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def duration_text(seconds: float) -> str:
    """To its two largest units."""
    parts: list[str] = []
    left = round(seconds)
    for unit in "dhms":
        count, left = divmod(left, int(_SECONDS[unit]))
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2]) or "0s"
