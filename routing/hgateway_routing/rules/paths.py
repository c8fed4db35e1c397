"""Decides whether paths lie inside a folder, from their text alone. Links are not followed."""

import posixpath
import re
from collections.abc import Sequence

from hgateway_sdk._shared import MASKED

# What a shell or a tool may turn into another path than the one that is written.
_UNCLEAR = {
    "is empty": r"\A\Z",
    "has a control character": r"[\x00-\x1f\x7f]",
    "begins or ends with a space": r"\A\s|\s\Z",
    "begins at a home folder": r"\A~",
    "is a Windows path or a URL": r"\\|\A[A-Za-z][\w+.-]*+:",
    "has a variable or a command in it": r"[$`]|\A%\w+%",
    "has an encoded dot or slash": r"(?i)%(?:25)*+(?:2e|2f|5c)",
    "is masked": re.escape(MASKED),
    # `.*` matches `..`, `**` may match no folder at all, and `{a,/etc}` is two paths.
    "has a wildcard that could leave the folder": (
        r"(?:\A|/)(?:\.\.?[*?\[]|\[\.\])|[*?@+!]\(|\{[^{}]*?(?:,|\.\.)|\}[^{}]*?,"
        r"|\A[^*]*+\*.*?/\.\.(?:/|\Z)"
    ),
}
_PATTERNS = {why: re.compile(pattern) for why, pattern in _UNCLEAR.items()}


def inside(paths: str | Sequence[str], folder: str, cwd: str = "") -> bool:
    """Whether a path, or each of a list, is the folder or lies below it.

    A relative path or folder starts at `cwd`. Raises `ValueError` if the answer is not certain.

    >>> inside("out/../escaped.txt", "out", cwd="/work")
    False
    """
    root = _parts(folder, cwd, "the folder")
    # All are read first, so that the answer does not depend on their order.
    found = [
        _parts(each, cwd, "a path")[: len(root)] == root
        for each in ([paths] if isinstance(paths, str) else paths)
    ]
    return all(found)


def _parts(path: object, cwd: str, what: str) -> list[str]:
    """Split a path into the names that lead to it from the root."""
    if not isinstance(path, str):
        raise ValueError(f"{what} is not text")
    for why, pattern in _PATTERNS.items():
        if pattern.search(path):
            raise ValueError(f"{what} {why}")
    if not path.startswith("/"):
        if not cwd.startswith("/"):
            raise ValueError(f"{what} is relative, and the call has no absolute cwd")
        path = "/".join(["", *_parts(cwd, "", "the cwd"), path])
    return [name for name in posixpath.normpath(path).split("/") if name]
