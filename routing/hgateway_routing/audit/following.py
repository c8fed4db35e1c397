"""Handing every event to something outside, in order and at least once, from a stored cursor."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from itertools import islice

import structlog

from ..errors import AuditIncomplete
from ..threads import TimeSlice
from .events import Event
from .log import AuditLog, SeqRange

log = structlog.get_logger()

MOST_AT_ONCE = 500


@dataclass
class Follower:
    """Follows the audit under a name. Replicas that use the same name share one cursor.

    It starts at the oldest event that is kept. `send` should take well under `lease_seconds`, or
    another replica may send the same events meanwhile.
    """

    audit: AuditLog
    name: str
    send: Callable[[list[Event]], Awaitable[object]]
    lease_seconds: float = 60

    async def step(self) -> bool:
        """Send the next events, and say whether there may be more already.

        The cursor moves only when `send` returns. What `send` raises is passed on, as are
        `RedisError` and, while the archive cannot be read, `AuditIncomplete`.
        """
        stream, field = self.audit.stream, f"cursor:{self.name}"
        if int(await stream.field(field) or 0) >= (last := (await stream.position()).last):
            return False
        async with stream.lease(field, self.lease_seconds) as is_held:
            cursor = await stream.field(field)
            if not is_held or (first := int(cursor or 0) + 1) > last:
                return False
            page, pace = await anext(self.audit.pages(SeqRange(first, last))), TimeSlice()
            if page.is_unread:
                raise AuditIncomplete(*page.problems)
            events = iter(page.events)
            while batch := list(islice(events, MOST_AT_ONCE)):
                await self.send(batch)
                if not await stream.swap(field, cursor, cursor := str(batch[-1]["seq"])):
                    return True
                await pace()
            for problem in page.problems:
                log.error("audit_gap", follower=self.name, problem=problem)
            await stream.swap(field, cursor, str(page.last))
            return page.last < last
