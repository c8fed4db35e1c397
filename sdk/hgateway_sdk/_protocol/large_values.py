"""Which of a call's values are too large for its card and the audit, and what stands for them.

Rules judge the whole of each, and the tool gets the whole.
"""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json

from .limits import MAX_SHOWN_BYTES
from .masking.patterns import MASKED
from .masking.places import pointer

_MOST_KEPT_BYTES = 4000
_START_BYTES = 300


@dataclass(frozen=True)
class LargeValue:
    """What a card tells of a value that it has no room for. `size` is in bytes."""

    start: str
    size: int


def is_large(args: Mapping[str, Any]) -> bool:
    """Whether these arguments are more than a card and the audit take."""
    return len(to_json(args)) > MAX_SHOWN_BYTES


def argument_at(place: str) -> str:
    """Cut a JSON Pointer down to the argument that it points into."""
    return "/".join(place.split("/", 2)[:2])


def abridged(
    args: Mapping[str, Any], masked: Iterable[str]
) -> tuple[dict[str, Any], dict[str, LargeValue]]:
    """Return the arguments with a digest for each large value, and what to tell of each.

    `masked` are JSON Pointers. A digest reads as trimmed, so no condition takes it for the value.
    """
    shown, large = dict(args), dict[str, LargeValue]()
    if not is_large(args):
        return shown, large
    most = min(_MOST_KEPT_BYTES, MAX_SHOWN_BYTES // len(args))
    with_masks = set(map(argument_at, masked))
    for name, value in args.items():
        if len(data := to_json(value)) > most:
            data = value.encode() if isinstance(value, str) else data
            # Two values with masks may have one digest and yet differ, which a grant must know.
            masks = f", partly {MASKED}" if pointer([name]) in with_masks else ""
            digest = hashlib.sha256(data).hexdigest()
            shown[name] = f"[trimmed: {len(data):,} bytes{masks}, SHA-256 {digest}]"
            large[name] = LargeValue(data[:_START_BYTES].decode(errors="ignore"), len(data))
    return shown, large
