"""A seeded refund: its rules, its graph, its people, and what the rules would allow.

`Story.faults` is written from the manual, and shares no code with the gateway.
"""

import random
from dataclasses import dataclass
from typing import TypedDict

from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState
from langgraph.prebuilt import ToolNode
from langgraph.types import RetryPolicy

import hgateway_sdk as hg
from tests.graphs.effects import in_turn

AMOUNTS, TRIVIAL, CEILING = (10, 90, 900, 9000, 90_000), 20, 50_000
STAFF, GUEST = {"ana", "ben", "cho", "lead"}, "gus"
CIRCLES = [
    ({}, STAFF),
    ({"groups": "@finance-leads"}, {"ana", "ben"}),
    ({"channels": "#finance"}, {"ana", "ben", "lead"}),
]


@dataclass(frozen=True)
class Guard:
    above: int
    circle: tuple
    required: int
    excludes_requester: bool
    is_locked: bool


@dataclass(frozen=True)
class Vote:
    request: str
    person: str
    amount: int | None
    """`None` is a rejection."""
    is_edit: bool = False


class State(TypedDict):
    amount: int
    by: str


class Story:
    def __init__(self, seed):
        self.key, self.dice = f"story{seed}", (dice := random.Random(seed))
        self.shape = dice.choice(["node", "retried node", "retried subgraph", "retried tool"])
        self.field = dice.choice(["values.amount", "values.amount", "state.amount"])
        # A rule on the state cannot see a price that the node fetches.
        changes = dice.choice([0, 0, 1, 2]) if self.field == "values.amount" else 0
        self.prices = dice.choices(AMOUNTS[:-1], k=1 + changes)
        self.failures = int(self.shape != "node")
        self.requester = dice.choice(["ana", "cho", "lead"])
        self.guards = [
            Guard(
                above,
                dice.choice(CIRCLES),
                dice.choice([1, 2, 2]),
                dice.random() < 0.5,
                dice.random() < 0.15,
            )
            for above in dice.sample([50, 500, 5000], dice.choice([1, 2]))
        ]
        self.decides_trivial, self.has_ceiling = dice.random() < 0.5, dice.random() < 0.5
        self.log = []
        """The votes that were taken and the amounts that were paid, in order."""

    def rules(self):
        found = []
        for guard in self.guards:
            requester = {"requester": "state.by"} if guard.excludes_requester else {}
            approvers = {**guard.circle[0], "required": guard.required, **requester}
            does = {} if approvers == {"required": 1} else {"approvers": approvers}
            found.append((f"> {guard.above}", does | ({"editable": []} if guard.is_locked else {})))
        found += [(f"<= {TRIVIAL}", {"decide": {"decision": "approve"}})] * self.decides_trivial
        found += [(f"> {CEILING}", {"decide": {"decision": "reject"}})] * self.has_ceiling
        return [
            {"name": f"{self.key}-{n}", "when": f'key == "{self.key}" && {self.field} {test}'}
            | does
            for n, (test, does) in enumerate(found)
            if does
        ]

    def graph_and_input(self, requester_id):
        prices, state = list(self.prices), {"amount": self.prices[0], "by": requester_id}

        @hg.hitl_node
        def refund(amount: int, by: str) -> str:
            """Pay the price of the moment."""
            price = prices.pop(0) if prices[1:] else prices[0]
            field = hg.ModifiableField("amount", "Amount", price, "number")
            answer = hg.raise_approval_with_edits(self.key, "Refund?", modifiable=[field])
            if answer["decision"] == "approve":
                if self.failures:
                    self.failures -= 1
                    raise ConnectionError
                self.log.append(answer.get("values", {}).get("amount", price))
            return "done"

        @hg.hitl_node
        def node(state):
            refund(**state)

        policy, inner = RetryPolicy(initial_interval=0, jitter=False), in_turn(node, state=State)
        if self.shape == "retried tool":
            retry = ToolRetryMiddleware(initial_delay=0).awrap_tool_call
            graph = in_turn(ToolNode([tool(refund)], awrap_tool_call=retry), state=MessagesState)
            call = {"id": "call", "name": "refund", "args": state}
            state = {"messages": [{"type": "ai", "content": "", "tool_calls": [call]}]}
        elif self.shape == "retried subgraph":
            graph = in_turn(lambda state: inner.invoke(state), state=State, retry_policy=policy)
        else:
            graph = in_turn(node, state=State, retry_policy=policy)
        return graph.copy({"checkpointer": InMemorySaver()}), state

    def next_vote(self, request, proposed):
        """Most people agree with the last vote, so that quorums are reached."""
        dice, last = self.dice, next(reversed(self._votes(self.log, request)), None)
        person = dice.choice([*sorted(STAFF), GUEST])
        is_asked_again = any(each.request != request for each in self._votes(self.log))
        if dice.random() < (0.25 if is_asked_again else 0.05):
            return Vote(request, person, None)
        amount = dice.choice([proposed, proposed, *AMOUNTS[1:]])
        amount = last.amount if last and dice.random() < 0.7 else amount
        return Vote(request, person, amount, amount != proposed)

    @property
    def paid(self):
        return [each for each in self.log if not isinstance(each, Vote)]

    def faults(self):
        if self.paid[1:]:
            yield "paid twice"
        for amount in self.paid:
            votes = self._votes(self.log[: self.log.index(amount)])
            if any(each.amount is None for each in votes):
                yield "paid after a rejection"
            requests = {each.request for each in votes} | {"one with no votes"}
            if not any(self._allows(amount, self._votes(votes, each)) for each in requests):
                yield "paid without the approval that it needed"

    def _allows(self, amount, votes):
        standing = {each.person: each for each in votes}.values()
        agreed = [each for each in standing if each.amount == amount]
        guards = [each for each in self.guards if amount > each.above]
        if self.has_ceiling and amount > CEILING:
            return False
        if self.decides_trivial and amount <= TRIVIAL and amount in self.prices:
            return True
        if any(each.is_locked for each in guards) and any(each.is_edit for each in agreed):
            return False
        eligible = STAFF.intersection(*(each.circle[1] for each in guards))
        eligible -= {self.requester for each in guards if each.excludes_requester}
        required = max([1, *(each.required for each in guards)])
        return len({each.person for each in agreed} & eligible) >= required

    @staticmethod
    def _votes(log, request=None):
        return [e for e in log if isinstance(e, Vote) and request in (None, e.request)]
