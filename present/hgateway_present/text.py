"""Strings made safe for Slack: inert, measured as Slack measures them, and cut with a mark."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

from pydantic_core import to_json

# Controls that reorder or hide what follows them. The direction *marks* that ordinary Hebrew and
# Arabic rely on (U+200E, U+200F, U+061C) cannot, and are left alone.
DECEPTIVE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SLACK_ID = re.compile("@[uw](?=[a-z]*[0-9]|.{8})[a-z0-9]+|#[cg][0-9][a-z0-9]{7,}", re.IGNORECASE)


def undisguised(text: str) -> str:
    """The text with a visible mark in place of each character that could disguise it."""
    return DECEPTIVE.sub("\ufffd", unix_lines(text))


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def length(text: str) -> int:
    """In UTF-16 units, the larger of the ways that Slack may count."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def head(text: str, most: int) -> str:
    """The longest start of the text that is within `most` units."""
    return (
        text[:most].encode("utf-16-le", "surrogatepass")[: 2 * most].decode("utf-16-le", "ignore")
    )


def clip(text: str, most: int) -> str:
    return text if length(text) <= most else head(text, most - 1).rstrip() + "…"


def one_line(text: str, most: int) -> str:
    return clip(" ".join(undisguised(text).split()), most)


def literal(text: str) -> str:
    """For plain_text, where Slack decodes these three entities and nothing else."""
    return re.sub("&(?=amp;|lt;|gt;)", "&amp;", text)


def escape(text: str, most: int = 200) -> str:
    """Untrusted text as one line of mrkdwn. It can grow to five times `most`."""
    return one_line(text, most).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def as_json(value: object, *, indented: bool = True) -> str:
    """Indented, unless the value is so deep that it would be mostly spaces."""
    compact = to_json(value).decode()
    spread = to_json(value, indent=2).decode() if indented else compact
    return spread if len(spread) <= 4 * len(compact) + 200 else compact


def in_words(value: object) -> str:
    """A field's value as a person would write it."""
    if value is None or (isinstance(value, str) and not value.strip()):
        return "(empty)"
    if isinstance(value, bool):
        return "Yes" if value else "No"
    return value if isinstance(value, str) else as_json(value)


def when(seconds: float) -> str:
    """A moment, which each reader sees in their own time zone."""
    fallback = datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M UTC")
    return f"<!date^{int(seconds)}^{{date_short_pretty}} at {{time}}|{fallback}>"


def mention(address: str) -> str:
    """An address as an agent wrote it, in mrkdwn. Only a person's or channel's ID is a link."""
    if address.startswith("&"):
        return escape(f"@{address[1:]}", 60)
    if _SLACK_ID.fullmatch(address):
        return f"<{address.upper()}>"
    return escape(address.removeprefix("@"), 60)


def ping(found: str) -> str:
    """A live mention of `@USER_ID` or `&GROUP_ID`, as Slack itself gave it."""
    return f"<!subteam^{found[1:]}>" if found.startswith("&") else f"<{found}>"


def series(items: Sequence[str], word: str = "and", most: int = 5) -> str:
    """As in "a, b and c", or "a, b and 7 more"."""
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} more"]
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if items[1:] else "".join(items)
