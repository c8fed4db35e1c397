"""Connecting to the Redis that the settings name: plain, TLS, behind Sentinel, or our own."""

import re
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from redis.asyncio import BlockingConnectionPool, Redis, Sentinel
from redis.asyncio.connection import DefaultParser, parse_url
from redis.asyncio.retry import Retry
from redis.asyncio.sentinel import SentinelConnectionPool
from redis.backoff import NoBackoff
from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import ReadOnlyError, RedisError

from ..config.settings import Settings
from ..errors import StartupError
from .embedded import private_redis

# Small hosted plans allow 20, and a deploy runs two replicas at once.
_MOST_CONNECTIONS = 8
_POOL_SECONDS = 3
_REMEDIES = {
    "self.signed certificate": (
        "Add ?ssl_ca_certs=/path/ca.pem to REDIS_URL. If your host has no CA, as on Heroku, "
        "add ?ssl_cert_reqs=none, which encrypts but does not check who answers."
    ),
    "max number of clients": (
        f"Each replica opens up to {_MOST_CONNECTIONS} connections. Add ?max_connections=4 to "
        "REDIS_URL, or raise the server's limit."
    ),
    "": "Check REDIS_URL, and that the server is running.",
}
_IN_A_SCRIPT = re.compile(r"ERR Error running script .*? -(?=READONLY |OOM )")


class _UnwrappingParser(DefaultParser):  # type: ignore[valid-type,misc]
    """Gives a script's errors their own types, as from Redis 7. Redis 6.2 wraps each in an ERR."""

    @classmethod
    def parse_error(cls, response: str) -> Any:
        return super().parse_error(_IN_A_SCRIPT.sub("", response))


_OPTIONS: dict[str, Any] = {
    "parser_class": _UnwrappingParser,
    "decode_responses": True,
    "protocol": 2,
    "socket_timeout": 3,
    "socket_connect_timeout": 2,
    # Once, on a new connection: a restart breaks the pooled ones, and a hosted Redis that fails
    # over can leave them with the demoted server. Every script is safe to repeat.
    "retry": Retry(NoBackoff(), 1, supported_errors=(RedisConnectionError, ReadOnlyError)),
}


class _WaitingSentinelPool(SentinelConnectionPool, BlockingConnectionPool):  # type: ignore[misc]
    """A Sentinel pool that waits for a free connection, where redis-py's own fails at once."""


@asynccontextmanager
async def connected(
    settings: Settings, on_crash: Callable[[str], None] = lambda _: None
) -> AsyncIterator[Redis]:
    """Connect, or raise `StartupError`. `on_crash` gets an alert's text if our own Redis stops."""
    async with AsyncExitStack() as stack:
        if settings.redis_url:
            url = settings.redis_url.get_secret_value()
        else:
            socket = await stack.enter_async_context(private_redis(settings, on_crash))
            url = f"unix://{quote(socket)}"
        try:
            redis = _behind_sentinel(url, stack) if "+sentinel://" in url else _direct(url)
            stack.push_async_callback(redis.aclose)
            await redis.ping()
        except (ValueError, TypeError):
            raise StartupError(
                "REDIS_URL is not valid. It looks like redis://:PASSWORD@HOST:6379/0, "
                "rediss://... for TLS, or redis+sentinel://HOST:26379,HOST:26379/MASTER."
            ) from None
        except (RedisError, OSError) as error:
            remedy = next(each for sign, each in _REMEDIES.items() if re.search(sign, str(error)))
            raise StartupError(f"Redis cannot be used: {error} {remedy}") from None
        yield redis


def _direct(url: str) -> Redis:
    pool = BlockingConnectionPool.from_url(
        url, max_connections=_MOST_CONNECTIONS, timeout=_POOL_SECONDS, **_OPTIONS
    )
    return Redis.from_pool(pool)


def _behind_sentinel(url: str, stack: AsyncExitStack) -> Redis:
    """Connect to the primary that the Sentinels in a URL name.

    `redis[s]+sentinel://[USER]:PASSWORD@HOST:PORT,.../MASTER[/DB][?sentinel_password=...]`
    """
    parts = urlsplit(url)
    credentials, _, hosts = parts.netloc.rpartition("@")
    username, _, password = map(unquote, credentials.partition(":"))
    master, _, db = parts.path.strip("/").partition("/")
    nodes = [urlsplit(f"//{host}") for host in hosts.split(",")]
    if not master or not all(node.hostname for node in nodes):
        raise ValueError
    query: dict[str, Any] = dict(parse_url(f"redis://?{parts.query}"))
    sentinel_password = query.pop("sentinel_password", None)
    most_connections = query.pop("max_connections", _MOST_CONNECTIONS)
    options: dict[str, Any] = (
        _OPTIONS | query | ({"ssl": True} if parts.scheme.startswith("rediss") else {})
    )
    to_sentinels = {name: each for name, each in options.items() if name != "parser_class"}
    sentinel = Sentinel(
        [(str(node.hostname), node.port or 26379) for node in nodes],
        sentinel_kwargs=to_sentinels | {"password": sentinel_password},
        **options,
    )
    for node in sentinel.sentinels:
        stack.push_async_callback(node.aclose)
    redis: Redis = sentinel.master_for(
        master,
        connection_pool_class=_WaitingSentinelPool,
        max_connections=most_connections,
        timeout=_POOL_SECONDS,
        username=username or None,
        password=password or None,
        db=int(db or 0),
    )
    return redis
