"""A request's card. It is drawn from the record alone, so any replica draws the same one."""

from dataclasses import dataclass

from hgateway_routing.request.records import Card, Outcome, Request, Vote
from hgateway_sdk._protocol import same

from ..blockkit.blocks import Block, Message, context, divider, plain, section, size
from ..blockkit.markdown import headline, prompt_excerpt
from ..blockkit.richtext import excerpt, line
from ..blockkit.text import escape
from ..views import view_of
from . import controls, revision, story

# Slack does not say how large a message may be. Refusals have been reported from 11,000 characters.
MOST_BYTES = 10_000


@dataclass(frozen=True)
class Sizes:
    """How much each part of a card may show, in the measure of `richtext`."""

    prompt: int
    body: int
    remark: int
    proposals: int


FULL = Sizes(prompt=2400, body=2400, remark=700, proposals=3)
SMALL = Sizes(prompt=900, body=900, remark=300, proposals=2)
BRIEF = Sizes(prompt=500, body=0, remark=0, proposals=0)


def render(request: Request, card: Card, *, brief: bool = False) -> Message:
    """`brief` gives a short card that can still be answered, for when Slack refuses the other."""
    for sizes in (BRIEF,) if brief else (FULL, SMALL, BRIEF):
        blocks = draw(request, sizes, card)
        if size(blocks) <= MOST_BYTES:
            break
    text = escape(headline(request.content.prompt), 150)
    if request.outcome:
        text += f"\n{story.ending(request, request.outcome)}"
    return Message(text, blocks)


def draw(request: Request, sizes: Sizes, card: Card | None = None) -> list[Block]:
    # The prompt is rich_text in every state: Slack refuses an update that drops the last of it.
    blocks = prompt_excerpt(request.content.prompt, sizes.prompt)
    blocks += excerpt(revision.lines(request), sizes.body)
    if request.outcome:
        return blocks + _closed(request, request.outcome, sizes)
    return blocks + _open(request, sizes, card)


def _open(request: Request, sizes: Sizes, card: Card | None) -> list[Block]:
    body = view_of(request.content).body()
    blocks = excerpt(body, sizes.body)
    if request.may_use_other_content:
        blocks.append(section(story.OTHER_CONTENT))
    if card and (arrival := story.arrival(request, card)):
        blocks += [context(arrival), *_remark(card.note, sizes)]
    # One tap must not approve what the card had no room to show at all.
    blocks.append(
        controls.answering(request, with_taps=bool(sizes.body or not (body or request.revision)))
    )
    # Below the buttons, which stay next to the values that they approve.
    blocks += _votes(request, sizes)
    notes = [
        story.progress(request),
        story.restriction(request),
        story.rules(request),
        *story.whereabouts(request, card),
    ]
    if any(notes):
        blocks.append(context("\n".join(filter(None, notes))))
    return [*blocks, _footer(request, story.deadline(request))]


def _closed(request: Request, outcome: Outcome, sizes: Sizes) -> list[Block]:
    view = view_of(request.content)
    body = view.body() if outcome.response is None else view.answer(outcome.response)
    blocks = [
        *excerpt(body, sizes.body),
        section(story.ending(request, outcome), controls.details(request)),
        *_remark(outcome.comment, sizes),
    ]
    delivery = story.delivery(request)
    if delivery and story.needs_attention(request):
        return [*blocks, section(delivery), _footer(request, None)]
    return [*blocks, _footer(request, delivery)]


def _votes(request: Request, sizes: Sizes) -> list[Block]:
    view, groups = view_of(request.content), _agreeing(request.votes)
    blocks = [divider()] if groups else []
    for index, votes in enumerate(groups[:5]):
        response = votes[0].response
        tally = story.tally(request, votes)
        if view.tap_for(response) or index >= sizes.proposals:
            blocks.append(section(tally))
        else:
            blocks.append(section(tally, controls.agree(request, response)))
            blocks += excerpt(view.answer(response), sizes.body // 2)
        blocks += _remark("\n".join(vote.comment for vote in votes if vote.comment), sizes)
    if groups[5:]:
        blocks.append(context(f"… and {len(groups) - 5} more proposals, in Details"))
    return blocks


def _agreeing(votes: tuple[Vote, ...]) -> list[list[Vote]]:
    """The votes that agree with each other, the largest group first."""
    groups: list[list[Vote]] = []
    for vote in votes:
        if group := next((each for each in groups if same(each[0].response, vote.response)), None):
            group.append(vote)
        else:
            groups.append([vote])
    return sorted(groups, key=len, reverse=True)


def _remark(text: str | None, sizes: Sizes) -> list[Block]:
    return excerpt([line(text, kind="quote")], sizes.remark) if text else []


def _footer(request: Request, status: str | None) -> Block:
    origin = plain(story.origin(request), 150)
    return context(origin, status) if status else context(origin)
