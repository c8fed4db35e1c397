"""Every error the SDK raises on purpose, and the wording of pydantic's."""

from collections.abc import Iterator, Mapping

from pydantic import ValidationError


class HGatewayError(Exception):
    """Base of the SDK's errors."""


class GatewayBootstrapError(HGatewayError, RuntimeError):
    """The SDK's settings are missing or wrong."""


class HitlNodeRequired(HGatewayError, RuntimeError):
    """A question was raised outside a running `hitl_node`."""


class FeatureValidationError(HGatewayError, ValueError):
    """The routing, TTL or approvers of a question cannot work as given."""


class MutuallyExclusiveFeaturesError(HGatewayError, ValueError):
    """`features=` and the flat keywords were given in the same call."""


class GatewayUnreachable(HGatewayError):
    """The gateway gave no usable reply."""

    _is_outage = False
    """Whether there was no connection or a 5xx, and not a refusal, a silence or a bad reply."""


class StateMaskingFailed(HGatewayError):
    """The graph's state could not be masked, so nothing was sent."""


class ContentChanged(HGatewayError):
    """A node replayed with other content than was answered, and is not to ask again."""


class AnswerUnused(HGatewayError, RuntimeError):
    """The graph would have gone on without reading a refusal, an edit or a choice of its own."""


class NotAsked(HGatewayError):
    """The gateway declined a question, or a graph paused on something that cannot be asked."""


class RequestWithdrawn(HGatewayError):
    """A request was closed without an answer."""


class AnswerTimeout(HGatewayError, TimeoutError):
    """Nobody answered `ask` within its timeout."""


class InvalidResponse(HGatewayError, ValueError):
    """A value is not a response to the content it was given for.

    `problems` maps each place in the response, such as `values.amount`, to what is wrong there.
    """

    def __init__(self, problems: Mapping[str, str]) -> None:
        super().__init__(problems)
        self.problems = dict(problems)

    def __str__(self) -> str:
        return "; ".join(f"{place}: {problem}" for place, problem in self.problems.items())


def validation_problems(
    error: ValidationError, reworded: Mapping[str, str] | None = None
) -> Iterator[tuple[tuple[str | int, ...], str]]:
    """Yield each problem's path and message. Pydantic's own may quote a secret.

    `reworded` has other words for some of pydantic's error types, such as `missing`.
    """
    for each in error.errors(include_input=False, include_url=False):
        words = each["msg"].removeprefix("Value error, ")
        yield each["loc"], (reworded or {}).get(each["type"], words)
