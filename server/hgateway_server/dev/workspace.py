"""The part of the sandbox that users' tests can rely on."""

from collections.abc import Iterable
from typing import TypeVar

from hgateway_sandbox import Channel, Group, Sandbox, User

_Named = TypeVar("_Named", User, Channel, Group)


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


def _give_id(named: _Named, slack_id: str | None, by_id: dict[str, _Named]) -> None:
    if slack_id:
        if by_id.get(slack_id, named) is not named:
            raise ValueError(f"The ID {slack_id} is taken. Give each its own.")
        by_id[slack_id] = by_id.pop(named.id)
        named.id = slack_id
