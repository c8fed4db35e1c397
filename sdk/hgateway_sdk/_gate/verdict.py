"""What the gateway says of a call, as the calling code gets it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from .._client.hosting import blocking
from .._errors import HGatewayError
from .._wire import Resolution

Reporter = Callable[[bool, object, object], Awaitable[None]]


@dataclass(frozen=True)
class Verdict:
    """The gateway's decision on a call. Run the tool only if it is true, and with its `args`.

    `reason` is a sentence for the model: why the call was not run, or what a person changed.
    `code` goes with `deny`: rejected, rule, expired, withdrawn, spent or invalid.

    if verdict := hg.gate("refund", {"amount": 120}):
        verdict.report(True, refund(**verdict.args))
    """

    verdict: Literal["allow", "deny", "pending"]
    args: dict[str, Any] = field(default_factory=dict, repr=False)
    code: str | None = None
    reason: str | None = None
    resolution: Resolution | None = None
    id: str | None = None
    _reporter: Reporter | None = field(default=None, repr=False, compare=False)
    _secrets: tuple[str, ...] = field(default=(), repr=False, compare=False)
    _wants_output: bool = field(default=False, repr=False, compare=False)

    @property
    def allowed(self) -> bool:
        return self.verdict == "allow"

    def __bool__(self) -> bool:
        return self.allowed

    def report(self, ok: bool = True, summary: object = "", output: object = None) -> None:
        """Put what came of the call on its card and in the audit. A failure to is only logged.

        The call's session takes `summary` for what the tool returned, unless `output` is given.
        """
        if self._reporter:
            blocking(lambda _: self.areport(ok, summary, output))

    async def areport(self, ok: bool = True, summary: object = "", output: object = None) -> None:
        """The same as `report`, for async code."""
        if self._reporter:
            await self._reporter(ok, summary, summary if output is None else output)


class CallDenied(HGatewayError):
    """A guarded function was not run. Its message is `verdict.reason`.

    try: refund("order-412", 120)
    except hg.CallDenied as denied: print(denied.code, denied.reason)
    """

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict)
        self.verdict = verdict

    @property
    def code(self) -> str | None:
        return self.verdict.code

    @property
    def reason(self) -> str:
        return self.verdict.reason or "This call was not run."

    def __str__(self) -> str:
        return self.reason


def invalid(clause: str) -> Verdict:
    return Verdict("deny", code="invalid", reason=f"This call was not run: {clause}.")


def unchecked(error: HGatewayError) -> Verdict:
    """Deny a call that got no verdict, so that an adapter can tell the model and go on."""
    reason = f"This call could not be checked for approval, so it was not run: {error}."
    return Verdict("deny", code="unchecked", reason=reason)
