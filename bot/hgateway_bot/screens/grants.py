"""Grants: the form that gives one, what one allows in words, and its place on a card and Home."""

from collections.abc import Mapping, Sequence
from typing import Any

from hgateway_present import status as story
from hgateway_present.inputs import Input, Slot, Submission
from hgateway_present.lines import Line, Span, bold, code, excerpt, line
from hgateway_present.markdown import prompt_excerpt
from hgateway_present.pickers import Option, PickOne, PickSeveral
from hgateway_present.text import series, when
from hgateway_present.views import view_of
from hgateway_routing.allowances.grants import Effect
from hgateway_routing.allowances.limits import arguments
from hgateway_routing.requests.records import Request
from hgateway_routing.requests.terms import Grant, Scope

from ..blockkit.blocks import Block, button, context, divider, header, modal, section
from .controls import Action

FORM = "grant"

_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))
_USUAL_SECONDS = (900, 3600, 4 * 3600, 86400)
_ROOM = 2000
_MOST_ON_HOME = 5


def duration(seconds: float) -> str:
    unit, size = next(((u, size) for u, size in _UNITS if seconds % size == 0), _UNITS[-1])
    return f"{seconds / size:g} {unit}{'' if seconds == size else 's'}"


def allows(request: Request, scope: Scope) -> Line:
    """What a grant lets happen. The names in it are the agent's own text."""
    key, call, free = code(request.question.hitl_key), request.call, scope.free
    parts: list[str | Span] = ["Agent ", code(request.agent), " may "]
    parts += ["run ", key] if call else ["go ahead on this very question (", key, ")"]
    parts += [" on ", code(call.server)] if call and call.server else []
    if free:
        rest = ", and the others as here" if len(free) < len(arguments(request)) else ""
        parts += [" with ", bold(f"any {series(free, most=len(free))}"), rest]
    elif arguments(request):
        parts.append(f" with exactly these {'arguments' if call else 'values'}")
    parts += [", only in session ", code(request.thread_id)] if scope.in_session else []
    return line(*parts, ", without asking.")


def inputs(request: Request, scope: Scope) -> dict[str, Input]:
    up_to = request.terms.grants.up_to if request.terms.grants else 0
    times = [*(each for each in _USUAL_SECONDS if each < up_to), up_to]
    initial = times.index(scope.seconds) if scope.seconds in times else len(times) - 1
    asked: dict[str, Input] = {
        "time": PickOne("For", [Option(each, duration(each)) for each in times], initial=initial)
    }
    if keys := [Option(key, key) for key in arguments(request)]:
        asked["free"] = PickSeveral("Allow any value of", keys, False, len(keys))
    if request.call is None or request.call.session or request.call.pauses:
        asked["session"] = PickSeveral(
            "Narrow it", [Option(True, "Only in this session")], False, 1
        )
    return asked


def read(request: Request, submission: Submission) -> Scope:
    asked = inputs(request, Scope()).items()
    return scope_of(request, {name: each.read(Slot(name), submission) for name, each in asked})


def narrowest(request: Request) -> Scope:
    """What the form starts at: exactly this request, for as long as the rules offer."""
    return Scope(seconds=request.terms.grants.up_to if request.terms.grants else 0)


def scope_of(request: Request, given: Mapping[str, Any]) -> Scope:
    """`given` is what was read from each of `inputs`."""
    return Scope(
        seconds=given["time"] or narrowest(request).seconds,
        free=tuple(given.get("free", ())),
        in_session=bool(given.get("session")),
    )


def limits(request: Request, scope: Scope, effect: Effect) -> str:
    offer = request.terms.grants
    assert offer
    others = f"{effect.settles} other open request{'' if effect.settles == 1 else 's'}"
    said = (
        f"For {duration(scope.seconds)}, at most {offer.uses:,} more times, and only where the "
        f"same rules apply. It approves this request and *{others}* now."
    )
    if (required := request.terms.required) > 1:
        said += f" It takes effect only if {required} approvers allow it."
    if effect.is_paused:
        said += (
            " ⏸️ *The agent is paused*, so people are still asked until an operator ends the pause."
            " The grant's time runs meanwhile."
        )
    return said


def form(
    request: Request, scope: Scope | None, effect: Effect, metadata: str, note: str = ""
) -> Block:
    scope = scope or narrowest(request)
    boxes = [
        block
        | {
            "dispatch_action": True,
            "element": block["element"] | {"action_id": Action.GRANT_INPUT.value},
        }
        for name, each in inputs(request, scope).items()
        for block in each.blocks(Slot(name))
    ]
    blocks = [
        *prompt_excerpt(request.content.prompt, 600),
        *excerpt(view_of(request.content).body(), _ROOM),
        *boxes,
        divider(),
        *excerpt([allows(request, scope)], 2 * _ROOM),
        section(limits(request, scope, effect)),
        *([section(note)] if note else []),
    ]
    return modal(
        "Allow for…", blocks, close="Cancel", submit="Allow", callback_id=FORM, metadata=metadata
    )


def on_card(request: Request) -> list[Block]:
    if (grant := request.grant) is None:
        return []
    revoke = None if grant.ended else button("Revoke", Action.REVOKE, request.id, "danger")
    return [section(standing(grant), revoke), *excerpt([allows(request, grant.scope)], _ROOM)]


def standing(grant: Grant) -> str:
    used = f"used {grant.used:,} of {grant.uses:,} times"
    if not grant.ended:
        return f"🔓 *Allowed until* {when(grant.until)} · {used}"
    by = grant.revoked_by
    why = f"revoked by <@{by.id}>" if by and grant.ended == "it was revoked" else grant.ended
    return f"🔒 *The grant has ended*: {why} · {used}"


def on_home(origins: Sequence[Request], most_blocks: int) -> list[Block]:
    shown = origins[: min(_MOST_ON_HOME, max(0, most_blocks - 3) // 3)]
    blocks = [divider(), header("Live grants")] if shown else []
    for origin in shown:
        givers = story.people(origin.outcome.responders) if origin.outcome else ""
        blocks += [*on_card(origin)[:2], context(f"Given by {givers}")]
    if shown and (more := len(origins) - len(shown)):
        blocks.append(context(f"… and {more} more, each on its own card"))
    return blocks
