"""The agents that a gateway serves, and the terms on which it asks their questions."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from pydantic import SecretStr

from hgateway_sdk import HitlContent
from hgateway_sdk._shared import is_refusal

from ..allowances.limits import charges, offer
from ..calls.records import Unmatched
from ..errors import EditRefused, Unroutable
from ..people.roles import KeyHolders, RoleEntry
from ..requests.base import Owner, Response, scope_of
from ..requests.names import plain_name
from ..requests.records import Request
from ..requests.terms import Terms
from ..sessions.knowledge import session_key
from ..sessions.records import SessionLink
from ..sessions.trust import SessionSettings
from ..threads import as_parsed
from .cel.context import NO_PROGRAMS, Context, Programs
from .conditions import Expression, Undecided
from .edits import terms_for_edits
from .evidence import Readers, expressions_of
from .facts import Facts, edited, edits_in
from .rules import (
    Match,
    Matcher,
    Rule,
    apply_rules,
    limited_to,
    only_refusable,
    routing_rules,
    says_no,
    with_unmatched,
    without_go_ahead_by_default,
)


@dataclass(frozen=True)
class LangGraphServer:
    url: str
    api_key: SecretStr | None = None
    headers: tuple[tuple[str, SecretStr], ...] = ()


@dataclass(frozen=True)
class Webhook:
    url: str
    secret: SecretStr
    questions: bool = False


@dataclass(frozen=True)
class McpServer:
    """An MCP server that the gateway relays to, for the agents of these names."""

    name: str
    url: str
    agents: frozenset[str]
    hold: float
    headers: tuple[tuple[str, SecretStr], ...] = ()


@dataclass(frozen=True)
class Watch:
    """The setting to find an agent's interrupted threads, and ask about them unprompted."""

    every: float = 2.0
    answers: tuple[Any, Any] | None = None
    """The resume values for approve and reject, where an interrupt's shape is unknown."""


@dataclass(frozen=True)
class Allowance:
    """A limit of `most` in each period of `per` seconds."""

    most: int
    per: float


RATE_LIMIT = Allowance(20_000, 60)
BYTE_QUOTA = Allowance(10**9, 3600)


@dataclass(frozen=True)
class Agent:
    name: str
    key_hashes: frozenset[str] = frozenset()
    langgraph: LangGraphServer | None = None
    webhook: Webhook | None = None
    watch: Watch | None = None
    channels: frozenset[str] | None = None
    """The plain names or IDs of the only channels that it may address."""
    max_open: int | None = None
    rate_limit: Allowance = RATE_LIMIT
    byte_quota: Allowance = BYTE_QUOTA
    unmatched: Unmatched = "ask"
    use_within: float = 3600
    observes: bool = False
    """Whether its calls are all allowed, and what the rules make of them is only recorded."""
    session: SessionSettings | None = None
    explain: str | None = None
    """The assistant on its LangGraph server that replies to people's questions."""
    people: KeyHolders | None = None
    owner: Owner | None = None
    """Set while it calls with a personal key."""

    @property
    def scope(self) -> str:
        return scope_of(self.name, self.owner)

    @property
    def user(self) -> str:
        """What rules see as `call.user`."""
        return self.owner.email if self.owner else ""

    def run_by(self, owner: Owner) -> "Agent":
        return replace(self, owner=owner)

    def tried_by(self, email: str | None) -> "Agent":
        """Return the agent as that person would run it, for a trial that asks Slack nothing."""
        name = plain_name(email or "")
        return self.run_by(Owner(id=name, email=name)) if name else self

    @property
    def takes_questions(self) -> bool:
        """Whether people's questions are pushed to it. A request can also offer to fetch them."""
        return bool(self.explain or (self.webhook and self.webhook.questions))

    def link_to(self, session: str) -> SessionLink | None:
        """Name one of its sessions, which no other caller can name. `None` if it keeps none."""
        if self.session is None:
            return None
        user = self.owner.id if self.owner else ""
        key, owner = (session_key(self.name, user, each) for each in (session, ""))
        return SessionLink(key=key, owner=owner, ttl=self.session.ttl)

    def may_use(self, channel: str) -> bool:
        return self.channels is None or plain_name(channel) in self.channels


@dataclass(frozen=True)
class Policy:
    """The configuration in force: agents, rules and operators. Channels are written `#ops`."""

    agents: Mapping[str, Agent] = field(default_factory=dict)
    default_channel: str | None = None
    alert_channel: str | None = None
    rules: tuple[Rule, ...] = ()
    operators: tuple[RoleEntry, ...] = ()
    version: str = field(default="", compare=False)
    """The start of the file's SHA-256."""
    indent: int = field(default=2, compare=False)
    """How far the file indents its rules. YAML wants a pasted one to line up with them."""
    mcp_servers: Mapping[str, McpServer] = field(default_factory=dict)
    programs: Programs = field(default=NO_PROGRAMS, compare=False)
    """What the file adds to the programs that `shell()` knows."""

    def agent_with_key(self, key: str) -> Agent | None:
        return self._by_key_hash.get(key_hash(key))

    @cached_property
    def _by_key_hash(self) -> dict[str, Agent]:
        return {each: agent for agent in self.agents.values() for each in agent.key_hashes}

    @cached_property
    def matches(self) -> Matcher:
        return Matcher(self.rules)

    @cached_property
    def observed_matches(self) -> Matcher:
        return Matcher(self.observed_rules)

    @cached_property
    def outright_answers(self) -> dict[tuple[int, ...], Terms | None]:
        """A cache of the plain yes or no that each set of matching rules gives a call."""
        return {}

    @cached_property
    def readers(self) -> Readers:
        return Readers(self.rules)

    @cached_property
    def observed_rules(self) -> tuple[Rule, ...]:
        """The rules that are only observed, as they would be if enforced."""
        return tuple(replace(rule, observe=False) for rule in self.rules if rule.observe)

    @cached_property
    def enforced(self) -> "Policy":
        """This policy with every rule enforced, to see what would happen."""
        rules = tuple(replace(rule, observe=False) for rule in self.rules)
        return replace(self.with_any_channel, rules=rules)

    @cached_property
    def with_any_channel(self) -> "Policy":
        """This policy for a trial, in which a card needs nowhere to go."""
        return replace(self, default_channel=self.default_channel or "whoever the agent names")

    @property
    def expressions(self) -> Iterator[Expression]:
        return (each for rule in self.rules for each in expressions_of(rule).values())

    @cached_property
    def parses(self) -> bool:
        """Whether a rule reads commands, queries or links, which is slow for a long text."""
        return any(each.calls & {"shell", "sql", "links"} for each in self.expressions)

    def bulk(self, data: object) -> object:
        """Return what to give `off_loop` for data that the rules are to read."""
        return as_parsed(data) if self.parses else data

    def reading_of(self, facts: Facts) -> Context:
        """Return what the rules' functions read of a call, such as its paths."""
        self.matches(facts, context := Context(facts))
        return context

    def refusing_rule(self, request: Request, facts: Facts) -> Rule | None:
        """Find a rule that refuses what a call would run with. An admin's edit is an override."""
        outcome = request.outcome
        if agent := self.agents.get(request.agent):
            if agent.observes and request.call and not request.cards:
                return None
            facts = facts | {"unmatched": agent.unmatched}
        response = outcome.response if outcome and outcome.source != "admin" else None
        edits = edits_in(request.content, response)
        ways = edited(facts, edits) if edits else [facts]
        found = (match.rule for each in ways for match in self.matches(each))
        return next((rule for rule in found if rule.refuses), None)

    def effect_on(self, facts: Facts, content: HitlContent[Any]) -> Terms | None:
        """Return the terms that the rules alone set, or `None` if it cannot be asked."""
        try:
            return self.ruled(Terms(), facts, content).but(rules=(), notes=(), reasons=())
        except Unroutable:
            return None

    def ruled(
        self,
        asked: Terms,
        facts: Facts,
        content: HitlContent[Any],
        withheld: str | None = None,
        found: list[Match] | None = None,
    ) -> Terms:
        """Apply the rules to the agent's terms. `found` saves matching again. Raises `Unroutable`.

        A rule that cannot be evaluated may match or not, so the terms are held to both readings.
        """
        found = self.matches(facts) if found is None else found
        terms = self._under(found, asked, facts, content, withheld)
        if terms.decision is not None or not any(each.doubt for each in found):
            return terms
        is_listed = any(each.rule.approver_list for each in found)
        if facts.get("call", {}).get("user"):
            # Held to both readings, a card for its key's owner could never get someone else's yes.
            is_listed = any(each.rule.sets_approvers for each in found)
        for reading in readings(found):
            other = self._under(reading, asked, facts, content, withheld)
            # A rule's approvers may stand in for recipients that the file does not name.
            if other.decision is not None or routing_rules(reading) or not is_listed:
                terms = no_easier_than(terms, other, content, self.default_channel)
        return without_go_ahead_by_default(terms, content) if terms.only_refusable else terms

    def _under(
        self,
        found: list[Match],
        asked: Terms,
        facts: Facts,
        content: HitlContent[Any],
        withheld: str | None,
    ) -> Terms:
        """Apply these matches, with budgets and grants. An automatic answer's edits meet rules."""
        terms = apply_rules(asked, found, content)
        asking = [each for each in found if not each.rule.decision]
        if not self._allows_edits(terms, terms.decision, facts, content):
            terms = apply_rules(asked, asking, content)
            note = "A rule's answer is dropped: rules stop its edits."
            terms = without_go_ahead_by_default(terms, content).but(notes=(*terms.notes, note))
        if terms.decision is not None and not is_refusal(terms.decision):
            try:
                if not withheld:
                    return terms.but(charges=charges(found, terms.decision, content))
            except Undecided as reason:
                withheld = str(reason)
            terms = apply_rules(asked, asking, content)
            spent = (each.rule.name for each in found if each.rule.budget)
            terms = terms.but(withheld=withheld, rules=(*terms.rules, *spent))
        if terms.decision is not None:
            return terms
        if withheld or any(each.rule.budget for each in found):
            terms = without_go_ahead_by_default(terms, content)
        if not (asked.approver_lists or asked.required > 1 or terms.only_refusable):
            terms = terms.but(grants=offer(found, content))
        # The agent's own default cannot go ahead with values that a rule matches, edited or not.
        edits = {} if found else edits_in(content, terms.default_response)
        is_matched = edits and any(self.matches(each) for each in edited(facts, edits))
        if is_matched or not self._allows_edits(terms, terms.default_response, facts, content):
            note = "The default response is dropped: rules stop its edits."
            terms = without_go_ahead_by_default(terms, content).but(notes=(*terms.notes, note))
        return terms

    def _allows_edits(
        self, terms: Terms, response: Response | None, facts: Facts, content: HitlContent[Any]
    ) -> bool:
        try:
            return not response or terms == terms_for_edits(
                self.matches, terms, facts, content, response
            )
        except EditRefused:
            return False


def key_hash(key: str) -> str:
    """Hash a key. Lookups go by hash, so the time that they take says nothing about keys."""
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def readings(found: Sequence[Match]) -> Iterator[list[Match]]:
    """Yield the certain matches: alone, and with each doubtful one in turn taken for certain."""
    for supposed in (None, *(each for each in found if each.doubt)):
        taken = [replace(each, doubt=None) for each in found if not each.doubt or each is supposed]
        yield with_unmatched(taken, found[0].facts) if found else taken


def no_easier_than(
    terms: Terms, other: Terms, content: HitlContent[Any], default_channel: str | None
) -> Terms:
    """Tighten a card's terms, so that nobody can approve who could not under the other terms."""
    if other.decision is not None:
        if not _holds_back(other.decision, content):
            return terms
        why = f"rule {other.rules[0]} may be meant to stop it, and a rule cannot be evaluated"
        return only_refusable(terms, why)
    # Where a rule lists approvers, they are the safeguard. Otherwise it is who gets the card.
    if other.approver_lists:
        return terms
    ours, theirs = (
        (*(each.primary or filter(None, [default_channel])), *each.secondary)
        for each in (terms, other)
    )
    if not theirs or set(ours) <= set(theirs):
        return terms
    return limited_to(terms, theirs)


def _holds_back(answer: Response, content: HitlContent[Any]) -> bool:
    """Say whether an answer is a no in the agent's own words, or any choice other than approval."""
    can_approve = any(each.key == "approve" for each in getattr(content, "choices", ()))
    return says_no(answer) or (can_approve and answer.get("decision") != "approve")
