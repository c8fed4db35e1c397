"""The reasons for closing a request or dropping an answer that code acts on."""

from enum import StrEnum
from typing import Any


class Reason(StrEnum):
    MOVED_ON = "moved_on"
    THREAD_GONE = "thread_gone"
    BATCH_INCOMPLETE = "batch_incomplete"
    REFUSED = "refused"
    NOT_RESUMED = "not_resumed"
    STATE_UPDATED = "state_updated"
    LEFT_WAITING = "left_waiting"
    NOT_COLLECTED = "not_collected"

    @property
    def sentence(self) -> str:
        return _SENTENCES[self]

    @property
    def fields(self) -> dict[str, Any]:
        """Return the reason's fields for the wire."""
        return {"reason": self.sentence, "reason_code": self.value}


_SENTENCES = {
    Reason.MOVED_ON: "the thread has moved on",
    Reason.THREAD_GONE: "thread not found or not permitted",
    Reason.BATCH_INCOMPLETE: "another action of the same batch was withdrawn",
    Reason.REFUSED: "a person refused it",
    Reason.NOT_RESUMED: (
        "resuming would repeat approved work that had failed, so the thread stays paused"
    ),
    Reason.STATE_UPDATED: "the thread's state was updated, which dropped this question",
    Reason.LEFT_WAITING: "the thread's state was updated, and it now waits for someone to run it",
    Reason.NOT_COLLECTED: "the agent did not come back for it in time",
}
