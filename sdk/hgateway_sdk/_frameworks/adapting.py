"""What the adapters share: options, refusing tools that cannot be gated, and hooking in."""

import asyncio
import functools
import logging
import threading
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel

from .._cascade import Layer
from .._client.api import GatewayApi
from .._errors import ContentChanged, GatewayBootstrapError, HGatewayError
from .._gate.client import ToolCall
from .._gate.sessions import AgentSession, held_session, holding
from .._gate.verdict import Verdict, unchecked
from .._langgraph.guarding import picked
from .._protocol.masking.state import described

log = logging.getLogger("hgateway_sdk")

# The options of the gated tool that is running. An agent that it starts inherits them.
calling: ContextVar["Options | None"] = ContextVar("hgateway_calling", default=None)

_RENEWED = "a new card shows the arguments as the tool takes them"

# Where model settings hold raw parts of a request, and the parts that give a provider tools.
_RAW_SETTINGS = (
    "extra_body",
    "extra_args",
    "model_kwargs",
    "additional_model_request_fields",
    "bedrock_additional_model_requests_fields",
)
_TOOL_LISTS = ("tools", "mcp_servers", "plugins", "openai_native_tools")
# Gemini's cached content can hold tools of its own.
_TOOL_SWITCHES = (
    "web_search_options",
    "search_parameters",
    "cached_content",
    "google_cached_content",
)
# The calls of these come back to the agent. Anthropic defines its editor, shell, memory and
# computer tools, but the agent runs them. A tool search only finds other tools.
_OWN_TYPES = ("function", "custom", "text_editor_", "bash_", "memory_", "computer_2", "tool_search")
# These mark the agent's own tool where it has no type, or is a bare JSON Schema.
_OWN_KEYS = {"input_schema", "parameters", "properties", "toolSpec", "cachePoint"}
_DECLARATIONS = {"function_declarations", "functionDeclarations"}
_LABELS = ("server_label", "name", "mcp_server_name", "id", "type")
# With this tool, deepagents hands a job to an agent on another server.
_REMOTE_SUBAGENT = "start_async_task"


@dataclass(frozen=True)
class Options:
    """What the developer gave `Gate` or `gated`."""

    features: Layer
    pause: bool
    ungated: frozenset[str]
    state: frozenset[str] = frozenset()

    def applied_to(self, call: ToolCall, source: object, call_id: str | None = None) -> ToolCall:
        """Give a call the features, the named fields of `source`, and an id if it may pause."""
        state, is_unique = picked(source, self.state), call_id is None
        layers = (self.features,)
        return replace(call, layers=layers, state=state, call_id=call_id, is_unique=is_unique)

    def check_ungated(self, name: str, kind: str) -> None:
        """Raise `ValueError` for a tool that the gate cannot see, unless `ungated` names it."""
        if name not in self.ungated:
            raise ValueError(
                f"{name!r} is {kind}, so its calls cannot be gated; remove it, or let it run "
                f"unchecked with ungated=[{name!r}]"
            )

    def check_settings(self, settings: Mapping[str, Any] | None) -> None:
        """Check each tool that these model settings would have the provider run."""
        if not isinstance(settings, Mapping):
            return
        for key in _TOOL_SWITCHES:
            if settings.get(key) is not None:
                self.check_ungated(key, "run by the model's provider")
        for key in _RAW_SETTINGS:
            self.check_settings(settings.get(key))
        for key in _TOOL_LISTS:
            for tool in settings.get(key) or ():
                self._check_tool(tool)

    def _check_tool(self, tool: Any) -> None:
        if hasattr(tool, "return_direct"):  # It is LangChain's.
            if tool.name == _REMOTE_SUBAGENT:
                self.check_ungated(tool.name, "the way to a subagent on another server")
        elif isinstance(tool, BaseModel):
            self._check_tool(tool.model_dump(exclude_none=True))
        elif isinstance(tool, Mapping):
            kind = str(tool.get("type") or "object")
            if kind.startswith(_OWN_TYPES) or (kind == "object" and _OWN_KEYS & tool.keys()):
                return
            if kind == "namespace":  # OpenAI groups tools so.
                self.check_settings(tool)
                return
            labels = [str(tool[key]) for key in _LABELS if tool.get(key)]
            # Google names each of its tools by a key.
            keys = [k for k, value in tool.items() if k not in _DECLARATIONS and value is not None]
            if self.ungated.isdisjoint(labels):
                for name in labels[:1] or keys:
                    self.check_ungated(name, "run by the model's provider")

    def inherited(self) -> AbstractContextManager[None]:
        """Gate the agents that start inside the block. They wait, as they cannot pause a caller."""
        return holding(calling, replace(self, pause=False))


@contextmanager
def hooking_into(extra: str) -> Iterator[None]:
    """Import an adapter's parts, and refuse a framework that lacks a private name that they use."""
    try:
        yield
    except (ImportError, AttributeError) as error:
        raise GatewayBootstrapError(
            f"this version of {extra} cannot be gated ({error}); "
            f"install one that can, with: pip install 'hgateway-agent[{extra}]'"
        ) from error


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


@wrapping(ThreadPoolExecutor, "submit")
def _submit(submit: Any, pool: ThreadPoolExecutor, work: Any, /, *args: Any, **named: Any) -> Any:
    """Gate the agents that a gated tool runs in a pool, whose threads inherit no context."""
    if options := calling.get():
        work = holding(calling, options)(functools.partial(work))
    if (session := held_session.get()) is None:
        return submit(pool, work, *args, **named)
    work = holding(held_session, session)(functools.partial(work))
    with holding(held_session, None):  # A thread that the pool starts will do others' work too.
        return submit(pool, work, *args, **named)


@wrapping(threading.Thread, "start")
def _start(start: Any, thread: threading.Thread) -> Any:
    """Keep a prompt in a tool's own thread from passing for the user's.

    The thread is not given the session, since it may outlive the tool and serve other users.
    """
    if (session := held_session.get()) and not session.takes_input:
        thread.run = holding(held_session, AgentSession())(thread.run)  # type: ignore[method-assign]
    return start(thread)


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
    seconds, call = 0 if pause else None, replace(call, was_asked=is_resumed)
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
