"""A rule's condition, in CEL. It holds, does not hold, or cannot be evaluated.

Plain CEL is too sure of itself to guard money: `"1500" == 1500` and `NaN > 1000` are simply
false, and `"[masked]" != "KP"` is simply true. Here none of them can be evaluated.
"""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import product
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic_core import from_json, to_json

from hgateway_sdk._protocol import MAX_KEY, MAX_RECIPIENTS, is_number, same

from .costs import MOST_COST, cost

if TYPE_CHECKING:
    from cel_expr_python import cel

_LABELS = ("agent", "key", "call")
_DATA = ("content", "values", "state")

_WITHOUT_EQUALITY = "stdlib: {exclude_functions: [{name: _==_}, {name: _!=_}]}"
_COMPUTED_LOOKUP = re.compile(r"""(?<!\bin)(?<=[\w\])])\s*\[(?!\s*(\d+|"[^"\\]*"|'[^'\\]*')\s*])""")
_QUOTED = re.compile(r"""(?="([^"]*)"|'([^']*)')""")
# What the SDK leaves in place of a secret, and of parts of an email, a number or an IBAN.
_MASKED = re.compile(r"\[masked]|\*\*\*@|\*[ ().-]{0,3}\d(\D{0,2}\d){3}|\*{9}")
_TRIMMED = re.compile(r"\[trimmed: |^\[circular]$|^<(\w+|[\d,]+ bytes)>$")
_NOT_A_NUMBER = re.compile(r"\s*[+-]?(nan|inf|infinity)\s*", re.IGNORECASE)


class Undecided(Exception):
    """The message is a clause that says why. It names fields, and never quotes their values."""


@dataclass(init=False, unsafe_hash=True)
class Expression:
    """Raises `ValueError` when made, if the source is invalid or of the wrong type."""

    _types: ClassVar[tuple[str, ...]]
    _wanted: ClassVar[str]
    _data: ClassVar[tuple[str, ...]] = _DATA

    source: str

    def __init__(self, source: str) -> None:
        self.source = source
        self.names = {*re.findall(r"\w+", source), *map("".join, _QUOTED.findall(source))}
        self.may_read_anything = bool(_COMPUTED_LOOKUP.search(source))
        try:
            self._program = _environment(self._data, "null" in self.names).compile(source)
        except RuntimeError as error:
            raise ValueError(_compile_problem(str(error), self._data)) from None
        if not self._program.return_type().name().startswith((*self._types, "DYN")):
            raise ValueError(f"must come out as {self._wanted}")

    def reads(self, variable: str) -> bool:
        return variable in self.names

    def may_read(self, field: str) -> bool:
        return self.may_read_anything or field in self.names

    def _value(self, facts: Mapping[str, Any]) -> Any:
        """Raises `Undecided`."""
        data = {name: self._needed(facts[name]) for name in self._data if self.reads(name)}
        for name, value in data.items():
            for flaw in _flaws(value, name, self.may_read):
                raise Undecided(flaw)
        if cost(self.source, data) > MOST_COST:
            raise Undecided("its loop would go through too much on each turn")
        return self._evaluate(self._labels(facts) | data)

    def _labels(self, facts: Mapping[str, Any]) -> dict[str, Any]:
        return {name: facts[name] for name in _LABELS if self.reads(name)}

    def _evaluate(self, variables: Mapping[str, Any]) -> Any:
        try:
            result = self._program.eval(data=variables)
        except RuntimeError as error:
            raise Undecided(_runtime_problem(str(error), self.names)) from None
        if result.type().name() == "ERROR":
            raise Undecided(_runtime_problem(result.value(), self.names))
        return result.plain_value() if result.type().name().startswith(self._types) else None

    def _needed(self, value: Any) -> Any:
        """CEL copies all that it is given, and most of a state is a conversation."""
        if not isinstance(value, dict):
            return value
        return {field: each if self.may_read(field) else None for field, each in value.items()}


class Condition(Expression):
    """Condition('key == "refund" && state.amount > 1000').holds(facts)"""

    _types, _wanted = ("BOOL",), "true or false; compare it with something"

    def by_labels(self, facts: Mapping[str, Any]) -> bool | None:
        """The verdict, if agent, key and call settle it, whatever shape the state is in."""
        return _by_labels(self, to_json(self._labels(facts)))

    def holds(self, facts: Mapping[str, Any]) -> bool:
        """Raises `Undecided`."""
        verdict = self.by_labels(facts)
        if verdict is None and (verdict := self._value(facts)) is None:
            raise Undecided("it came out as neither true nor false")
        return verdict


@lru_cache(maxsize=8192)
def _by_labels(condition: Condition, labels: bytes) -> bool | None:
    """Most requests are of a few kinds, and meet every rule."""
    verdict: bool | None = None
    with suppress(Undecided):
        verdict = condition._evaluate(from_json(labels))
    return verdict


class People(Expression):
    """People('state.requested_by').named(facts)"""

    _types, _wanted = ("STRING", "LIST"), "an email, a Slack ID or a list of them"

    def named(self, facts: Mapping[str, Any]) -> list[str]:
        """Raises `Undecided`."""
        value = self._value(facts)
        names = value if isinstance(value, list) else [value]
        if not 0 < len(names) <= MAX_RECIPIENTS or not all(map(_is_name, names)):
            raise Undecided(f"it did not come out as {self._wanted}")
        return names


class Amount(Expression):
    """Amount('values.amount').of(facts)"""

    _types, _wanted = ("INT", "UINT", "DOUBLE"), "a number"

    def of(self, facts: Mapping[str, Any]) -> float:
        """Raises `Undecided`."""
        if not is_number(value := self._value(facts)):
            raise Undecided("its sum is not a number")
        if value < 0:
            raise Undecided("its sum is negative")
        return float(value)


class Grouping(Expression):
    """Grouping('values.customer').of(facts)"""

    _types, _wanted = ("STRING", "INT", "UINT"), "text or a whole number"

    def of(self, facts: Mapping[str, Any]) -> str:
        """Raises `Undecided`."""
        if (value := self._value(facts)) is None:
            raise Undecided(f"its `by` did not come out as {self._wanted}")
        return str(value)


def _is_name(name: object) -> bool:
    return isinstance(name, str) and bool(name.strip(" \t\r\n@#")) and len(name) <= MAX_KEY


def is_masked(value: object) -> bool:
    """Whether any part of it is. Two such values can be alike, and stand for different ones."""
    return bool(_MASKED.search(to_json(value).decode()))


def is_intact(value: object) -> bool:
    """Whether a condition that reads this plain value can be evaluated."""
    return _flaw(value, may_be_masked=True) is None


def _flaws(value: Any, path: str, is_read: Callable[[str], bool]) -> Iterator[str]:
    """What is not as the agent had it, among the fields that are read."""
    if isinstance(value, dict):
        # The SDK notes under "..." that it left keys out. The engine ends text at a NUL.
        if any(field == "..." or "\0" in str(field) for field in value):
            yield f"{path} is trimmed"
        for field in filter(is_read, value):
            yield from _flaws(value[field], f"{path}.{field!s:.60}", is_read)
    elif isinstance(value, list):
        for index, each in enumerate(value):
            yield from _flaws(each, f"{path}[{index}]", is_read)
    elif flaw := _flaw(value, may_be_masked=not path.startswith("content")):
        yield f"{path} {flaw}"


def _flaw(value: object, may_be_masked: bool) -> str | None:
    match value:
        case float() if not math.isfinite(value):
            return "is not a finite number"
        case str() if _NOT_A_NUMBER.fullmatch(value):
            return "is not a finite number"
        case str() if "\0" in value:
            return "holds a NUL character"
        case str() if may_be_masked and _MASKED.search(value):
            return "is masked (see HGATEWAY_MASKING_ALLOW_KEYS)"
        case str() if may_be_masked and _TRIMMED.search(value):
            return "is trimmed"
        case _:
            return None


def _equal(one: object, other: object) -> bool:
    """Two addresses may be alike only because the same part of each is masked."""
    is_nested = isinstance(one, dict | list) and other is not None
    if is_nested and any(_flaws([one, other], "state", lambda _: True)):
        raise Undecided("it compares values that are partly masked or trimmed")
    return same(one, other)


@cache
def _environment(data: tuple[str, ...], expects_null: bool) -> "cel.Env":
    """Standard CEL, except that `==` and `!=` fail on unlike types, as `<` does."""
    # Imported late, so that a gateway with no rules does not carry the engine.
    from cel_expr_python import cel

    kind = cel.Type
    numbers = [kind.INT, kind.UINT, kind.DOUBLE]
    others = [kind.STRING, kind.BOOL, kind.LIST, kind.MAP, kind.TIMESTAMP, kind.DURATION]
    pairs = [*product(numbers, numbers), *((each, each) for each in others)]
    if expects_null:
        pairs += [(kind.NULL, each) for each in (*numbers, *others, kind.NULL)]
        pairs += [(each, kind.NULL) for each in (*numbers, *others)]
    equality = [
        cel.FunctionDecl(
            name,
            [
                cel.Overload(f"{name}{index}", kind.BOOL, pair, impl=compare)
                for index, pair in enumerate(pairs)
            ],
        )
        for name, compare in (("_==_", _equal), ("_!=_", lambda *pair: not _equal(*pair)))
    ]
    types = dict.fromkeys(_LABELS, kind.STRING) | dict.fromkeys(("call", *data), kind.DYN)
    config = cel.NewEnvConfigFromYaml(_WITHOUT_EQUALITY)
    return cel.NewEnv(config=config, variables=types, functions=equality)


def _compile_problem(error: str, data: tuple[str, ...]) -> str:
    found = re.search(r"<input>:\d+:(\d+): (.*)", error)
    column, problem = found.groups() if found else ("1", error)
    problem = problem.removesuffix(" (in container '')").partition(" expecting ")[0]
    if "undeclared reference" in problem or "type(type)" in problem:
        problem += f"; the variables are {', '.join(_LABELS + data)} (the type is content.type)"
    elif "type(" in problem:
        problem += "; leave the test out, since a value of the wrong type already fails safe"
    elif "(double, int)" in problem or "(int, double)" in problem:
        problem += "; write 1000.0 beside a double, and 1000 beside an int"
    elif "Syntax error" in problem:
        problem += "; CEL writes && for and, || for or, == for =, and 1000 for 1,000"
    return f"is not valid CEL at column {column}: {problem}"


def _runtime_problem(error: str, names: set[str]) -> str:
    if missing := re.search(r"Key not found in map : (.{1,60})", error):
        # A computed key is a value from the state.
        is_named = missing[1].strip('"') in names
        return f"there is no field {missing[1]}" if is_named else "a lookup found nothing"
    if mismatch := re.search(r"No matching overloads found : (.+)\((.*)\)", error):
        types = mismatch[2].replace("int64", "int").replace("null_type", "null")
        return f"{mismatch[1].strip('_@')} does not take ({types})"
    if "Integer value" in error:
        return "a whole number is too large for 64 bits"
    # The engine's other messages go on to quote the value.
    return re.split(r"""[:'"\[\n]""", re.sub(r"^[A-Z_]+: ", "", error))[0].strip().lower()
