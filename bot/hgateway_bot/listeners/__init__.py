"""Every Bolt listener. They commit through `ApproverActions`; workers redraw the cards."""

import re
from typing import Any

from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_sdk.web.async_client import AsyncWebClient

from hgateway_routing.actions.approvers import ApproverActions

from ..blockkit.sentences import Sentence
from ..screens import forms
from ..screens.controls import Action
from . import replies
from .answering import Answering
from .browsing import Browsing
from .interaction import Interaction

COMMAND = "/hgateway"


def register(app: AsyncApp, approvers: ApproverActions) -> None:
    browsing = Browsing(approvers)
    answering = Answering(approvers, browsing)

    app.action(_any_of(Action.TAP, Action.WAIVE, Action.REFUSE))(answering.tap)
    app.view(forms.ANSWER)(answering.submit_answer)
    app.view(forms.REFUSE)(answering.submit_answer)
    app.view(forms.FORWARD)(answering.submit_forward)

    app.action(_any_of(Action.ANSWER, Action.FORWARD, Action.DETAILS, Action.MENU))(browsing.open)
    app.action(_any_of(Action.DETAILS_PAGE))(browsing.turn_details)
    app.action(_any_of(Action.INBOX_PAGE))(browsing.turn_inbox)
    app.event("app_home_opened")(browsing.open_home)
    app.command(COMMAND)(browsing.open_inbox)

    # Bolt runs the first listener that matches, and acknowledges nothing that has none.
    app.action(re.compile(""))(_unknown)


def _any_of(*actions: Action) -> re.Pattern[str]:
    return re.compile(f"^({'|'.join(actions)})(:|$)")


async def _unknown(ack: AsyncAck, body: dict[str, Any], client: AsyncWebClient) -> None:
    """During an upgrade, a newer replica's button can reach an older replica."""
    await Interaction(body, client).deny(ack, Sentence(replies.UNKNOWN_BUTTON))
