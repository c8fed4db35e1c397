"""Put every tool call of an agent of the OpenAI Agents SDK under the gateway's rules."""

from collections.abc import Collection
from typing import Any, ClassVar, TypeVar, Unpack

from agents import Agent, FunctionTool, Handoff, RunContextWrapper, RunState, Tool, ToolSearchTool

from ._calls.adapting import Options, names
from ._cascade import FeatureKeywords, Features, layer
from ._drivers.api import GatewayApi
from ._errors import GatewayUnreachable
from ._frameworks.openai_tools import GatedTool, recall, watch_for_errors
from ._http import NotFoundReply

__all__ = ["gated", "release_answered"]

A = TypeVar("A", bound=Agent[Any])


def gated(
    agent: A,
    *,
    pause: bool = False,
    ungated: Collection[str] = (),
    features: Features = None,
    **flat: Unpack[FeatureKeywords],
) -> A:
    """Gate this agent, and those that it hands off to or uses as tools, in place. Returns it.

    A call that needs a person waits in place or, with `pause`, interrupts the run. Only function
    and MCP tools can be gated, so any other raises `ValueError` unless `ungated` names it.

    agent = gated(Agent("support", tools=[refund]), channels="#ops")
    """
    _gate(agent, Options(layer(features, flat), pause, names(ungated)), is_own=True)
    return agent


async def release_answered(state: RunState[Any, Any]) -> bool:
    """Let each call that the gate has paused go on to its verdict, if it has one by now.

    Returns whether there is any. It spends no approval, and leaves other interruptions alone.

    state = await RunState.from_string(agent, saved)
    if await release_answered(state):
        result = await Runner.run(agent, state)
    """
    has_released = False
    for interruption in state.get_interruptions():
        # An agent that runs as a tool has a state of its own.
        owner, item = state._find_nested_approval_state(interruption) or (state, interruption)
        paused = owner._context and recall(owner._context, item.call_id)
        if paused and await _has_ended(paused.request_id):
            state.approve(interruption)
            has_released = True
    return has_released


async def _has_ended(request_id: str) -> bool:
    try:
        return (await GatewayApi().status(request_id, patience=0)).state != "pending"
    except GatewayUnreachable:
        return False
    except NotFoundReply:
        # The gateway has forgotten it, so the call is asked about afresh.
        return True


class _Gated(Agent[Any]):
    """Mixed into an agent's class, so that its clones are gated too."""

    _hgateway_options: ClassVar[Options]
    _hgateway_is_own: ClassVar[bool]

    async def get_all_tools(self, run_context: RunContextWrapper[Any]) -> list[Tool]:
        """The runner calls this for each turn, so it meets what has been added since `gated`."""
        options = self._hgateway_options
        _gate_others(self, options)
        for server in self.mcp_servers:
            watch_for_errors(server)
        tools = await super().get_all_tools(run_context)
        _check(tools, options)
        return [
            GatedTool(t, self, options).tool if isinstance(t, FunctionTool) else t for t in tools
        ]


def _gate(agent: Agent[Any], options: Options, *, is_own: bool = False) -> None:
    """An agent's own options outrank those of an agent that leads to it."""
    if not isinstance(agent, Agent):
        raise TypeError(f"gated takes an agents.Agent, not {type(agent).__name__}")
    kind = type(agent)
    if isinstance(agent, _Gated):
        if is_own == agent._hgateway_is_own and options != agent._hgateway_options:
            raise ValueError(
                f"the agent {agent.name!r} is gated already, with other options; "
                "call gated() on it once, before the agents that lead to it"
            )
        if agent._hgateway_is_own or not is_own:
            return
    _check(agent.tools, options)
    bases = (kind,) if issubclass(kind, _Gated) else (_Gated, kind)
    held = {"_hgateway_options": options, "_hgateway_is_own": is_own}
    agent.__class__ = type(kind.__name__, bases, held)
    _gate_others(agent, options)


def _gate_others(agent: Agent[Any], options: Options) -> None:
    others = [getattr(tool, "_agent_instance", None) for tool in agent.tools]
    for each in agent.handoffs:
        if isinstance(each, Handoff):
            _gate_on_arrival(each, options)
        others.append(each._agent_ref and each._agent_ref() if isinstance(each, Handoff) else each)
    for other in filter(None, others):
        _gate(other, options)


def _gate_on_arrival(handoff: Handoff[Any, Any], options: Options) -> None:
    """A handoff of the user's own making chooses its agent when it is invoked."""
    invoke = handoff.on_invoke_handoff

    async def arrive(context: RunContextWrapper[Any], arguments: str) -> Any:
        _gate(agent := await invoke(context, arguments), options)
        return agent

    if getattr(invoke, "__code__", None) is not arrive.__code__:
        handoff.on_invoke_handoff = arrive


def _check(tools: list[Tool], options: Options) -> None:
    for tool in tools:
        if not isinstance(tool, FunctionTool | ToolSearchTool):
            options.check_ungated(tool.name, f"a {type(tool).__name__}")
