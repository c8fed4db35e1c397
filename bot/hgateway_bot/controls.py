"""The buttons of a request. They carry ids and indexes; everything else is read from the record."""

import hashlib
import json
from collections.abc import Sequence
from enum import StrEnum
from typing import Any

from hgateway_routing.records import Request, Response

from .blocks import Block, actions, button, option, plain, size
from .text import length, one_line
from .views import View, view_of
from .views.choices import impact

_TAPS_ROOM = 3000


class Action(StrEnum):
    """An `action_id` is one of these, then a colon and an argument if it takes one."""

    TAP = "tap"
    AGREE = "agree"
    ANSWER = "answer"
    DETAILS = "details"
    FORWARD = "forward"
    MENU = "menu"
    DETAILS_PAGE = "details-page"
    INBOX_PAGE = "inbox-page"


def answering(request: Request, *, with_taps: bool = True) -> Block:
    """Every way to act on an open request."""
    view = view_of(request.content)
    taps = [
        button(tap.label, f"{Action.TAP}:{n}", request.id, tap.style, _confirm(view, tap.response))
        for n, tap in enumerate(view.taps() if with_taps else ())
    ]
    if not taps or size(taps) > _TAPS_ROOM:
        opener = button(view.opener or "Answer…", Action.ANSWER, request.id, "primary")
        return actions([opener, details(request), button("Forward…", Action.FORWARD, request.id)])
    openers = [button(view.opener, Action.ANSWER, request.id)] if view.opener else []
    menu = [
        option("Answer with a reason…", f"{Action.ANSWER}:{request.id}"),
        option("Forward…", f"{Action.FORWARD}:{request.id}"),
    ]
    overflow = {"type": "overflow", "action_id": Action.MENU.value, "options": menu}
    return actions([*taps, *openers, details(request), overflow])


def details(request: Request) -> Block:
    return button("Details", Action.DETAILS, request.id)


def agree(request: Request, response: Response) -> Block:
    confirm = _confirm(view_of(request.content), response)
    return button(
        "Agree", f"{Action.AGREE}:{fingerprint(response)}", request.id, "primary", confirm
    )


def fingerprint(response: Response) -> str:
    """Names a vote by what it says. By position or voter, it could change under a stale card."""
    return hashlib.sha256(json.dumps(response, sort_keys=True).encode()).hexdigest()[:32]


def pager(action: Action, value: str, page: int, has_more: bool) -> Sequence[Block]:
    back = [button("Previous", f"{action}:{page - 1}", value)] if page else []
    on = [button("Next", f"{action}:{page + 1}", value)] if has_more else []
    return [actions(back + on)] if back or on else []


def _confirm(view: View[Any], response: Response) -> Block | None:
    grave = [choice for choice in view.chosen(response) if choice.irreversible]
    if not grave:
        return None
    warning = " ".join(dict.fromkeys(map(impact, grave)))
    if length(warning) > 300:
        warning = f"{one_line(warning, 270)} (the rest is in Details)"
    label = view.verdict(response)
    return {
        "title": plain("This cannot be undone", 100),
        "text": plain(warning, 300),
        "confirm": plain(label if length(label) <= 30 else "Go ahead", 30),
        "deny": plain("Cancel", 30),
        "style": "danger",
    }
