"""Why a request needs a person: what its command or query does, and its rules' reasons."""

from hgateway_routing.requests.records import Request

from .lines import Line, bold, line
from .text import one_line, series, visible

_MOST_REASONS, _MOST_LINKS = 4, 3


def lines(request: Request) -> list[Line]:
    """Explain a request. The effects quote the agent's text, so they are never markup."""
    effects = "; ".join(one_line(visible(each), 120) for each in request.effects)
    reasons = " ".join(request.terms.reasons[:_MOST_REASONS])
    parts = {"What it does: ": effects, "Where: ": _where(request), "Why you are asked: ": reasons}
    return [line(bold(label), text) for label, text in parts.items() if text]


def _where(request: Request) -> str:
    if not (call := request.call):
        return ""
    links = [f"{path} leads to {series(real, most=2)}" for path, real in call.links.items() if real]
    said = filter(None, (call.cwd, *links[:_MOST_LINKS]))
    return "; ".join(one_line(visible(each), 200) for each in said)
