"""Test your own `hgateway.yml` on a real gateway, with the sandbox for its Slack.

This is the package's one public module. docs/testing.md lists what is supported.
"""

import os
import secrets
import uuid
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import httpx

import hgateway_sdk as hg
from hgateway_routing.rules.agents import Agent, key_hash
from hgateway_sandbox import Channel, Group, Refused, Sandbox, User
from hgateway_sdk._shared import (
    CallArguments,
    CallStatus,
    Masking,
    Status,
    check_question,
    outgoing_state,
)

from .config.load import DEFAULT_AGENT
from .config.reload import policy_on_disk
from .config.settings import Settings
from .dev.gateway import ALERT_CHANNEL, DEFAULT_CHANNEL, dev_gateway
from .errors import StartupError

__all__ = ["Gateway", "Outcome", "Refused", "Request", "StartupError", "Workspace", "sandboxed"]

# Slack's libraries read these by themselves, on every click, and pay no heed to NO_PROXY.
_HIDDEN_VARIABLES = ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "SLACK_CLIENT_ID")

_Named = TypeVar("_Named", User, Channel, Group)


@dataclass(frozen=True)
class Outcome:
    """What the agent is given: the response, and who gave it, when and why."""

    response: dict[str, Any]
    resolution: hg.Resolution


class Request:
    """A question that the gateway has accepted."""

    def __init__(
        self, agent: httpx.AsyncClient, request_id: str, known: Outcome | None = None
    ) -> None:
        self._agent, self._id, self._known = agent, request_id, known

    async def is_open(self) -> bool:
        """Whether it still waits for an answer. A click that has returned is already counted."""
        return not self._known and (await self._status(wait=0)).state == "pending"

    async def outcome(self, within: float = 10) -> Outcome:
        """Wait for the answer. Raises `TimeoutError` if there is none within that many seconds."""
        if self._known:
            return self._known
        status = await self._status(wait=within)
        if status.response is None or status.resolution is None:
            raise TimeoutError(f"{status.hitl_key!r} has no answer after {within:g} s.")
        return Outcome(status.response, status.resolution)

    async def _status(self, wait: float) -> Status:
        reply = await self._agent.get(self._id, params={"wait": wait}, timeout=wait + 30)
        return Status.model_validate_json(reply.raise_for_status().content)


class Workspace:
    """A Slack workspace. It starts with the people and channels that `hgateway dev` has.

    slack.add_user("dana", email="dana@acme.example")
    slack.add_channel("#legal", members=["dana"], private=True)
    await slack.person("dana").click(await slack.wait_for_message("#legal"), "Approve")
    """

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self.person = sandbox.person
        self.messages = sandbox.messages
        self.wait_for_message = sandbox.wait_for_message
        self.until = sandbox.until

    def add_user(
        self,
        name: str,
        *,
        email: str | None = None,
        slack_id: str | None = None,
        guest: bool = False,
        external: bool = False,
    ) -> None:
        """Add a person who is in no channel yet. Give the email or ID that your rules name."""
        user = self._sandbox.add_user(name, guest=guest, external=external)
        user.email = email or user.email
        _give_id(user, slack_id, self._sandbox.users)

    def add_channel(
        self,
        name: str,
        *,
        members: Iterable[str] = (),
        private: bool = False,
        slack_id: str | None = None,
    ) -> None:
        """Add a channel that the bot is in. It replaces a channel of the same name."""
        sandbox, label = self._sandbox, f"#{name.removeprefix('#')}"
        known = (each for each in sandbox.channels.values() if each.label == label)
        channel = next(known, None) or sandbox.add_channel(label)
        channel.members = {sandbox.bot.id, *(sandbox.user(member).id for member in members)}
        channel.private = private
        _give_id(channel, slack_id, sandbox.channels)

    def add_group(
        self, handle: str, *, members: Iterable[str] = (), slack_id: str | None = None
    ) -> None:
        """Add a user group. It replaces a group of the same handle."""
        sandbox, handle = self._sandbox, handle.removeprefix("@")
        known = (each for each in sandbox.groups.values() if each.handle == handle)
        group = next(known, None) or sandbox.add_group(handle)
        group.members = {sandbox.user(member).id for member in members}
        _give_id(group, slack_id, sandbox.groups)


class Gateway:
    """A running gateway. `slack` is the workspace of its cards, and `url` its address."""

    def __init__(self, slack: Workspace, url: str, agents: Mapping[str, httpx.AsyncClient]) -> None:
        self.slack, self.url, self._agents = slack, url, agents

    def key(self, agent: str) -> str:
        """Return that agent's key, with which its real code can reach this gateway at `url`."""
        return self._client(agent).headers["Authorization"].removeprefix("Bearer ")

    async def ask(
        self,
        agent: str,
        hitl_key: str,
        content: hg.HitlContent[Any],
        *,
        state: Mapping[str, Any] | None = None,
        features: hg.RunFeatures | None = None,
        allow_keys: Iterable[str] = (),
    ) -> Request:
        """Ask a new question as that agent. Raises `hg.NotAsked` if the gateway declines it.

        The state is masked as the SDK masks it, except under `allow_keys`.
        """
        client = self._client(agent)
        check_question(hitl_key, content)
        sent = outgoing_state(state or {}, Masking(allow_keys=allow_keys))
        runtime = hg.RuntimeContext(str(uuid.uuid4()), "", 0, state=sent)
        wire = hg.spec_to_wire(hg.HitlSpec(hitl_key, content, runtime, features))
        reply = await client.post("register", json=wire)
        if reply.is_error:
            raise hg.NotAsked(f"the gateway declined {hitl_key!r}: {reply.json()['message']}")
        return Request(client, reply.json()["hitl_instance_id"])

    async def call(
        self,
        agent: str,
        tool: str,
        args: Mapping[str, Any],
        *,
        server: str | None = None,
        annotations: Mapping[str, Any] | None = None,
        state: Mapping[str, Any] | None = None,
    ) -> Request:
        """Make a new tool call as that agent. Raises `hg.NotAsked` if the gateway declines it."""
        client, masking, name = self._client(agent), Masking(), uuid.uuid4().hex
        body = {
            "tool": tool,
            "args": CallArguments(args, masking).shown,
            "server": server,
            "annotations": annotations,
            "state": outgoing_state(state or {}, masking),
            "attempt": name,
            "call_id": name,
            "keep": True,
        }
        reply = await client.post(client.base_url.join("../calls"), json=body)
        if reply.is_error:
            raise hg.NotAsked(f"the gateway declined {tool!r}: {reply.json()['message']}")
        status = CallStatus.model_validate_json(reply.content)
        refusal = status.resolution if status.code == "rule" else None
        return Request(
            client, status.id, Outcome({"decision": "reject"}, refusal) if refusal else None
        )

    def _client(self, agent: str) -> httpx.AsyncClient:
        if agent not in self._agents:
            raise ValueError(f"There is no agent {agent!r}. Use one of: {', '.join(self._agents)}.")
        return self._agents[agent]


@asynccontextmanager
async def sandboxed(config: str | os.PathLike[str]) -> AsyncIterator[Gateway]:
    """Run a gateway with this file's agents and rules. Raises `StartupError` if the file is bad.

    It uses no variable or secret, and contacts none of the file's servers or webhooks.

    async with sandboxed("hgateway.yml") as gateway:
        request = await gateway.ask("billing", "refund", hg.BinaryApprovalContent("Refund?"))
    """
    # Constructed, not loaded, so that neither the environment nor `.env` has a say.
    settings = Settings.model_construct(
        port=0,
        hgateway_config=Path(config),
        hgateway_default_channel=DEFAULT_CHANNEL,
        hgateway_alert_channel=ALERT_CHANNEL,
        hgateway_slack_pacing=False,
        hgateway_digest_over=0,
    )
    policy = policy_on_disk(settings, with_secrets=False)
    agents = {DEFAULT_AGENT: Agent(DEFAULT_AGENT), **policy.agents}
    keys = {name: secrets.token_urlsafe() for name in agents}
    policy = replace(policy, agents={name: _isolated(agents[name], keys[name]) for name in agents})
    async with AsyncExitStack() as stack:
        for name in os.environ.keys() & _HIDDEN_VARIABLES:
            stack.callback(os.environ.update, {name: os.environ.pop(name)})
        local = await stack.enter_async_context(dev_gateway(settings, policy=policy))
        pool = await stack.enter_async_context(httpx.AsyncHTTPTransport(trust_env=False))
        clients = {
            name: httpx.AsyncClient(
                base_url=f"{local.url}/api/v1/sdk/hitl/",
                headers={"Authorization": f"Bearer {key}"},
                transport=pool,
                timeout=30,
            )
            for name, key in keys.items()
        }
        yield Gateway(Workspace(local.slack), local.url, clients)


def _isolated(agent: Agent, key: str) -> Agent:
    """Return the agent with a test key, and with no server or webhook to contact."""
    hashes = frozenset({key_hash(key)})
    return replace(agent, key_hashes=hashes, langgraph=None, webhook=None, watch=None)


def _give_id(named: _Named, slack_id: str | None, by_id: dict[str, _Named]) -> None:
    if slack_id:
        if by_id.get(slack_id, named) is not named:
            raise ValueError(f"The ID {slack_id} is taken. Give each its own.")
        by_id[slack_id] = by_id.pop(named.id)
        named.id = slack_id
