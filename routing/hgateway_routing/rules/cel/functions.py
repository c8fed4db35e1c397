"""The functions that take the place of CEL's own, where those are too sure of themselves.

In plain CEL, `"1500" == 1500`, `"666" in [666]` and `NaN > 1000` are simply false. Here they
cannot be evaluated.
"""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from hgateway_sdk._shared import MASKED

_KINDS = {int: "number", float: "number", str: "string", dict: "map", type(None): "null"}


class Undecided(Exception):
    """An expression cannot be evaluated. The message says why, and never quotes a value."""


def kind_of(value: object) -> str:
    """Name a value's type as a rule's author would. Integers and doubles compare freely."""
    return _KINDS.get(type(value)) or type(value).__name__


def equal(one: Any, other: Any, *, expects_null: bool) -> bool:
    """Compare two values at every depth. Raises `Undecided` if only unlike types set them apart."""
    if type(one) is type(other) is str and MASKED not in one and MASKED not in other:
        return one == other
    if (kind := kind_of(one)) != kind_of(other):
        if expects_null and (one is None or other is None):
            return False
        raise Undecided(f"it compares a {kind} with a {kind_of(other)}")
    if kind == "map":
        if one.keys() != other.keys():
            if {*map(kind_of, one)} != {*map(kind_of, other)} and len(one) == len(other):
                raise Undecided("it compares maps whose keys are of unlike types")
            return False
        return not _any_is(False, ((one[key], other[key]) for key in one), expects_null)
    if kind == "list":
        pairs = zip(one, other, strict=False)
        return len(one) == len(other) and not _any_is(False, pairs, expects_null)
    if kind == "string" and (_may_hide(one, other) or _may_hide(other, one)):
        raise Undecided("it compares text that may differ only where it is masked")
    return bool(one == other)


def is_in(item: Any, holder: Iterable[Any], *, expects_null: bool) -> bool:
    """Say whether `==` holds for any item of a list, or any key of a map."""
    return _any_is(True, ((item, each) for each in holder), expects_null)


class Members:
    """A list or map that is searched many times. If its items are alike and flat, it is a set."""

    def __init__(self, holder: Any) -> None:
        if not isinstance(holder, list | dict):
            raise Undecided(f"it has `in` on a {kind_of(holder)}, and not a list or a map")
        self._holder, self._kinds = holder, {*map(kind_of, holder)}
        self._set = frozenset(holder) if all(map(_is_plain, holder)) else None

    def has(self, item: Any, *, expects_null: bool) -> bool:
        if self._set is None or not _is_plain(item):
            return is_in(item, self._holder, expects_null=expects_null)
        unlike = self._kinds - {kind_of(item), "null" if expects_null else ""}
        if (is_found := item in self._set) or not unlike:
            return is_found
        raise Undecided(f"it compares a {kind_of(item)} with a {min(unlike)}")


def finite(number: float) -> float:
    if not math.isfinite(number):
        raise Undecided("it works out a value that is not a finite number")
    return number


def matches(text: str, source: str) -> bool:
    return pattern(source).search(text.encode()) is not None


@lru_cache(maxsize=4096)
def pattern(source: str) -> Any:
    """Compile a pattern, which the engine would do again for each text. Raises `Undecided`."""
    import re2

    options = re2.Options()
    options.log_errors, options.never_capture = False, True
    try:
        return re2.compile(source.encode(), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace").partition(":")[0]
        raise Undecided(f"its pattern is invalid ({cause})") from None


def _any_is(wanted: bool, pairs: Iterable[tuple[Any, Any]], expects_null: bool) -> bool:
    """Say whether any pair's equality is `wanted`. As with `||`, one such outweighs any doubt."""
    doubt = None
    for pair in pairs:
        try:
            if equal(*pair, expects_null=expects_null) is wanted:
                return True
        except Undecided as reason:
            doubt = doubt or reason
    if doubt:
        raise doubt
    return False


def _is_plain(value: object) -> bool:
    """Say whether a set can hold it: not a mask, nor a boolean, since sets take `True` for 1."""
    return MASKED not in value if isinstance(value, str) else kind_of(value) in ("number", "null")


def _may_hide(masked: str, other: str) -> bool:
    return MASKED in masked and other.startswith(masked.partition(MASKED)[0])
