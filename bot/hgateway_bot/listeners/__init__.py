"""Every Bolt listener. They commit through routing's actions; workers redraw the cards."""

import re
from collections.abc import Awaitable, Callable
from typing import Any

from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_sdk.web.async_client import AsyncWebClient

from hgateway_present.sentences import Sentence
from hgateway_routing.core import Core

from ..screens import away, conversation, forms, grants, review
from ..screens.controls import Action
from . import replies
from .answering import Answering
from .asking import Asking
from .browsing import Browsing
from .console import SignInLink, give_link
from .granting import Granting
from .interaction import Interaction
from .leaving import Leaving
from .reviewing import Reviewing

COMMAND = "/hgateway"


def register(app: AsyncApp, core: Core, sign_in_link: SignInLink | None) -> None:
    approvers = core.approvers
    browsing = Browsing(approvers, core.grants, core.absences)
    leaving = Leaving(core.absences, browsing)
    granting = Granting(core.grants, approvers, browsing)
    answering = Answering(approvers, browsing)
    reviewing = Reviewing(core.bulk, approvers)
    asking = Asking(core.conversations)

    buttons: dict[tuple[Action, ...], Callable[..., Awaitable[None]]] = {
        (Action.TAP, Action.WAIVE, Action.REFUSE): answering.tap,
        (Action.ANSWER, Action.FORWARD, Action.DETAILS, Action.MENU): browsing.open,
        (Action.GRANT,): granting.open,
        (Action.GRANT_INPUT,): granting.redraw,
        (Action.REVOKE,): granting.revoke,
        (Action.ASK,): asking.open,
        (Action.REVIEW,): reviewing.turn,
        (Action.TICK,): reviewing.tick,
        (Action.OPEN_ONE,): reviewing.open_one,
        (Action.DETAILS_PAGE,): browsing.turn_details,
        (Action.INBOX_PAGE, Action.INBOX_AGENT, Action.INBOX_KEY): browsing.turn_inbox,
        (Action.BACK,): leaving.come_back,
    }
    for actions, listener in buttons.items():
        app.action(_any_of(*actions))(listener)
    app.view(forms.ANSWER)(answering.submit_answer)
    app.view(forms.REFUSE)(answering.submit_answer)
    app.view(forms.FORWARD)(answering.submit_forward)
    app.view(review.FORM)(reviewing.submit)
    app.view(grants.FORM)(granting.submit)
    app.view(conversation.FORM)(asking.submit)
    app.event("app_mention", middleware=[asking.hear])(asking.tell)
    app.view(away.FORM)(leaving.submit)
    app.event("app_home_opened")(browsing.open_home)

    @app.command(COMMAND)
    async def run_command(ack: AsyncAck, body: dict[str, Any], client: AsyncWebClient) -> None:
        match body.get("text", "").strip().lower():
            case "console":
                await give_link(sign_in_link, ack, body)
            case "away":
                await leaving.open(ack, body, client)
            case "back":
                await leaving.come_back(ack, body, client)
            case _:
                await browsing.open_inbox(ack, body, client)

    @app.event("channel_id_changed")
    async def follow_channel(event: dict[str, Any]) -> None:
        await approvers.follow_channel(event["old_channel_id"], event["new_channel_id"])

    # Bolt acknowledges nothing that has no listener. And when one has not acknowledged in three
    # seconds, it runs the next that matches, so no two may match one click.
    known = _any_of(*(action for actions in buttons for action in actions))
    app.action(re.compile(f"^(?!{known.pattern})"))(_unknown)


def _any_of(*actions: Action) -> re.Pattern[str]:
    return re.compile(f"^({'|'.join(actions)})(:|$)")


async def _unknown(ack: AsyncAck, body: dict[str, Any], client: AsyncWebClient) -> None:
    """During an upgrade, a newer replica's button can reach an older replica."""
    await Interaction(body, client).deny(ack, Sentence(replies.UNKNOWN_BUTTON))
