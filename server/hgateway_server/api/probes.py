"""The routes that need no key: health, metrics and the description of the API."""

from contextlib import suppress

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from redis.exceptions import RedisError

from hgateway_bot.socket_mode import Socket
from hgateway_routing.core import Core
from hgateway_routing.jobs.schedule import CLOCK, DELIVERY, QUESTIONS, SLACK

from .. import VERSION
from ..background import Background
from . import openapi
from .common import ApiError, reply


class Probes:
    def __init__(self, core: Core, background: Background, socket: Socket | None) -> None:
        self._socket = socket
        self._core = core
        self._background = background

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/healthz", self._alive),
            web.get("/readyz", self._ready),
            web.get("/metrics", self._metrics),
            web.get("/openapi.json", self._description),
        ]

    async def _alive(self, _: web.Request) -> web.Response:
        self._require_every_task()
        return reply({"status": "ok", "version": VERSION})

    async def _description(self, _: web.Request) -> web.Response:
        return reply(openapi.document())

    async def _ready(self, _: web.Request) -> web.Response:
        self._require_every_task()
        if self._core.signals.closing:
            raise ApiError(503, "draining", "This replica is shutting down.")
        # A write, because a Redis that is full or has been demoted still answers a ping.
        await self._core.keyspace.redis.set(self._core.keyspace.key("ready"), "", px=1000)
        if self._socket and self._socket.is_down:
            # Were every replica unready while Slack is away, agents could not register or fetch.
            if self._socket.is_slack_away:
                return reply({"status": "degraded", "slack": "unreachable"})
            raise ApiError(503, "socket_down", "This replica has no Socket Mode connection.")
        return reply({"status": "ok"})

    def _require_every_task(self) -> None:
        if dead := self._background.dead:
            raise ApiError(
                503, "task_died", f"The task for {dead[0]} has died. Restart this replica."
            )

    async def _metrics(self, _: web.Request) -> web.Response:
        core, metrics = self._core, self._core.metrics
        metrics.redis_up.set(0)
        with suppress(RedisError):
            for stage in ("pending", "undelivered", "failed"):
                metrics.requests.labels(stage).set(await core.queries.count(stage))
            for queue in (CLOCK, SLACK, DELIVERY, QUESTIONS):
                metrics.queue_lag.labels(queue).set(await core.queues.lag(queue))
            await core.space.measure()
            await core.backlog.measure()
            metrics.redis_up.set(1)
        body = generate_latest(metrics.registry)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})
