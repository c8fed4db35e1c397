"""Ways to make the Web API slow, broken or rate-limited."""

import math
import random
import time
from dataclasses import dataclass

from .directory import Directory


@dataclass(eq=False)
class Fault:
    method: str
    times: int | None
    chance: float
    channel_id: str | None
    delay: float
    error: str | None
    status: int | None
    retry_after: float | None
    drop_request: bool
    drop_reply: bool


class Faults:
    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self._faults: list[Fault] = []
        self._random = random.Random(0)

    def add(
        self,
        method: str,
        times: int | None = 1,
        chance: float = 1.0,
        channel: str | None = None,
        *,
        delay: float = 0,
        error: str | None = None,
        status: int | None = None,
        retry_after: float | None = None,
        drop_request: bool = False,
        drop_reply: bool = False,
    ) -> None:
        """Break the next `times` calls (None: all) of a method, of "response_url", or of "*".

        The call first waits for `delay`. With `drop_reply` it then takes effect, and otherwise
        only if nothing else is set. The caller gets the `error`, the HTTP `status` (429 if there
        is a `retry_after`) or, failing those, a dropped connection.

        >>> slack.faults.add("chat.postMessage", drop_reply=True)
        """
        if retry_after is not None:
            status = status or 429
        channel_id = self._directory.channel(channel).id if channel else None
        effects = (delay, error, status, retry_after, drop_request, drop_reply)
        self._faults.append(Fault(method, times, chance, channel_id, *effects))

    def clear(self) -> None:
        self._faults.clear()

    def seed(self, seed: int) -> None:
        self._random.seed(seed)

    def take(self, method: str, channel_id: str | None) -> Fault | None:
        for fault in self._faults:
            applies = fault.method in (method, "*") and fault.channel_id in (None, channel_id)
            if applies and fault.times != 0 and self._random.random() < fault.chance:
                if fault.times is not None:
                    fault.times -= 1
                return fault
        return None


class RateLimits:
    """Token buckets. Slack publishes its rates but not its bursts, so those are a guess."""

    def __init__(self) -> None:
        self.speed = 0.0
        """How many times as fast as Slack's the buckets refill. At 0 there are no limits."""
        self._buckets: dict[str, tuple[float, float]] = {}

    @property
    def enforced(self) -> bool:
        return self.speed > 0

    @enforced.setter
    def enforced(self, enforced: bool) -> None:
        self.speed = float(enforced)

    def wait(self, method: str, per_minute: int, channel_id: str | None) -> int:
        """Spend one call and return 0, or return the seconds to put in `Retry-After`."""
        if not self.enforced:
            return 0
        limits = [(method, self.speed * per_minute / 60, per_minute)]
        if method == "chat.postMessage":
            limits.append((f"{method} {channel_id}", self.speed, 5))
        now = time.monotonic()
        left = {}
        for key, per_second, burst in limits:
            tokens, since = self._buckets.get(key, (burst, now))
            left[key] = min(burst, tokens + (now - since) * per_second) - 1
            if left[key] < 0:
                return math.ceil(-left[key] / per_second)
        self._buckets.update({key: (tokens, now) for key, tokens in left.items()})
        return 0
