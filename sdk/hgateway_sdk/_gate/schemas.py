"""Reading a call's arguments as its tool will, where all that is known of it is a JSON Schema.

Validation libraries neither fill nor convert, and take exponential time on recursive unions, so
this walks the schema itself. Keywords that it does not know, such as `not`, are left to the tool.
"""

import json
import operator
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote

from pydantic_core import SchemaError, SchemaValidator, core_schema, from_json, to_json

from .._fields import MOST_LEVELS, same

MOST_STEPS = 1_000_000
"""The most steps to check one call. It gets one more for every two bytes, the smallest value."""
_UNKNOWN = "x-hgateway-unresolved"

Schema = Mapping[str, Any]
_Place = tuple[str | int, ...]

_KINDS = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    tuple: "array",
    dict: "object",
}
_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "integer": SchemaValidator(core_schema.int_schema()).validate_python,
    "number": SchemaValidator(core_schema.float_schema(allow_inf_nan=False)).validate_python,
    "boolean": SchemaValidator(core_schema.bool_schema()).validate_python,
    **dict.fromkeys(("array", "object", "null"), lambda text: from_json(text, allow_inf_nan=False)),
}
# Keywords that any value of the right type satisfies.
_PLAIN = {"type", "title", "description", "default", "anyOf"}
_RANGE = {
    "minimum": operator.ge,
    "maximum": operator.le,
    "exclusiveMinimum": operator.gt,
    "exclusiveMaximum": operator.lt,
}
_BOUNDS = {
    "integer": _RANGE,
    "number": _RANGE,
    "string": {"minLength": operator.ge, "maxLength": operator.le},
    "array": {"minItems": operator.ge, "maxItems": operator.le},
    "object": {"minProperties": operator.ge, "maxProperties": operator.le},
}


def conformed(args: Mapping[str, Any], schema: Schema) -> dict[str, Any]:
    """Return the arguments with the schema's defaults filled and its plain conversions made.

    Raises `ValueError` for a call that cannot be valid. The message is a clause that names the
    place and the cause, and never quotes a value.
    """
    if not isinstance(args, Mapping):
        raise ValueError("its arguments are not an object with a name for each")
    most_steps = MOST_STEPS
    with suppress(ValueError):
        most_steps += len(to_json(args)) // 2
    try:
        return dict(_Reader(schema, most_steps).read(dict(args), [schema], ()).value)
    except (AttributeError, TypeError, RecursionError):
        raise ValueError("the tool's schema is not valid JSON Schema") from None


def without_null_defaults(
    conformed: Mapping[str, Any], given: Mapping[str, Any], edited: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Return what the tool is sent: no null that only a default put there, lest it erase a field.

    `edited` is a person's version of `conformed`, to be sent instead. A null that they wrote stays.
    """
    return dict(_sent(conformed if edited is None else edited, conformed, given))


def folded(name: str) -> str:
    """Return a name as the most lenient of servers would read it."""
    return unicodedata.normalize("NFKC", name.partition("\0")[0]).strip().casefold()


def _sent(value: Any, was: Any, given: Any) -> Any:
    if isinstance(given, str) and isinstance(was, list | dict):
        given = from_json(given)
    if isinstance(value, Mapping) and isinstance(was, Mapping) and isinstance(given, Mapping):
        return {
            key: _sent(each, was.get(key), given.get(key))
            for key, each in value.items()
            if each is not None or key in given or was.get(key, True) is not None
        }
    if isinstance(value, list) and isinstance(was, list) and isinstance(given, list | tuple):
        sent = []
        for index, each in enumerate(value):
            # A person may have moved it.
            at = was.index(each) if was[index : index + 1] != [each] and each in was else index
            sent.append(_sent(each, was[at], given[at]) if at < len(given) else each)
        return sent
    return value


class _Misfit(ValueError):
    """A value does not fit one branch of a schema. Another branch may do."""

    def __init__(self, place: _Place, cause: str, *, of_kind: bool = False) -> None:
        super().__init__(f"{_named(place)} {cause}")
        self.nearness = len(place), not of_kind


class _Reading(NamedTuple):
    value: Any
    conversions: int = 0
    declared: int = 0
    """How many of the given keys the schema names."""


class _Branch:
    """One way to satisfy a schema: parts that all apply, with references and unions resolved."""

    def __init__(self, parts: list[Schema]) -> None:
        self.parts = parts
        self.properties = {key: None for part in parts for key in part.get("properties") or ()}
        self.kinds = [
            kind for kind in (*_CONVERTERS, "string") if all(_takes(p, kind) for p in parts)
        ]
        self.default = [part["default"] for part in parts if "default" in part][:1]
        self.is_plain = all(part.keys() <= _PLAIN for part in parts)

    def of_key(self, key: str, place: _Place) -> list[Any]:
        found = []
        for part in self.parts:
            patterns = part.get("patternProperties") or {}
            named = [each for pattern, each in patterns.items() if _matches(pattern, key)]
            if key in (part.get("properties") or ()):
                named.append(part["properties"][key])
            found += named or [part.get("additionalProperties", True)]
        if any(each is False for each in found):
            raise _Misfit((*place, key), "is not one that the tool takes")
        return found

    def of_item(self, index: int) -> Iterator[Any]:
        for part in self.parts:
            first, rest = part.get("prefixItems") or (), part.get("items", True)
            if isinstance(rest, list):
                first, rest = rest, part.get("additionalItems", True)
            yield first[index] if index < len(first) else rest


class _Reader:
    """One walk of a call. It reads no list or object twice against the same schemas."""

    def __init__(self, root: Schema, most_steps: int) -> None:
        self._root, self._steps, self._most_steps = root, 0, most_steps
        self._branches: dict[tuple[int, ...], list[_Branch]] = {}
        self._read: dict[tuple[int, int], tuple[Any, _Reading | _Misfit]] = {}

    def read(self, value: Any, schemas: list[Any], place: _Place) -> _Reading:
        branches = self._branches_of(schemas)
        if not isinstance(value, dict | list | tuple):
            return self._best(value, branches, place)
        if len(place) > MOST_LEVELS + 1:
            raise ValueError(f"its arguments are nested over {MOST_LEVELS} levels deep")
        if (key := (id(value), id(branches))) not in self._read:
            # Holding the value keeps its id from being used again.
            self._read[key] = value, _Misfit((), "holds itself")
            try:
                self._read[key] = value, self._best(value, branches, place)
            except _Misfit as misfit:
                self._read[key] = value, misfit
        if isinstance(reading := self._read[key][1], _Misfit):
            raise reading
        return reading

    def _best(self, value: Any, branches: list[_Branch], place: _Place) -> _Reading:
        """Pick a branch as Pydantic does: fewest conversions, then most known keys, then first."""
        if not isinstance(value, dict | list | tuple) and branches and branches[0].is_plain:
            self._step()
            if _KINDS.get(type(value)) in branches[0].kinds:
                return _Reading(value)
        readings, misfits = [], []
        for branch in branches:
            self._step()
            try:
                readings.append(self._fit(value, branch, branches, place))
            except _Misfit as misfit:
                misfits.append(misfit)
        if readings:
            return min(readings, key=lambda each: (each.conversions, -each.declared))
        if any(same([value], branch.default) for branch in branches):
            return _Reading(value)  # As in `name: str = None`.
        raise max(misfits, key=lambda each: each.nearness, default=_Misfit(place, "is not allowed"))

    def _fit(self, given: Any, branch: _Branch, rivals: list[_Branch], place: _Place) -> _Reading:
        if (kind := _KINDS.get(type(given))) is None:
            return _Reading(given)
        value = given if kind in branch.kinds else _converted(given, branch.kinds, place)
        inner: Any = ()
        declared, conversions = 0, int(value is not given)
        if isinstance(value, dict):
            _check_spelling(value, {key for each in rivals for key in each.properties})
            declared = len(value.keys() & branch.properties)
            value, inner = self._object(value, branch, place)
        elif isinstance(value, list | tuple):
            inner = [self.read(e, [*branch.of_item(i)], (*place, i)) for i, e in enumerate(value)]
            value = [each.value for each in inner]
        for part in branch.parts:
            if cause := _breach(value, part):
                raise _Misfit(place, cause)
        for each in inner:
            conversions, declared = conversions + each.conversions, declared + each.declared
        return _Reading(value, conversions, declared)

    def _object(self, given: Any, branch: _Branch, place: _Place) -> tuple[Any, list[_Reading]]:
        value, inner = dict(given), []
        # Plain values first, since a union's tag is one, and rules out a branch at once.
        for key in sorted(given, key=lambda key: isinstance(given[key], dict | list)):
            read = self._parameter if not place and key in branch.properties else self.read
            inner.append(read(given[key], branch.of_key(key, place), (*place, key)))
            value[key] = inner[-1].value
        for key in branch.properties:
            with suppress(_Misfit):
                if key not in given:
                    value |= self._default(key, branch.of_key(key, place), (*place, key))
        for part in branch.parts:
            for key in required if isinstance(required := part.get("required"), list) else ():
                if key not in value:
                    raise _Misfit((*place, key), "is missing")
        return value, inner

    def _parameter(self, value: Any, schemas: list[Any], place: _Place) -> _Reading:
        """Read a top-level argument, parsing JSON text first as Python's MCP server does."""
        kinds = [k for b in self._branches_of(schemas) for k in b.kinds if k in ("array", "object")]
        with suppress(_Misfit):
            if isinstance(value, str):
                parsed = _converted(value, kinds, place)
                return self.read(parsed, schemas, place)
        return self.read(value, schemas, place)

    def _default(self, key: str, schemas: list[Any], place: _Place) -> dict[str, Any]:
        for branch in self._branches_of(schemas):
            for default in branch.default:
                return {key: deepcopy(self.read(default, schemas, place).value)}
        return {}

    def _branches_of(self, schemas: list[Any]) -> list[_Branch]:
        if (key := tuple(map(id, schemas))) not in self._branches:
            self._branches[key] = [_Branch(parts) for parts in self._ways(schemas, ())]
        return self._branches[key]

    def _ways(self, schemas: list[Any], within: tuple[str, ...]) -> list[list[Schema]]:
        """Return each way to satisfy all of these schemas, as the parts that then apply."""
        ways: list[list[Schema]] = [[]]
        for schema in schemas:
            for choices in self._choices(schema, within):
                self._step(10 * len(ways) * len(choices))
                ways = [way + choice for way in ways for choice in choices]
        return ways

    def _choices(self, schema: Any, within: tuple[str, ...]) -> Iterator[list[list[Schema]]]:
        if not isinstance(schema, Mapping):
            yield [] if schema is False else [[]]
            return
        yield [[schema]]
        if (reference := schema.get("$ref")) and reference not in within:
            yield self._ways([self._referred(reference)], (*within, reference))
        if "allOf" in schema:
            yield self._ways(schema["allOf"], within)
        if "if" in schema:
            met = self._ways([schema["if"], schema.get("then", True)], within)
            yield met + self._ways([schema.get("else", True)], within)
        for union in filter(None, (schema.get("anyOf"), schema.get("oneOf"))):
            yield [way for each in union for way in self._ways([each], within)]

    def _referred(self, reference: str) -> Any:
        """Follow a pointer into the schema itself. Nothing is ever fetched."""
        document, *path = unquote(reference).split("/")
        found: Any = self._root if document == "#" else None
        for name in (each.replace("~1", "/").replace("~0", "~") for each in path):
            if isinstance(found, list):
                found = {str(index): each for index, each in enumerate(found)}
            found = found.get(name) if isinstance(found, Mapping) else None
        return {"$ref": reference, _UNKNOWN: True} if found is None else found

    def _step(self, count: int = 1) -> None:
        self._steps += count
        if self._steps > self._most_steps:
            raise ValueError(f"its arguments take over {MOST_STEPS:,} steps to check; send fewer")


def _takes(part: Schema, kind: str) -> bool:
    options = [part["const"]] if "const" in part else part.get("enum") or ()
    named = part.get("type") or [_KINDS.get(type(each)) for each in options]
    kinds = [named] if isinstance(named, str) else named
    return (
        not any(each in _KINDS.values() for each in kinds)
        or kind in kinds
        or (kind == "integer" and "number" in kinds)
        or (kind == "null" and part.get("nullable") is True)
    )


def _converted(value: Any, kinds: list[str], place: _Place) -> Any:
    for kind in kinds:
        with suppress(KeyError, TypeError, ValueError):
            if _KINDS[type(result := _CONVERTERS[kind](value))] == kind:
                return result
    wanted = [kind for kind in kinds if kind != "integer" or "number" not in kinds]
    raise _Misfit(place, f"must be of type {' or '.join(wanted)}", of_kind=True)


def _breach(value: Any, part: Schema) -> str | None:
    """Return what is wrong with the value itself, its members aside."""
    if _UNKNOWN in part:
        return f"cannot be checked, as the tool's schema does not hold {part['$ref'][:100]!r}"
    options = [part["const"]] if "const" in part else part.get("enum")
    if options and not any(same(value, each) for each in options):
        return f"must be one of {json.dumps(options, ensure_ascii=False, default=str)[:200]}"
    for keyword, holds in _BOUNDS.get(_KINDS[type(value)], {}).items():
        size = value if isinstance(value, int | float) else len(value)
        bound: Any = part.get(keyword)
        if type(bound) in (int, float) and not holds(size, bound):
            return f"must keep to {keyword} {bound}"
    if isinstance(value, str) and "pattern" in part and not _matches(part["pattern"], value):
        return f"must match {part['pattern'][:200]}"
    return None


def _matches(pattern: str, text: str) -> bool:
    matcher = _matcher(pattern)
    return matcher is None or matcher.isinstance_python(text)


@lru_cache(maxsize=256)
def _matcher(pattern: str) -> SchemaValidator | None:
    """Compile a pattern to run in linear time. One that cannot, as with a lookahead, is skipped."""
    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern))
    except SchemaError:
        return None


def _check_spelling(given: Mapping[str, Any], declared: set[str]) -> None:
    """Refuse `Force` beside `force`. Rules tell them apart; a server written in Go does not."""
    if given.keys() <= declared:
        return
    seen = {folded(key): key for key in declared}
    for key in given:
        if key not in declared and (other := seen.setdefault(folded(str(key)), key)) != key:
            raise ValueError(f"a server might take its argument {key!r:.52} for {other!r:.52}")


def _named(place: _Place) -> str:
    path = "".join(f"[{each}]" if isinstance(each, int) else f".{each:.50}" for each in place)
    return f"its argument {path.removeprefix('.')}" if place else "the call"
