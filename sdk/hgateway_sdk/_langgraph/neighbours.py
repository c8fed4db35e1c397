"""The tool calls that share one task, as those of a plain `ToolNode` do.

The task is replayed whole. So their questions are shown together and answered together, or an
approved tool would run again when its neighbour is answered.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .markers import NEIGHBOURS, unregistered

# LangGraph says nothing of calls that are about to start, so they get a moment to.
_START_SECONDS = 0.05
_MOST_SECONDS = 30


class Neighbours:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running = 0
        self._changed_at = 0.0
        self._shown: list[tuple[Callable[[object], None], object]] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        self._count(1)
        try:
            yield
        finally:
            self._count(-1)

    @property
    def may_yet_ask(self) -> bool:
        quiet_for = time.monotonic() - self._changed_at
        return quiet_for < (_MOST_SECONDS if self._running else _START_SECONDS)

    def show(self, show: Callable[[object], None], value: object) -> None:
        """Set what a call's pause shows. Only one is saved, so it carries the others' questions."""
        with self._lock:
            self._shown.append((show, value))
            wires = [wire for _, each in self._shown if (wire := unregistered(each))]
            for show, value in self._shown:
                own: Any = unregistered(value)
                others = [wire for wire in wires if wire != own] if own else []
                show({**value, NEIGHBOURS: others} if others and isinstance(value, dict) else value)

    def _count(self, change: int) -> None:
        with self._lock:
            self._running += change
            self._changed_at = time.monotonic()
