"""A digest: the one message that stands for many similar requests."""

from collections.abc import Mapping, Sequence

from hgateway_present import status
from hgateway_present.lines import bold, code, line
from hgateway_present.sentences import Sentence, joined, say
from hgateway_present.text import one_line
from hgateway_routing.digests.grouping import Category
from hgateway_routing.requests.records import Card, Request

from ..blockkit.blocks import (
    Block,
    MessageBody,
    actions,
    button,
    context,
    escape,
    markup,
    plain,
    section,
)
from ..blockkit.richtext import excerpt
from .contrast import contrast, in_brief
from .controls import Action
from .notes import calling, waiting_for

EVENT_TYPE = "hitl_digest"
SAMPLE = 100
"""How many of its requests are compared."""

_EXAMPLES = 3
_SHARED_BYTES = 1500
_TALLIES: dict[Category, str] = {
    "answered": "✅ {:,} answered",
    "refused": "❌ {:,} refused",
    "timed_out": "⏰ {:,} timed out",
    "withdrawn": "🚫 {:,} withdrawn",
    "troubled": "⚠️ *{:,} went wrong after the answer*",
    "granting": "🎟️ {:,} with a live grant",
}


def render(
    digest_id: str, sample: Sequence[Request], card: Card, counts: Mapping[Category, int]
) -> MessageBody:
    """Render a digest from a `sample`: its oldest open requests, or closed if none is open."""
    first, waiting = sample[0], counts["open"]
    count, key = waiting or counts["closed"], one_line(first.question.hitl_key, 100)
    is_urgent = waiting and first.terms.priority == "urgent"
    title = f"{count:,} {'urgent ' if is_urgent else ''}like request{'s' * (count != 1)}"
    title += " waiting" if waiting else ", all closed"
    blocks = excerpt([line(bold(f"📚 {title}: "), code(key))], 1000)
    blocks += _comparison(sample[:SAMPLE], count)
    if arrival := status.arrival(first, card):
        blocks.append(context(arrival))
    category, style = ("open", "primary") if waiting else ("closed", None)
    blocks.append(actions([button("Review…", f"{Action.REVIEW}:{category}", digest_id, style)]))
    if tally := tallies(counts):
        blocks.append(section(tally))
    done = set.intersection(*(each.voters for each in sample)) if count <= len(sample) else ()
    awaited = waiting_for(card.mentions, done)
    if waiting and (notes := [*filter(None, (awaited, markup(terms(first, card))))]):
        blocks.append(context("\n".join(notes)))
    due = status.deadline(first) if waiting else None
    footer = context(
        plain(f"{first.agent} · {key}", 150), *([say("The oldest: {}", due)] if due else [])
    )
    return MessageBody(f"{title}: {escape(key)}", [*blocks, footer])


def tallies(counts: Mapping[Category, int]) -> str:
    return " · ".join(
        words.format(counts[category])
        for category, words in _TALLIES.items()
        if counts.get(category)
    )


def terms(request: Request, card: Card | None = None) -> Sentence:
    required = request.terms.required
    needs = say("👥 Each needs {} people to agree", required) if required > 1 else ()
    return joined("\n", [status.only_refusable(request), needs, *status.terms(request, card)])


def reminder(count: int, mentions: Sequence[str]) -> MessageBody:
    return calling(f"🔔 Still waiting for an answer: {count:,} of these.", mentions)


def _comparison(sample: Sequence[Request], count: int) -> list[Block]:
    found, blocks = contrast(sample), []
    if found.shared:
        who = "They" if count <= len(sample) else f"The oldest {len(sample)}"
        blocks += [context(f"{who} share")] if count > 1 else []
        blocks += excerpt(found.shared, _SHARED_BYTES)
    briefs = (in_brief(*each) for each in zip(sample, found.own, strict=True) if each[1])
    if examples := list(dict.fromkeys(one_line(each, 120) for each in briefs)):
        lines = [line(each, kind="bullet") for each in examples[:_EXAMPLES]]
        heading = "What differs" + (", for example" if examples[_EXAMPLES:] else "")
        blocks += [context(heading), *excerpt(lines, 3000)]
    return blocks
