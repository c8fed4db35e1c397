"""What can go wrong in routing. Each message is written for whoever has to act on it."""

from collections.abc import Mapping


class RoutingError(Exception):
    gateway_only: bool | None = None
    """Set on a refused registration that its agent must not approve by itself."""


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
    """There is no room for a new request now, for this reason or that of a subclass."""

    status, code = 429, "too_many_open_requests"
    retry_after: int | None = None

    def __init__(self, agent: str, most: int | None) -> None:
        super().__init__(
            f"Agent {agent} has reached its limit of {most} open requests. "
            "Answer or withdraw some, or raise the limit."
        )


class RateLimited(TooManyOpenRequests):
    code = "rate_limited"

    def __init__(self, agent: str, most: int, retry_after: int) -> None:
        RoutingError.__init__(
            self,
            f"Agent {agent} has made the {most:,} requests that its rate_limit allows for now. "
            "Ask again later, or raise the limit.",
        )
        self.retry_after = retry_after


class OverQuota(TooManyOpenRequests):
    code = "over_quota"

    def __init__(self, agent: str, most: int, retry_after: int) -> None:
        RoutingError.__init__(
            self,
            f"Agent {agent} has stored the {most:,} bytes that its byte_quota allows for now. "
            "Ask again later, send less state, or raise the quota.",
        )
        self.retry_after = retry_after


class StoreNearlyFull(TooManyOpenRequests):
    status, code, retry_after = 503, "store_nearly_full", 30

    def __init__(self, percent: int) -> None:
        RoutingError.__init__(
            self,
            f"Redis is {percent}% full, so new requests are refused to let the open ones finish. "
            "Run `hgateway requests purge`, set HGATEWAY_ARCHIVE, or give Redis more memory.",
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


class Forbidden(Denied):
    status, code, retry_after = 403, "forbidden", None

    def __init__(self, name: str, role: str, action: str, needed: str) -> None:
        super().__init__(
            f"{name} has the role {role}, and it takes an {needed} to {action}. "
            "Roles are given under `operators` in hgateway.yml."
        )


class KeyRefused(RoutingError):
    """A personal key does not work. The message says why."""

    status, code, retry_after = 401, "unauthorized", None


class ReasonNeeded(Denied):
    status, code, retry_after = 422, "reason_needed", None

    def __init__(self) -> None:
        super().__init__("Overriding the approvers needs a reason. Give one as the comment.")


class Withheld(RoutingError):
    """A go-ahead that no person gave was not committed. The message is a clause that says why."""


class SessionMoved(RoutingError):
    """A call was not allowed, since a count that rules read has changed. It is judged again."""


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


class CallChanged(RoutingError):
    status, retry_after = 409, None

    def __init__(self, request_id: str, *, has_run: bool) -> None:
        super().__init__(
            f"This call_id is request {request_id}, which is for another tool, other arguments or "
            "other terms. Give each call an id of its own."
        )
        self.code = "already_run" if has_run else "content_changed"


class AgentUnreachable(RoutingError):
    """An agent's server or webhook failed. The message is a clause that a card can show."""

    def __init__(self, clause: str, status: int | None = None) -> None:
        super().__init__(clause)
        self.status = status


class ThreadGone(RoutingError):
    """A thread is deleted, or hidden from us: a LangGraph server answers alike for both."""


class ThreadBusy(RoutingError):
    """Another run has the thread."""


class AuditIncomplete(RoutingError):
    """Part of the audit is lost, changed or out of reach. Each problem is a clause."""

    status, code, retry_after = 503, "audit_incomplete", None

    def __init__(self, *problems: str) -> None:
        self.problems = list(dict.fromkeys(problems))
        more = f", and {len(self.problems) - 3:,} more" if self.problems[3:] else ""
        super().__init__(f"The audit is incomplete: {'; '.join(self.problems[:3])}{more}.")


class AuditGap(AuditIncomplete):
    """Events were deleted from Redis. All the others can be read."""


class ArchiveUnavailable(AuditIncomplete):
    """The archive cannot be reached."""


class ArchiveDamaged(AuditIncomplete):
    """A file of the archive is missing, or is not what the chain says."""
