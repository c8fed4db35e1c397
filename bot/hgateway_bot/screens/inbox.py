"""What waits for one person, and what they decided lately: the Home tab, and `/hgateway`."""

from hgateway_routing.actions.approvers import Inbox
from hgateway_routing.request.records import Request

from ..blockkit.blocks import Block, button, context, divider, header, modal, section
from ..blockkit.markdown import headline
from ..blockkit.richtext import excerpt, line
from . import cards, controls, story
from .controls import Action

CALLBACK_ID = "inbox"
PAGE = 10

_MOST_DECIDED = 5
# A view holds 100 blocks: this many for each request, and the rest for headings and decisions.
_MOST_BLOCKS_EACH = 8


def home(blocks: list[Block], page: int) -> Block:
    return {
        "type": "home",
        "blocks": blocks,
        "callback_id": CALLBACK_ID,
        "private_metadata": str(page),
    }


def window(blocks: list[Block], page: int) -> Block:
    return modal("Inbox", blocks, callback_id=CALLBACK_ID, metadata=str(page))


def last_page(inbox: Inbox) -> int:
    return max(len(inbox.waiting) - 1, 0) // PAGE


def listing(inbox: Inbox, page: int, news: str | None = None) -> list[Block]:
    """The last page of `inbox.waiting`, under any news of what the person just did."""
    start, waiting = page * PAGE, inbox.waiting[page * PAGE :]
    if not waiting:
        summary = "Nothing is waiting for you."
    elif page or inbox.has_more:
        summary = f"Showing {start + 1} to {start + len(waiting)}, most urgent first."
    else:
        summary = f"{len(waiting)} waiting, most urgent first."
    if inbox.unreadable:
        summary += f" {inbox.unreadable} more cannot be listed until the gateway is upgraded."
    blocks = [header("Waiting for you"), _status(summary, page, news)]
    for request in waiting:
        blocks += [divider(), *_entry(request)]
    blocks += controls.pager(Action.INBOX_PAGE, CALLBACK_ID, page, inbox.has_more)
    decided = [(each, each.outcome) for each in inbox.decided[:_MOST_DECIDED] if each.outcome]
    if decided:
        blocks += [divider(), header("Your recent decisions")]
    for request, outcome in decided:
        blocks += excerpt([line(headline(request.content.prompt))], 1000)
        blocks.append(section(story.ending(request, outcome), controls.details(request)))
    return blocks


def unavailable(reason: str, page: int, news: str | None = None) -> list[Block]:
    return [header("Waiting for you"), _status(reason, page, news)]


def _status(summary: str, page: int, news: str | None) -> Block:
    refresh = button("Refresh", f"{Action.INBOX_PAGE}:{page}", CALLBACK_ID)
    return section(f"{news}\n{summary}" if news else summary, refresh)


def _entry(request: Request) -> list[Block]:
    blocks = cards.draw(request, cards.SMALL)
    if len(blocks) >= _MOST_BLOCKS_EACH:
        votes = context(f"{len(request.votes)} have answered so far. Their votes are in Details.")
        blocks = [*cards.draw(request.but(votes=()), cards.SMALL), votes]
    return blocks
