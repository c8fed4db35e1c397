"""What can go wrong in routing. Each message is written for whoever has to act on it."""

from collections.abc import Mapping


class RoutingError(Exception):
    pass


class UnknownRequest(RoutingError):
    def __init__(self, request_id: str) -> None:
        super().__init__(
            f"There is no request {request_id[:80]}. Finished ones are kept for a limited time."
        )


class UnreadableRecord(RoutingError):
    def __init__(self, request_id: str) -> None:
        super().__init__(
            f"Request {request_id} was stored by a newer hgateway, or is damaged. "
            "Upgrade this replica."
        )


class TooManyOpenRequests(RoutingError):
    def __init__(self, agent: str, most: int | None) -> None:
        super().__init__(
            f"Agent {agent} has reached its limit of {most} open requests. "
            "Answer or withdraw some, or raise the limit."
        )


class Unroutable(RoutingError):
    """A question that is well formed but cannot be asked. `problems` are by field."""

    def __init__(self, problems: Mapping[str, str]) -> None:
        super().__init__("; ".join(f"{field}: {problem}" for field, problem in problems.items()))
        self.problems = dict(problems)


class LookupFailed(RoutingError):
    """The directory could not say. That is never taken for a no, or for a yes."""


class Denied(RoutingError):
    """Someone may not do what they tried, or not now. The message is shown to them."""


class EditRefused(Denied):
    """The rules do not allow an answer's edits. `problems` are by place in the response."""

    def __init__(self, problems: Mapping[str, str]) -> None:
        super().__init__(" ".join(dict.fromkeys(problems.values())))
        self.problems = dict(problems)


class QuestionChanged(RoutingError):
    def __init__(self, request_id: str) -> None:
        super().__init__(
            f"This question is request {request_id}, which was asked about other content or "
            "values. To ask anew, send another thread_id, occurrence or revision."
        )


class AgentUnreachable(RoutingError):
    """An agent's server or webhook failed. The message is a clause that a card can show."""

    def __init__(self, clause: str, status: int | None = None) -> None:
        super().__init__(clause)
        self.status = status


class ThreadGone(RoutingError):
    """A LangGraph server answers alike for a deleted thread and one that we may not see."""


class ThreadBusy(RoutingError):
    """Another run has the thread."""
