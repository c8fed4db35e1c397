"""The LangGraph that the SDK needs. Installing the SDK beside an older one enforces nothing."""

import re

from .._errors import GatewayBootstrapError

# Before this, ToolNode does not name the running call, and parallel tools get each other's answers.
_OLDEST = (1, 3, 5)


def require_langgraph() -> None:
    from langgraph.version import __version__ as found

    if found and tuple(map(int, re.findall(r"\d+", found)[:3])) < _OLDEST:
        raise GatewayBootstrapError(
            f"langgraph {found} could give one tool call another's approval; "
            f"install {'.'.join(map(str, _OLDEST))} or later"
        )
