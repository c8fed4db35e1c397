"""The templates, and how they show what the bot's views and sentences say."""

import hashlib
import html
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from importlib.resources import files
from itertools import groupby
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from hgateway_present.lines import Line
from hgateway_present.markdown import headline
from hgateway_present.sentences import Sentence
from hgateway_present.text import as_json, in_words, one_line, undisguised
from hgateway_present.text import mention as slack_mention
from hgateway_routing.requests.names import readable

from .content import edited_fields, first_fields, preview
from .names import mention

STATIC = {each.name: each.read_bytes() for each in (files(__package__) / "static").iterdir()}
STATIC_VERSION = hashlib.sha256(b"".join(map(STATIC.__getitem__, sorted(STATIC)))).hexdigest()[:12]

_MRKDWN = re.compile(
    r"<!date\^(?P<at>\d{1,11})\^[^>]*>"
    r"|<(?P<mention>[@#]\w+)>"
    r"|(?<![\w*])\*(?P<bold>[^*\n]+)\*(?![\w*])"
)
_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))


def words(said: Sentence | str | None) -> Markup:
    """One of the bot's own sentences. Only its times, mentions and bold are not plain text."""
    if isinstance(said, Sentence):
        label = Markup("<strong>{}</strong>").format(undisguised(said.label)) if said.label else ""
        return words(said.before) + label + words(said.after)
    said, parts, done = said or "", list[Markup](), 0
    for found in _MRKDWN.finditer(said):
        parts += [escape(html.unescape(said[done : found.start()])), _marked(found)]
        done = found.end()
    return Markup().join([*parts, escape(html.unescape(said[done:]))])


def _marked(found: re.Match[str]) -> Markup:
    if found["at"]:
        return moment(int(found["at"]))
    if found["mention"]:
        return mention(found["mention"])
    return Markup("<strong>{}</strong>").format(words(found["bold"]))


def moment(at: float | datetime, style: str = "exact") -> Markup:
    """In UTC, until the page's script puts it in the reader's time zone or makes it `relative`."""
    at = at.astimezone(UTC) if isinstance(at, datetime) else datetime.fromtimestamp(at, UTC)
    stamp, shown = at.isoformat(timespec="seconds"), at.strftime("%Y-%m-%d %H:%M UTC")
    return Markup('<time datetime="{}" data-style="{}">{}</time>').format(stamp, style, shown)


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "\N{EN DASH}"
    unit, size = next((each for each in _UNITS if seconds >= each[1]), _UNITS[-1])
    amount = seconds / size
    return f"{round(amount, 1 if amount < 10 else None):g} {unit}"


def percent(share: float | None) -> str:
    return "\N{EN DASH}" if share is None else f"{share:.0%}"


def runs(lines: Iterable[Line]) -> list[tuple[str, list[Line]]]:
    """Neighbouring lines of one kind. A `pair` is a label in bold and its value."""

    def kind(line: Line) -> str:
        label = line.spans[0] if line.kind == "text" and line.spans[1:] else None
        is_pair = label and label.styles == ("bold",) and label.text.endswith(": ")
        return "pair" if is_pair else line.kind

    return [(name, list(run)) for name, run in groupby(lines, kind)]


def _shown(value: Any) -> Any:
    """Every value that a template prints: no text can reorder or hide what follows it."""
    return undisguised(value) if type(value) is str else value


TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_shown,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.globals["static_version"] = STATIC_VERSION
TEMPLATES.filters |= {
    "words": words,
    "moment": moment,
    "duration": duration,
    "percent": percent,
    "runs": runs,
    "headline": headline,
    "fields": first_fields,
    "edited": edited_fields,
    "preview": preview,
    "in_words": in_words,
    "one_line": one_line,
    "json": as_json,
    "readable": readable,
    "person": lambda name: words(slack_mention(f"@{name}")),
    "amount": "{:,.10g}".format,
    "count": "{:,}".format,
}
