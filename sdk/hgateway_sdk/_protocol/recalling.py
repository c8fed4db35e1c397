"""Parsing a value once, however often it is sent."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

from pydantic_core import to_json

T = TypeVar("T")

_MOST_VALUES, _MOST_BYTES = 256, 2000


def recalling(parse: Callable[[bytes], T]) -> Callable[[object], T]:
    """Make a parser of JSON take a value, and give the same object for equal short ones."""
    recall = lru_cache(_MOST_VALUES)(parse)

    def parsed(value: object) -> T:
        text = to_json(value)
        return recall(text) if len(text) <= _MOST_BYTES else parse(text)

    return parsed
