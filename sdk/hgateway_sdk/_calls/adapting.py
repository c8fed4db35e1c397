"""What the adapters of frameworks that keep their own saved state have in common."""

import asyncio
import logging
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass

from .._cascade import Layer
from .._errors import ContentChanged, HGatewayError
from .._masking.state import described
from .client import ToolCall
from .verdict import Verdict, unchecked

log = logging.getLogger("hgateway_sdk")


@dataclass(frozen=True)
class Options:
    features: Layer
    pause: bool
    ungated: frozenset[str]

    def check_ungated(self, name: str, kind: str) -> None:
        if name not in self.ungated:
            raise ValueError(
                f"{name!r} is {kind}, so its calls cannot be gated; remove it, or let it run "
                f"unchecked with ungated=[{name!r}]"
            )


def names(given: Collection[str]) -> frozenset[str]:
    return frozenset([given] if isinstance(given, str) else given)


async def judge(call: ToolCall, *, pause: bool, is_resumed: bool = False) -> Verdict:
    """A denial if the gateway gives no verdict, except that a run that was paused stays so."""
    try:
        return await call.verdict(0 if pause else None)
    except HGatewayError as error:
        log.warning("not_checked: %r was not run, as %s", call.tool, error)
        # An outage must not cost an approval that took days.
        stays = pause and is_resumed and not isinstance(error, ContentChanged)
        return Verdict("pending") if stays else unchecked(error)


@asynccontextmanager
async def reporting_errors(
    allowed: Collection[Verdict], but: tuple[type[Exception], ...] = ()
) -> AsyncIterator[None]:
    """`allowed` may be filled inside the block. A cancelled call is a failed one."""
    try:
        yield
    except but:
        raise
    except BaseException as error:
        for verdict in allowed:
            await asyncio.shield(verdict.areport(False, described(error)))
        raise
