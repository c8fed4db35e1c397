"""A rule's expressions, in CEL. A condition holds, does not hold, or cannot be evaluated."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar

from pydantic_core import from_json

from hgateway_sdk._shared import MASKED, MAX_KEY, MAX_RECIPIENTS, is_number

from .cel.context import NO_PROGRAMS, Context
from .cel.engine import Program, Variables
from .cel.functions import Undecided as Undecided
from .cel.mistakes import doubts
from .cel.reading import LABELS, MOST_COST, Reading, cost
from .cel.syntax import Path, Step

_MOST_KINDS_OF_REQUEST = 512

Verdict = bool | Undecided


@dataclass(init=False, unsafe_hash=True)
class Expression:
    """A compiled expression. Raises `ValueError` if the source is invalid or of the wrong type."""

    _types: ClassVar[tuple[str, ...]]
    _wanted: ClassVar[str]
    _data: ClassVar[tuple[str, ...]] = ("content", "values", "state", "now")

    source: str

    def __init__(self, source: str) -> None:
        self.source = source
        self._program = Program(source, self._data, doubts)
        if not self._program.type.startswith((*self._types, "DYN")):
            raise ValueError(f"must come out as {self._wanted}")
        self.root = self._program.root
        # In a fixed order, so that every replica names the same flaw.
        self.paths = sorted(self._program.paths, key=str)
        self._has_loop = any(each.op == "loop" for each in self.root.nodes())
        self.calls = frozenset(each.op for each in self.root.nodes())
        self.programs = NO_PROGRAMS
        """What its file adds to the programs that `shell()` knows."""

    def fields(self, *holder: str) -> frozenset[str] | None:
        """Name the fields that it reads of a map, such as `state`. `None` if it may read any."""
        named = set()
        for path in self.paths:
            for index, step in enumerate((*path, Step.ANY)):
                if index == len(holder) and isinstance(step, str):
                    named.add(step)
                elif step is Step.ANY or index == len(holder):
                    return None
                if index == len(holder) or step != holder[index]:
                    break
        return frozenset(named)

    def reads(self, *place: str) -> bool:
        """Say whether it may read any of a variable, or of a field such as `content`, `prompt`."""
        return self.fields(*place) != frozenset()

    def may_read(self, field: str) -> bool:
        """Say whether it may read a proposed value of this name, or a field that is so named."""
        return self.reads("values", field) or any(field in path for path in self.paths)

    def _value(self, facts: Mapping[str, Any]) -> Any:
        """Evaluate it on these facts. Raises `Undecided`."""
        reading = Reading(facts)
        self._require_readable(reading)
        value = self._evaluate(_variables(reading, self.paths, Context(facts)))
        if MASKED in str(value):
            raise Undecided("it comes out as text that is partly masked")
        return value

    def _require_readable(self, reading: Reading) -> None:
        if flaw := reading.flaw(self.paths):
            raise Undecided(flaw)
        if self._has_loop and cost(self.root, reading) > MOST_COST:
            raise Undecided("its loop would go through too much on each turn")

    def _evaluate(self, variables: Variables) -> Any:
        result = self._program.run(variables, self.programs)
        return result.plain_value() if result.type().name().startswith(self._types) else None


class Condition(Expression):
    """A test of a request: `Condition('state.amount > 1000').holds(facts)`."""

    _types, _wanted = ("BOOL",), "true or false; compare it with something"

    def __init__(self, source: str) -> None:
        super().__init__(source)
        self._label_paths: frozenset[Path] = frozenset(e for e in self.paths if e[0] in LABELS)
        # Most requests are of a few kinds, and meet every rule.
        self._by_labels = lru_cache(_MOST_KINDS_OF_REQUEST)(self._evaluate_labels)
        self._alone = Conditions([self])

    def by_labels(self, facts: Mapping[str, Any]) -> bool | None:
        """Return the verdict if agent, key and call settle it, whatever the other facts are."""
        return self._by_labels(Reading(facts).labels(self._label_paths))

    def holds(self, facts: Mapping[str, Any]) -> bool:
        """Say whether it holds. Raises `Undecided`."""
        verdict = self._alone.verdicts(facts).get(0, False)
        if isinstance(verdict, Undecided):
            raise verdict
        return verdict

    def _verdict(self, variables: Variables) -> Verdict:
        try:
            verdict: bool | None = self._evaluate(variables)
        except Undecided as reason:
            return reason
        return Undecided("it came out as neither true nor false") if verdict is None else verdict

    def _evaluate_labels(self, labels: bytes) -> bool | None:
        reading, verdict = Reading(from_json(labels)), None
        if not reading.flaw(self._label_paths):
            with suppress(Undecided):
                verdict = self._evaluate(Variables(reading.facts))
        return verdict


@dataclass(frozen=True)
class _Plan:
    """What one kind of request's labels leave to do, by the index of each condition."""

    holding: dict[int, Verdict]
    unsettled: tuple[int, ...]


class Conditions:
    """Conditions that are evaluated together. Those that labels rule out cost a request nothing."""

    def __init__(self, conditions: Sequence[Condition]) -> None:
        self._conditions = conditions
        self._label_paths = frozenset[Path]().union(*(each._label_paths for each in conditions))
        self._plan = lru_cache(_MOST_KINDS_OF_REQUEST)(self._plan_for)

    def verdicts(
        self, facts: Mapping[str, Any], context: Context | None = None
    ) -> dict[int, Verdict]:
        """Evaluate them, or say why one cannot be. Returns all but the false ones, by index.

        A `context` that is given is left with what their functions have read.
        """
        reading = Reading(facts)
        plan = self._plan(reading.labels(self._label_paths))
        found, readable, paths = plan.holding.copy(), [], set[Path]()
        for index in plan.unsettled:
            try:
                self._conditions[index]._require_readable(reading)
                readable.append(index)
                paths.update(self._conditions[index].paths)
            except Undecided as reason:
                found[index] = reason
        if readable:
            # What they read goes into CEL once.
            variables = _variables(reading, paths, context or Context(facts))
            for index in readable:
                if verdict := self._conditions[index]._verdict(variables):
                    found[index] = verdict
        return found

    def _plan_for(self, labels: bytes) -> _Plan:
        reading = Reading(from_json(labels))
        settled = [each._by_labels(reading.labels(each._label_paths)) for each in self._conditions]
        return _Plan(
            {index: True for index, each in enumerate(settled) if each},
            tuple(index for index, each in enumerate(settled) if each is None),
        )


def _variables(reading: Reading, paths: Collection[Path], context: Context) -> Variables:
    now = {"now": context.now} if ("now",) in paths else {}
    return Variables(reading.only(paths) | now, context)


class People(Expression):
    """An expression that names people: `People('state.requested_by').named(facts)`."""

    _types, _wanted = ("STRING", "LIST"), "an email, a Slack ID or a list of them"

    def named(self, facts: Mapping[str, Any]) -> list[str]:
        """List the people that it names. Raises `Undecided`."""
        value = self._value(facts)
        names = value if isinstance(value, list) else [value]
        if not 0 < len(names) <= MAX_RECIPIENTS or not all(map(_is_name, names)):
            raise Undecided(f"it did not come out as {self._wanted}")
        return names


class Amount(Expression):
    """An expression that gives a number: `Amount('values.amount').of(facts)`."""

    _types, _wanted = ("INT", "UINT", "DOUBLE"), "a number"

    def of(self, facts: Mapping[str, Any]) -> float:
        """Evaluate it. Raises `Undecided`."""
        if not is_number(value := self._value(facts)):
            raise Undecided("its sum is not a number")
        if value < 0:
            raise Undecided("its sum is negative")
        return float(value)


class Grouping(Expression):
    """An expression that gives a budget's key: `Grouping('values.customer').of(facts)`."""

    _types, _wanted = ("STRING", "INT", "UINT"), "text or a whole number"

    def of(self, facts: Mapping[str, Any]) -> str:
        """Evaluate it. Raises `Undecided`."""
        if (value := self._value(facts)) is None:
            raise Undecided(f"its `by` did not come out as {self._wanted}")
        return str(value)


def _is_name(name: object) -> bool:
    return isinstance(name, str) and bool(name.strip(" \t\r\n@#")) and len(name) <= MAX_KEY
