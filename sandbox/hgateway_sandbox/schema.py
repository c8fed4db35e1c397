"""Rules for the shape of JSON, whose error messages read like Slack's."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

Json = dict[str, Any]
Rule = Callable[[Any, str], Iterable[str]]
"""Takes a value and its JSON pointer, and yields what is wrong with it."""


def length(text: str) -> int:
    """Count in UTF-16 units, the strictest reading of Slack's "characters"."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def problem(complaint: str, at: str) -> str:
    return f"{complaint} [json-pointer:{at}]"


def holds(test: Callable[[Any], object], complaint: str) -> Rule:
    return lambda value, at: () if test(value) else (problem(complaint, at),)


def one_of(*values: str) -> Rule:
    return holds(lambda value: value in values, f"must be one of: {', '.join(values)}")


def integer(least: int = 0, most: int = 2**53) -> Rule:
    return holds(
        lambda value: type(value) is int and least <= value <= most,
        f"must be an integer from {least} to {most}",
    )


boolean = holds(lambda value: isinstance(value, bool), "must be a boolean")


def string(most: int | None = None, *, empty: bool = False) -> Rule:
    def check(value: Any, at: str) -> Iterator[str]:
        if not isinstance(value, str):
            yield problem("must provide a string", at)
        elif not value and not empty:
            yield problem("must be more than 0 characters", at)
        elif most is not None and length(value) > most:
            yield problem(f"must be less than {most + 1} characters", at)

    return check


def array(item: Rule, most: int | None = None, *, least: int = 1) -> Rule:
    def check(value: Any, at: str) -> Iterator[str]:
        if not isinstance(value, list):
            yield problem("must provide an array", at)
            return
        if len(value) < least:
            yield problem(f"must provide at least {least} items", at)
        if most is not None and len(value) > most:
            yield problem(f"no more than {most} items allowed", at)
        for index, each in enumerate(value):
            yield from item(each, f"{at}/{index}")

    return check


def record(required: Mapping[str, Rule], /, *whole: Rule, **optional: Rule) -> Rule:
    """An object with no other keys. The `whole` rules run only once every field is sound."""
    fields = {**required, **optional}

    def check(value: Any, at: str) -> list[str]:
        if not isinstance(value, dict):
            return [problem("must provide an object", at)]
        found = [
            problem(f"missing required field: {key}", at) for key in required if key not in value
        ]
        for key, each in value.items():
            if key in fields:
                found.extend(fields[key](each, f"{at}/{key}"))
            else:
                found.append(problem(f"invalid additional property: {key}", at))
        return found or [each for rule in whole for each in rule(value, at)]

    return check


def by_type(**kinds: Rule) -> Rule:
    """An object whose `type` picks the rule for the rest of it."""

    def check(value: Any, at: str) -> Iterable[str]:
        if not isinstance(value, dict):
            return [problem("must provide an object", at)]
        rest = dict(value)
        kind = rest.pop("type", None)
        if not isinstance(kind, str) or kind not in kinds:
            return [problem(f"unsupported type: {kind}", f"{at}/type")]
        return kinds[kind](rest, at)

    return check


def distinct(key: str, among: Callable[[Any], Iterable[Json]]) -> Rule:
    def check(value: Any, at: str) -> list[str]:
        counts = Counter(item[key] for item in among(value) if key in item)
        return [
            problem(f'{key} "{each}" already exists', at) for each in counts if counts[each] > 1
        ]

    return check
