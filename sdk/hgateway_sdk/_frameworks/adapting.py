"""What the adapters for Pydantic AI and the OpenAI Agents SDK have in common."""

import asyncio
import functools
import logging
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

from .._cascade import Layer
from .._client.api import GatewayApi
from .._errors import ContentChanged, HGatewayError
from .._gate.client import ToolCall
from .._gate.verdict import Verdict, unchecked
from .._protocol.masking.state import described

log = logging.getLogger("hgateway_sdk")

# The options of the gated tool that is running. An agent that it starts inherits them.
calling: ContextVar["Options | None"] = ContextVar("hgateway_calling", default=None)

_RENEWED = "a new card shows the arguments as the tool takes them"

# Where model settings hold raw parts of a request, and the parts that give a provider tools.
_RAW_SETTINGS = ("extra_body", "extra_args", "bedrock_additional_model_requests_fields")
_TOOL_LISTS = ("tools", "mcp_servers", "plugins", "openai_native_tools")
_TOOL_SWITCHES = ("web_search_options", "search_parameters")


@dataclass(frozen=True)
class Options:
    """What the developer gave `Gate` or `gated`."""

    features: Layer
    pause: bool
    ungated: frozenset[str]
    state: frozenset[str] = frozenset()

    def state_in(self, source: object) -> dict[str, Any]:
        """Pick the fields that `state` names from a run's mapping or object."""
        if isinstance(source, Mapping):
            return {name: source[name] for name in sorted(self.state) if name in source}
        return {name: getattr(source, name) for name in sorted(self.state) if hasattr(source, name)}

    def check_ungated(self, name: str, kind: str) -> None:
        """Raise `ValueError` for a tool that the gate cannot see, unless `ungated` names it."""
        if name not in self.ungated:
            raise ValueError(
                f"{name!r} is {kind}, so its calls cannot be gated; remove it, or let it run "
                f"unchecked with ungated=[{name!r}]"
            )

    def check_settings(self, settings: Mapping[str, Any] | None) -> None:
        """Check each tool that these model settings would have the provider run."""
        for name in _provider_tools(settings):
            self.check_ungated(name, "given to the model's provider in the model settings")

    @contextmanager
    def inherited(self) -> Iterator[None]:
        """Gate the agents that start inside the block. They wait, as they cannot pause a caller."""
        token = calling.set(replace(self, pause=False))
        try:
            yield
        finally:
            calling.reset(token)


def _provider_tools(settings: object) -> Iterator[str]:
    if not isinstance(settings, Mapping):
        return
    yield from (key for key in _TOOL_SWITCHES if settings.get(key) is not None)
    for key in _RAW_SETTINGS:
        yield from _provider_tools(settings.get(key))
    for key in _TOOL_LISTS:
        for tool in map(dict, settings.get(key) or ()):
            # A function's calls come back to the agent, and so to the gate.
            if tool.get("type") != "function":
                labels = map(tool.get, ("server_label", "name", "id", "type"))
                yield str(next(filter(None, labels), None) or next(iter(tool), key))


def names(given: Collection[str]) -> frozenset[str]:
    return frozenset([given] if isinstance(given, str) else given)


def wrapping(owner: object, name: str) -> Callable[[Callable[..., Any]], None]:
    """Wrap a framework's function, where it has no hook. The wrapper gets the original first.

    Outside a gated run, a wrapper must do nothing but call the original.
    """
    original = getattr(owner, name)

    def install(wrapper: Callable[..., Any]) -> None:
        @functools.wraps(original)
        def wrapped(*args: Any, **kwargs: Any) -> Any:
            return wrapper(original, *args, **kwargs)

        setattr(owner, name, wrapped)

    return install


async def judge(
    call: ToolCall,
    *,
    pause: bool,
    is_resumed: bool = False,
    unnormalised: Mapping[str, Any] | None = None,
) -> Verdict:
    """Get a call's verdict. With no gateway it is a denial, but a run that was paused stays so.

    A run that version 0.2 paused has a card for the `unnormalised` arguments. If those are not
    what would run, the call is asked about afresh.
    """
    seconds = 0 if pause else None
    try:
        try:
            return await call.verdict(seconds)
        except ContentChanged:
            if unnormalised is None:
                raise
        if (refusal := await _refusal_of_old_card(call, unnormalised)) is not None:
            return refusal
        return await replace(call, call_id=f"{call.call_id}-renewed").verdict(seconds)
    except HGatewayError as error:
        log.warning("not_checked: %r was not run, as %s", call.tool, error)
        # An outage must not cost an approval that took days.
        stays = pause and is_resumed and not isinstance(error, ContentChanged)
        return Verdict("pending") if stays else unchecked(error)


async def _refusal_of_old_card(call: ToolCall, args: Mapping[str, Any]) -> Verdict | None:
    """Close the card that showed `args`. Returns its verdict if the call was refused or has run."""
    old = replace(call, args=args, validator=None, schema=None)
    verdict = await old.verdict(0)
    if verdict.verdict == "pending" and not await GatewayApi().withdraw(str(verdict.id), _RENEWED):
        verdict = await old.verdict(0)
    await verdict.areport(False, f"It was not run, as {_RENEWED}.")
    # A later resume finds the card as this one left it.
    is_refused = verdict.verdict == "deny" and _RENEWED not in str(verdict.reason)
    return verdict if is_refused else None


@asynccontextmanager
async def reporting_errors(
    allowed: Collection[Verdict], but: tuple[type[Exception], ...] = ()
) -> AsyncIterator[None]:
    """Report an error or a cancellation as the result of the calls in `allowed`.

    The block itself may add to `allowed`.
    """
    try:
        yield
    except but:
        raise
    except BaseException as error:
        for verdict in allowed:
            await asyncio.shield(verdict.areport(False, described(error)))
        raise
