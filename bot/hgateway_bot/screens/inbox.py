"""What waits for one person, and what they decided lately: the Home tab, and `/hgateway`."""

from itertools import pairwise

from hgateway_routing.actions.inbox import Inbox
from hgateway_routing.request.records import Request

from ..blockkit.blocks import Block, button, context, divider, header, modal, section
from ..blockkit.markdown import headline
from ..blockkit.richtext import excerpt, line
from . import cards, controls, story
from .controls import Action

CALLBACK_ID = "inbox"
PAGE = 10

_MOST_DECIDED = 5
MOST_BLOCKS = 100
_ENTRY = "entry:"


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


def entries(blocks: list[Block]) -> dict[str, Block]:
    """The requests in an inbox that is on someone's screen, each with its prompt."""
    return {
        start["block_id"].removeprefix(_ENTRY): prompt
        for start, prompt in pairwise(blocks)
        if start.get("block_id", "").startswith(_ENTRY)
    }


def listing(inbox: Inbox, page: int) -> list[Block]:
    """The last page of `inbox.waiting`.

    Just after an answer, `inbox.kept` stay in their places, open or not. Were the next request to
    move up, the second half of a double click would answer it.
    """
    start, due = page * PAGE, inbox.waiting[page * PAGE :]
    kept = {each.id for each in inbox.kept}
    shown = [*inbox.kept, *(each for each in due if each.id not in kept)][:PAGE]
    ids = {each.id for each in shown}
    is_behind = any(each.id not in ids for each in due)
    count = sum(each.outcome is None for each in shown)
    if not inbox.waiting:
        summary = "Nothing is waiting for you."
    elif page or inbox.has_more or is_behind:
        summary = f"Showing {start + 1} to {start + len(shown)}, most urgent first."
    else:
        summary = f"{count} waiting, most urgent first."
    if inbox.unreadable:
        summary += f" {inbox.unreadable} more cannot be listed until the gateway is upgraded."
    # The requests that have moved up onto this page come next, or Next would skip them.
    following = page if is_behind else page + 1 if inbox.has_more else None
    pager = controls.pager(Action.INBOX_PAGE, CALLBACK_ID, page, following)
    blocks = [header("Waiting for you"), _status(summary, page)]
    blocks += _entries(shown, MOST_BLOCKS - len(blocks) - len(pager))
    blocks += pager
    decided = [each for each in inbox.decided if each.id not in ids][:_MOST_DECIDED]
    return blocks + _decisions(decided, MOST_BLOCKS - len(blocks))


def unavailable(reason: str, page: int) -> list[Block]:
    return [header("Waiting for you"), _status(reason, page)]


def _status(summary: str, page: int) -> Block:
    refresh = button("Refresh", f"{Action.INBOX_PAGE}:{page}", CALLBACK_ID)
    return section(summary, refresh)


def _entries(requests: list[Request], most_blocks: int) -> list[Block]:
    """Where there is no room for every vote, the last requests give up theirs first."""
    drawn = [_entry(each) for each in requests]
    for index, request in reversed(list(enumerate(requests))):
        if request.votes and sum(map(len, drawn)) > most_blocks:
            note = f"{len(request.votes)} have answered so far. Their votes are in Details."
            drawn[index] = _entry(request.but(votes=()), None if request.outcome else note)
    return [block for entry in drawn for block in entry]


def _entry(request: Request, note: str | None = None) -> list[Block]:
    if request.outcome:
        blocks = cards.draw_in_place(request, request.outcome, cards.SMALL)
    else:
        blocks = cards.draw(request, cards.SMALL)
    # Here a divider starts another request, so the votes go without theirs.
    blocks = [each for each in blocks if each != divider()]
    return [divider(_ENTRY + request.id), *blocks, *([context(note)] if note else [])]


def _decisions(requests: list[Request], most_blocks: int) -> list[Block]:
    blocks = [divider(), header("Your recent decisions")]
    for request, outcome in ((each, each.outcome) for each in requests if each.outcome):
        entry = excerpt([line(headline(request.content.prompt))], 1000)
        entry += story.ending(request, outcome).blocks(controls.details(request))
        if story.needs_attention(request) and (delivery := story.delivery(request)):
            entry.append(context(delivery))
        if len(blocks) + len(entry) > most_blocks:
            break
        blocks += entry
    return blocks if blocks[2:] else []
