"""Details: all of a request, the graph's state and the history, in as many pages as it takes."""

from collections.abc import Iterator
from typing import Any

from hgateway_present import graph_state, history, revision
from hgateway_present import status as story
from hgateway_present.lines import Line, in_full, line
from hgateway_present.markdown import is_shown_as_written, markdown, titled
from hgateway_present.sentences import Sentence
from hgateway_present.views import View, view_of
from hgateway_routing.requests.answering import Details
from hgateway_routing.requests.records import Request

from ..blockkit.blocks import Block, context, header, modal, plain, section
from . import cards, controls, conversation, large_values
from .controls import Action

# No block here is much over 3 kB, so a page stays well within a view's 100 blocks and 250 kB.
_PAGE = 50
_RESULT_BYTES = 3000


def render(details: Details, page: int = 0) -> Block:
    request = details.request
    view = view_of(request.content)
    names = f"{story.origin(request)} · thread {request.thread_id} · {request.id}"
    blocks = [
        *in_full(titled(markdown(request.content.prompt))),
        *in_full(revision.lines(request)),
        *in_full(view.reference()),
        *map(
            context, filter(None, [story.only_refusable(request), "\n".join(story.terms(request))])
        ),
        context(plain(names, 2000)),
        *_answers(request, view),
        *conversation.in_details(details.conversation),
        header("State"),
        *in_full(graph_state.lines(details.state)),
        header("History"),
        *history.blocks(request, details.history),
        *_as_written(view),
    ]
    starts, large = range(0, len(blocks), _PAGE), list(large_values.pages(details.large_values))
    count = len(starts) + len(large)
    page = min(page, count - 1)
    if page < len(starts):
        shown = blocks[starts[page] :][:_PAGE]
    else:
        shown = large[page - len(starts)].blocks()
    following = page + 1 if page + 1 < count else None
    if pager := controls.pager(Action.DETAILS_PAGE, request.id, page, following):
        where = f" · Large values start on page {len(starts) + 1}" if large else ""
        shown = [context(f"Page {page + 1} of {count}{where}"), *pager, *shown, *pager]
    return modal("Details", shown)


def _as_written(view: View[Any]) -> Iterator[Block]:
    for name, text in view.texts().items():
        if not is_shown_as_written(text):
            yield header(f"The {name} as written")
            yield from in_full([line(text, kind="code")])


def _answers(request: Request, view: View[Any]) -> Iterator[Block]:
    if outcome := request.outcome:
        yield header("Outcome")
        yield from story.ending(request, outcome).blocks()
        answer = [] if outcome.response is None else view.answer(outcome.response)
        yield from in_full(answer + _quoted(outcome.comment))
        yield from cards.result(request, _RESULT_BYTES)
        if delivery := story.delivery(request):
            yield (section if story.needs_attention(request) else context)(delivery)
        return
    if request.votes:
        yield header("Votes")
    for vote in request.votes:
        by = f" · {'' if vote.counts else 'proposed by '}{story.people([vote.responder])}"
        yield from Sentence("", view.verdict(vote.response), by).blocks()
        yield from in_full(view.answer(vote.response) + _quoted(vote.comment))
    if (default := request.terms.default_response) is not None:
        yield header("If time runs out")
        yield from Sentence("", view.verdict(default)).blocks()
        if not view.tap_for(default):
            yield from in_full(view.answer(default))


def _quoted(comment: str | None) -> list[Line]:
    return [line(comment, kind="quote")] if comment else []
