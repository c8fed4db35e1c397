"""Where paths really lead on the agent's machine, which the gateway cannot see."""

import glob
import os
import re

from .errors import HookError

_CONTROL = re.compile("[\x00-\x1f\x7f]")


def real_path(path: str, cwd: str, *, follow: bool = True) -> str:
    """Make a path absolute and resolve its links. Without `follow`, its last part stays a link."""
    whole = os.path.join(cwd, path)
    if _CONTROL.search(whole) or path != path.strip() or not os.path.isabs(whole):
        raise HookError(f"the path {path!r} is unclear; give a plain, absolute one")
    # Some hosts drop `link/..` from the text, and others let the system follow it.
    if os.path.realpath(whole) != os.path.realpath(os.path.normpath(whole)):
        raise HookError(f"the path {path!r} has `..` after a link; give it without")
    if follow:
        return os.path.realpath(whole)
    folder, name = os.path.split(os.path.normpath(whole))
    return os.path.join(os.path.realpath(folder), name)


def links_among(paths: list[str]) -> dict[str, list[str]]:
    """Give the real paths of each path or wildcard that leads elsewhere than it reads."""
    links = {}
    for path in paths:
        # A wildcard that was quoted stands for itself.
        matches = {path, *glob.glob(path, include_hidden=True)}
        pairs = ((os.path.realpath(each), os.path.normpath(each)) for each in matches)
        if elsewhere := {real for real, apparent in pairs if real != apparent}:
            links[path] = sorted(elsewhere)
    return links
