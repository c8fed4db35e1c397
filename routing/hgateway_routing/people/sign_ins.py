"""Who is signed in to the console, and the links that sign people in.

A token is a person's ID, a dot and a secret. Redis has only its hash, in that person's set, scored
by when it ends. So all of one person's tokens can be ended at once.
"""

import hmac
import re
import secrets
from typing import Any

from ..rules.agents import key_hash
from ..store.keyspace import Keyspace

LINK_SECONDS = 5 * 60
SIGN_IN_SECONDS = 12 * 3600

_LINKS, _SIGN_INS = "sign-in-links", "sign-ins"
_MOST_EACH = 20
_SECRET_LENGTH = 43
_TOKEN = re.compile(r"(\w{1,40})\.[\w-]{43}", re.ASCII)


class SignIns:
    def __init__(self, keyspace: Keyspace) -> None:
        self._keyspace = keyspace
        self._redis: Any = keyspace.redis
        self._add = keyspace.script("store/_even_when_full", "people/sign_in")
        self._confirmed = keyspace.replication.confirmed

    async def new_link(self, user_id: str) -> str:
        return await self._issue(_LINKS, user_id, secrets.token_urlsafe(32), LINK_SECONDS)

    async def link_owner(self, token: str) -> str | None:
        return await self._owner(_LINKS, token)

    async def use_link(self, link: str, nonce: str) -> str | None:
        """Trade a link for a sign-in's token. Of all who bring the same link, one succeeds.

        The token follows from the link and the form's secret `nonce`, so a form that is sent
        twice gets the same token twice.
        """
        nonce = nonce if len(nonce) >= _SECRET_LENGTH else secrets.token_urlsafe(32)
        secret = hmac.new(nonce.encode(), link.encode(), "sha256").hexdigest()[:_SECRET_LENGTH]
        if user_id := await self._owner(_LINKS, link):
            spent = self._keyspace.key(_LINKS, user_id), key_hash(link)
            await self._issue(_SIGN_INS, user_id, secret, SIGN_IN_SECONDS, *spent)
        token = f"{link.partition('.')[0]}.{secret}"
        return token if await self.signed_in(token) else None

    async def signed_in(self, token: str) -> str | None:
        return await self._owner(_SIGN_INS, token)

    async def end(self, user_id: str, token: str) -> None:
        await self._redis.zrem(self._keyspace.key(_SIGN_INS, user_id), key_hash(token))

    async def end_all(self, user_id: str) -> None:
        """End all of a person's sign-ins and unused links."""
        keys = [self._keyspace.key(kind, user_id) for kind in (_LINKS, _SIGN_INS)]
        await self._confirmed(lambda: self._redis.delete(*keys))

    async def _issue(self, kind: str, user_id: str, secret: str, seconds: int, *spent: str) -> str:
        token, key = f"{user_id}.{secret}", self._keyspace.key(kind, user_id)
        now = await self._keyspace.now()
        await self._add(key, key_hash(token), now + seconds, seconds, _MOST_EACH, *spent)
        return token

    async def _owner(self, kind: str, token: str) -> str | None:
        if not (parts := _TOKEN.fullmatch(token)):
            return None
        async with self._redis.pipeline(transaction=False) as pipeline:
            pipeline.zscore(self._keyspace.key(kind, parts[1]), key_hash(token)).time()
            ends, (now, _) = await pipeline.execute()
        return parts[1] if ends and now < ends else None
