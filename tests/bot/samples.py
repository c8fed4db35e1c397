"""Content and records for the bot's tests, and the steps that they share."""

import hgateway_sdk as hg
from hgateway_bot.screens import cards, details
from hgateway_routing.requests.answering import Details
from hgateway_routing.requests.base import Responder
from hgateway_routing.requests.records import Card, Request
from hgateway_routing.requests.terms import Terms
from hgateway_sandbox import Message, Sandbox, View, check_message
from hgateway_sdk._wire import Question
from hgateway_server.manifest import manifest

NOON = 1_900_000_000
CONSENT = "If your answer cannot be undone"
REFUND = hg.ModifyApprovalContent(
    "Refund order 1042?", modifiable=[hg.ModifiableField("amount", "Amount", 120, "number")]
)
DROP = hg.Choice("approve", "Drop", irreversible=True, impact_hint="The table is gone for good")
KEEP = hg.Choice("reject", "Keep")

WORKSPACE = Sandbox(manifest())
ANA, BEN = (Responder(id=WORKSPACE.user(name).id, name=name) for name in ("ana", "ben"))


def options(count, label="Option {}"):
    return [hg.Choice(f"k{n}", label.format(n)) for n in range(count)]


def record(content="Ship it?", **fields):
    defaults = {
        "id": "hitl_0123456789abcdef01234567",
        "agent": "billing",
        "thread_id": "thread-1",
        "node": "review",
        "question": Question("review:1", "ship", 0),
        "content": hg.BinaryApprovalContent(content) if isinstance(content, str) else content,
        "digest": "digest",
        "terms": Terms(primary=("#ops",)),
        "created_at": NOON,
        "cards": (Card(to="#ops"),),
    }
    return Request(**defaults | fields)


def seen(message):
    """One of the bot's messages as the sandbox shows it, with no gateway running."""
    assert check_message(message.blocks) == []
    shown = Message(WORKSPACE, WORKSPACE.channel("#ops"), "1.0", WORKSPACE.bot)
    shown.options = {"unfurl_links": False, "unfurl_media": False}
    shown.write(message.text, message.blocks)
    return shown


def card_of(request, **how):
    """The request's last card."""
    return seen(cards.render(request, request.cards[-1], **how))


def details_of(request, history=()):
    return View(WORKSPACE, details.render(Details(request, {}, list(history))))


async def open_modal(person, surface, label, **where):
    before = person.modal
    assert (await person.click(surface, label, **where)).ok

    def opened():
        modal = person.modal
        return modal if modal is not before and "One moment" not in modal.text else None

    return await person.workspace.until(opened, what=f"the modal behind {label}")
