"""Routing's parts, put together."""

from collections.abc import Callable

from hgateway_sdk._protocol import Masking

from .actions.absences import AbsenceActions
from .actions.agents import AgentActions
from .actions.approvers import ApproverActions
from .actions.bulk import BulkActions
from .actions.calls import CallActions
from .actions.conversations import Conversations
from .actions.decisions import DecisionActions
from .actions.grants import GrantActions
from .actions.operators import OperatorActions
from .delivery.pickup import Pickups
from .delivery.questions import Questions
from .jobs.alerts import Alerts
from .jobs.backlog import Backlog
from .jobs.queues import Queues
from .langgraph.client import Servers
from .langgraph.interrupts import WatchedInterrupts
from .langgraph.reconcile import Reconciler
from .langgraph.resume import Resumer
from .langgraph.stalls import Stalls
from .langgraph.sweep import Watcher
from .langgraph.users import Users
from .metrics import Metrics
from .policy.agents import Policy
from .policy.directory import Directory
from .store.absences import AbsenceStore
from .store.activity import Activity
from .store.allowances import AllowanceStore
from .store.calls import CallStore
from .store.decisions import DecisionStore
from .store.digests import DigestStore
from .store.keyspace import Keyspace
from .store.queries import Queries
from .store.relays import RelayStore
from .store.requests import Store
from .store.retention import Retention
from .store.sign_ins import SignIns
from .store.signals import Signals
from .store.space import Space
from .store.statistics import Statistics
from .store.waiting import WaitingLists


class Core:
    def __init__(
        self,
        keyspace: Keyspace,
        directory: Directory,
        directory_for_clicks: Directory,
        policy: Callable[[], Policy],
        metrics: Metrics,
        retention: Retention,
        lease_seconds: float,
        masking: Masking,
    ) -> None:
        self.keyspace = keyspace
        self.directory = directory
        self.directory_for_clicks = directory_for_clicks
        self.policy = policy
        self.metrics = metrics
        self.masking = masking
        self.store = Store(keyspace, retention, metrics.observe)
        self.queries = Queries(keyspace)
        self.statistics = Statistics(keyspace, retention, self.queries)
        self.queues = Queues(keyspace, lease_seconds)
        self.alerts = Alerts(keyspace, self.queues)
        self.backlog = Backlog(keyspace, self.store, self.alerts, metrics, policy)
        self.signals = Signals(keyspace)
        self.sign_ins = SignIns(keyspace)
        self.servers = Servers()
        self.space = Space(keyspace, retention, metrics.registry)
        self.activity = Activity(keyspace, metrics.registry)
        lists = WaitingLists(keyspace, self.store)
        self.approvers = ApproverActions(
            self.store, self.queries, lists, directory_for_clicks, policy
        )
        self.digests = DigestStore(keyspace, self.store)
        self.bulk = BulkActions(self.digests, self.approvers, directory_for_clicks)
        self.absences = AbsenceActions(
            self.store, lists, AbsenceStore(keyspace), directory, directory_for_clicks
        )
        self.allowances = AllowanceStore(keyspace)
        self.grants = GrantActions(
            self.store, self.queries, self.allowances, self.approvers, directory_for_clicks, policy
        )
        self.agents = AgentActions(
            self.store, self.activity, self.alerts, directory, self.grants, policy
        )
        self.operators = OperatorActions(
            keyspace,
            self.store,
            self.queries,
            self.space,
            self.activity,
            directory_for_clicks,
            policy,
        )
        decisions = DecisionStore(keyspace, self.queries)
        self.decisions = DecisionActions(keyspace, decisions, self.operators, policy)
        self.pickups = Pickups(self.store, self.queues, self.signals, self.agents.rejudged)
        calls = self.store, CallStore(keyspace, retention), self.agents, self.pickups.turn
        self.calls = CallActions(*calls, self.signals, policy, masking, metrics)
        self.relays = RelayStore(keyspace)
        self.conversations = Conversations(self.store, self.approvers, directory_for_clicks, policy)
        self.questions = Questions(
            self.store, self.pickups, self.queues, self.signals, policy, masking
        )
        watched = WatchedInterrupts(self.store, self.agents, masking)
        users, stored = Users(keyspace, self.alerts), (self.store, self.queries, self.queues)
        self.resumer = Resumer(self.servers, *stored, watched, users)
        self.stalls = Stalls(keyspace, *stored, self.alerts, self.servers, users, watched, policy)
        reconciler = Reconciler(*stored, self.alerts, self.resumer, watched)
        self.watcher = Watcher(
            keyspace, self.store, self.queries, self.servers, reconciler, policy, lease_seconds
        )
