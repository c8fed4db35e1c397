"""Requests in a list: one line each, with the values that tell it from the others."""

from collections import defaultdict
from collections.abc import Sequence
from os.path import commonprefix

from hgateway_routing.requests.records import Request

from .text import clip, length, one_line
from .views import view_of

SEPARATOR = " · "
_MOST_COMPARED = 4000
_LEAD = 12


def of(requests: Sequence[Request], most: int = 150) -> list[str]:
    """Sum up each request's values. Those with equal prompts and values also name their threads."""
    texts, alike = [_values(each) for each in requests], defaultdict(list)
    for index, (request, text) in enumerate(zip(requests, texts, strict=True)):
        alike[request.content.prompt, text].append(index)
    for index in (each for indexes in alike.values() if indexes[1:] for each in indexes):
        thread = f"thread {one_line(requests[index].thread_id, 60)}"
        texts[index] = SEPARATOR.join(filter(None, (texts[index], thread)))
    return told_apart(texts, most)


def told_apart(texts: Sequence[str], most: int) -> list[str]:
    """Cut texts to `most`. Where that leaves different ones equal, skip to where they differ."""
    shown, alike = [clip(each, most) for each in texts], defaultdict(set)
    for text, cut in zip(texts, shown, strict=True):
        alike[cut].add(text)
    for index, text in enumerate(texts):
        if others := alike[shown[index]] - {text}:
            shared = max(len(commonprefix([text, other])) for other in others)  # noqa: RUF071
            start = clip(text, most // 3)
            shown[index] = start + clip(text[max(shared - _LEAD, 0) :], most - length(start))
    return shown


def _values(request: Request) -> str:
    view, response = view_of(request.content), request.outcome and request.outcome.response
    lines = (view.answer(response) if response else []) or view.body()
    text = SEPARATOR.join(each.text[:_MOST_COMPARED] for each in lines if each.spans)
    return one_line(text, 2 * _MOST_COMPARED)
