"""Routing's parts, put together."""

from collections.abc import Callable, Mapping

import aiohttp

from hgateway_sdk.config import _load_masking

from .actions.agents import Intake
from .actions.approvers import Desk
from .delivery.dispatch import Courier, Dispatch
from .delivery.pickup import Pickups
from .delivery.webhooks import Webhooks
from .jobs.queues import Queues
from .jobs.timers import Upkeep
from .jobs.workers import Handler, Workers
from .langgraph.client import Servers
from .langgraph.interrupts import Watched
from .langgraph.reconcile import Inspector
from .langgraph.resume import Resumer
from .langgraph.sweep import Watcher
from .metrics import Metrics
from .policy.agents import Policy
from .policy.directory import Directory
from .request.schedule import CLOCK, DELIVERY, SLACK, Kind
from .store.keyspace import Keyspace
from .store.queries import Catalog
from .store.requests import Retention, Store
from .store.signals import Signals


class Core:
    def __init__(
        self,
        keyspace: Keyspace,
        directory: Directory,
        policy: Callable[[], Policy],
        metrics: Metrics,
        retention: Retention,
        lease_seconds: float,
    ) -> None:
        self.keyspace = keyspace
        self.directory = directory
        self.policy = policy
        self.metrics = metrics
        self.store = Store(keyspace, retention, metrics.observe)
        self.catalog = Catalog(keyspace)
        self.queues = Queues(keyspace, lease_seconds)
        self.signals = Signals(keyspace)
        self.servers = Servers()
        self.intake = Intake(self.store, directory, policy)
        self.desk = Desk(self.store, self.catalog, directory, policy)
        self.pickups = Pickups(self.store, self.queues, self.signals)
        watched = Watched(self.store, self.intake, _load_masking())
        self.resumer = Resumer(self.servers, self.store, watched)
        inspector = Inspector(keyspace, self.store, self.catalog, self.resumer, watched)
        self.watcher = Watcher(
            keyspace, self.store, self.catalog, self.servers, inspector, policy, lease_seconds
        )

    def workers(
        self, posting: Mapping[Kind, Handler], session: aiohttp.ClientSession
    ) -> list[Workers]:
        """Three queues, so that Slack delays neither a deadline nor a graph."""
        upkeep = Upkeep(self.store, self.directory, self.metrics)
        couriers: list[Courier] = [self.resumer, Webhooks(session)]
        dispatch = Dispatch(self.store, self.policy, couriers, self.metrics)
        handlers: dict[str, Mapping[Kind, Handler]] = {
            CLOCK: {"tick": upkeep.tick, "alarm": upkeep.alarm},
            SLACK: {**posting, "vet": upkeep.vet},
            DELIVERY: {"deliver": dispatch.deliver},
        }
        return [Workers(name, each, self.queues, self.signals) for name, each in handlers.items()]
