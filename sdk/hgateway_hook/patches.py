"""Codex's patches, as one tool call for each file that they touch, and back."""

import re
from typing import Any

from .errors import HookError

FileChange = tuple[str, dict[str, Any]]
"""A tool's name, and its arguments."""

_BEGIN, _END = "*** Begin Patch", "*** End Patch"
_HEADER = re.compile(r"\*\*\* (Add File|Update File|Delete File|Move to): (\S(?:.*\S)?)\r?")
# Codex takes some padded lines for headers and others for a file's text, so we accept none.
_LIKE_HEADER = re.compile(r"\s*\*\*\* (Add File|Update File|Delete File|Move to|Environment ID)")


def split_patch(patch: str) -> list[FileChange]:
    """List a patch's changes. A move is an edit of the old path, then a write of the new."""
    first, *lines = patch.strip().split("\n")
    if first.strip() != _BEGIN or not lines or lines.pop().strip() != _END:
        raise HookError(f"a patch must stand between `{_BEGIN}` and `{_END}`")
    sections: list[tuple[str, str, list[str]]] = []
    for number, line in enumerate(lines, 2):
        if header := _HEADER.fullmatch(line):
            sections.append((header[1], header[2], []))
        elif sections and not _LIKE_HEADER.match(line):
            sections[-1][2].append(line)
        elif line.strip():
            remedy = "write a header such as `*** Update File: PATH`, with no spaces around it"
            raise HookError(f"line {number} of the patch is unclear; {remedy}")
    if not sections:
        raise HookError("the patch names no file")
    changes: list[FileChange] = []
    for kind, path, body in sections:
        if kind == "Add File":
            content = "".join(f"{line[1:]}\n" for line in body if line)
            changes.append(("write_file", {"path": path, "content": content}))
        elif kind == "Delete File":
            changes.append(("edit_file", {"path": path, "delete": True}))
        elif kind == "Update File":
            changes.append(("edit_file", {"path": path, "patch": "\n".join(body)}))
        elif changes and changes[-1][1].get("patch") == "":
            source = changes[-1][1]
            source["patch"] = "\n".join(body)
            changes.append(("write_file", {"path": path, "moved_from": source["path"]}))
        else:
            raise HookError("`*** Move to:` must come straight after `*** Update File:`")
    return changes


def join_patch(changes: list[dict[str, Any]]) -> str:
    """Write the patch that makes these changes."""
    lines = [_BEGIN]
    for change in changes:
        path = change["path"]
        if "moved_from" in change:
            lines.insert(-1, f"*** Move to: {path}")
        elif "content" in change:
            text = str(change["content"])
            added = text.removesuffix("\n").split("\n") if text else []
            lines += [f"*** Add File: {path}", *(f"+{line}" for line in added)]
        elif "delete" in change:
            lines.append(f"*** Delete File: {path}")
        else:
            lines += [f"*** Update File: {path}", str(change["patch"])]
    return "\n".join([*lines, _END])
