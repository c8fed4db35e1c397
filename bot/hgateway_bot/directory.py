"""Channels and people, looked up in Slack.

Names and IDs are cached. What decides who may answer (accounts, groups, members) never is.
"""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from hgateway_routing.errors import LookupFailed
from hgateway_routing.policy.directory import Channel, Person

from .client import Rejected, Slack, SlackFailure

_CHANNEL_ID = re.compile(r"[cgd](?=[a-z]*\d)[a-z0-9]+")
_USER_ID = re.compile(r"[uw][a-z0-9]+")
_CHANNEL_TYPES: dict[str, Any] = {
    "types": "public_channel,private_channel",
    "exclude_archived": True,
}

_FRESH_SECONDS = 600.0
# How often an unknown name may cost a listing of the whole workspace, and of the bot's channels.
_RESCAN_SECONDS = 60.0
_RECHECK_SECONDS = 2.0


class _Listing:
    """A listing that any number of callers share, and that outlives those who stop waiting."""

    def __init__(self, fetch: Callable[[], Awaitable[None]]) -> None:
        self._fetch = fetch
        self._task: asyncio.Task[None] | None = None
        self._began = -float("inf")

    def refresh(self, older_than: float) -> "asyncio.Future[None]":
        task = self._task
        if task and task.done() and (task.cancelled() or task.exception()):
            older_than = min(older_than, _RECHECK_SECONDS)
        if task is None or (task.done() and time.monotonic() - self._began >= older_than):
            self._began = time.monotonic()
            task = self._task = asyncio.ensure_future(self._fetch())
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
        return task


class SlackDirectory:
    def __init__(self, slack: Slack) -> None:
        self._slack = slack
        self._channels: dict[str, Channel] = {}
        self._user_ids: dict[str, tuple[str, float]] = {}
        self._groups: dict[str, str] = {}
        self._all_channels = _Listing(self._list_all_channels)
        self._own_channels = _Listing(self._list_own_channels)
        self._all_groups = _Listing(self._list_groups)

    async def channel(self, name: str) -> Channel | None:
        if name in self._channels:
            self._all_channels.refresh(_FRESH_SECONDS)
            return self._channels[name]
        with _as_lookup():
            if _CHANNEL_ID.fullmatch(name) and (found := await self._channel_info(name.upper())):
                self._channels[name] = found
                return found
            await asyncio.shield(self._all_channels.refresh(_RESCAN_SECONDS))
            if name not in self._channels:
                # The usual miss is a channel that the bot was invited to a moment ago.
                await asyncio.shield(self._own_channels.refresh(_RECHECK_SECONDS))
        return self._channels.get(name)

    async def is_public(self, channel_id: str) -> bool:
        with _as_lookup():
            channel = await self._channel_info(channel_id)
        return channel is not None and not channel.is_private

    async def user_id(self, name: str) -> str | None:
        user_id, found_at = self._user_ids.get(name, (None, 0.0))
        if user_id and time.monotonic() - found_at < _FRESH_SECONDS:
            return user_id
        with _as_lookup():
            if "@" in name:
                reply = await self._find("users.lookupByEmail", "users_not_found", email=name)
            elif _USER_ID.fullmatch(name):
                reply = await self._find("users.info", "user_not_found", user=name.upper())
            else:
                return None
        if reply is None:
            return None
        self._user_ids[name] = reply["user"]["id"], time.monotonic()
        return self._user_ids[name][0]

    async def person(self, user_id: str) -> Person | None:
        with _as_lookup():
            us = await self._slack.identity()
            reply = await self._find("users.info", "user_not_found", user=user_id)
        return _person(reply["user"], us) if reply else None

    async def group_members(self, name: str) -> frozenset[str] | None:
        with _as_lookup():
            patience = _RESCAN_SECONDS if name in self._groups else _RECHECK_SECONDS
            await asyncio.shield(self._all_groups.refresh(patience))
            if name not in self._groups:
                return None
            group = self._groups[name]
            reply = await self._find("usergroups.users.list", "no_such_subteam", usergroup=group)
        return frozenset(reply["users"]) if reply else None

    async def members(self, channel_id: str) -> frozenset[str]:
        with _as_lookup():
            try:
                listing = self._slack.listing(
                    "conversations.members", "members", channel=channel_id
                )
                return frozenset(await listing)
            except Rejected as rejection:
                if str(rejection) != "channel_not_found":
                    raise
                return frozenset()

    async def channels_of(self, user_id: str) -> frozenset[str]:
        with _as_lookup():
            channels = await self._slack.listing(
                "users.conversations", "channels", user=user_id, **_CHANNEL_TYPES
            )
        return frozenset(channel["id"] for channel in channels)

    async def _find(self, method: str, not_found: str, **arguments: Any) -> dict[str, Any] | None:
        try:
            return await self._slack.call(method, **arguments)
        except Rejected as rejection:
            if str(rejection) == not_found:
                return None
            raise

    async def _channel_info(self, channel_id: str) -> Channel | None:
        reply = await self._find("conversations.info", "channel_not_found", channel=channel_id)
        return _channel(reply["channel"]) if reply else None

    async def _list_all_channels(self) -> None:
        self._channels = await self._list_channels("conversations.list")

    async def _list_own_channels(self) -> None:
        self._channels |= await self._list_channels("users.conversations")

    async def _list_channels(self, method: str) -> dict[str, Channel]:
        listing = await self._slack.listing(method, "channels", patient=True, **_CHANNEL_TYPES)
        channels = [_channel(each) for each in listing]
        # IDs go in last, so that no channel can be named to pass for another's ID.
        return {each.name: each for each in channels} | {each.id.lower(): each for each in channels}

    async def _list_groups(self) -> None:
        groups = (await self._slack.call("usergroups.list"))["usergroups"]
        self._groups = {
            group[field].lower(): group["id"] for field in ("handle", "id") for group in groups
        }


@contextmanager
def _as_lookup() -> Iterator[None]:
    try:
        yield
    except SlackFailure as failure:
        raise LookupFailed(f"Slack lookup failed: {failure}") from failure


def _channel(found: dict[str, Any]) -> Channel:
    is_private = found.get("is_private") or found.get("is_im") or found.get("is_mpim")
    return Channel(found["id"], found.get("name", "").lower(), bool(is_private))


def _person(user: dict[str, Any], us: dict[str, Any]) -> Person:
    enterprise = (user.get("enterprise_user") or {}).get("enterprise_id")
    is_colleague = user.get("team_id") == us["team_id"] or (
        enterprise is not None and enterprise == us.get("enterprise_id")
    )
    is_guest = user.get("is_restricted") or user.get("is_ultra_restricted")
    return Person(
        id=user["id"],
        name=user.get("real_name") or user.get("name") or user["id"],
        is_active_human=not (user.get("deleted") or user.get("is_bot")),
        is_full_member=is_colleague and not is_guest and not user.get("is_stranger"),
    )
