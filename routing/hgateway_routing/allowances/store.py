"""The counters of budgets and grants, and which agents are paused."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel
from pydantic_core import to_json

from hgateway_sdk._shared import is_refusal

from ..audit.events import own_event
from ..errors import Withheld
from ..requests.base import Responder
from ..requests.records import Request
from ..requests.terms import Charge
from ..requests.transition import Transition
from ..rules.rules import Rule
from ..store.keyspace import Keyspace
from .lifecycle import counter_of
from .limits import MOST_BY, budget_counter, has_room, still_counted

# A grant's last uses are counted on its card after it has ended.
_COUNTER_SECONDS = 86400
_PAUSED = "the agent is paused"


class Pause(BaseModel):
    by: str
    at: float
    reason: str | None = None


class PauseChange(BaseModel):
    """The audit event of a pause, or of its end."""

    event: Literal["paused", "unpaused"]
    agent: str
    at: float
    user: str
    verified_by: str | None = None
    comment: str | None = None

    @property
    def by(self) -> Responder:
        return Responder(id=self.user, name=self.user, verified_by=self.verified_by)


@dataclass(frozen=True)
class BudgetUse:
    """What a budget counts now, and when the oldest of that stops counting."""

    rule: str
    by: str
    used: float
    most: float
    eases_at: float


def _budget_use(counter: dict[str, str], now: float) -> BudgetUse | None:
    period, entries = int(counter["per"]), (each.split(":") for each in counter["spent"].split())
    spent = still_counted(((int(at), float(amount)) for at, amount in entries), now, period)
    if not spent:
        return None
    used, eases_at = math.fsum(amount for _, amount in spent), (spent[0][0] + period) / 1000
    return BudgetUse(counter["rule"], counter["by"], used, float(counter["most"]), eases_at)


def _under(rules: Sequence[Rule], name: str, counter: dict[str, str]) -> dict[str, str] | None:
    """Give a counter its rule's present limit and period. `None` if no rule charges it now."""
    owner, by = counter.get("rule", "").removesuffix(" (observed)"), counter.get("by", "")
    budget = next((rule.budget for rule in rules if rule.name == owner), None)
    if not budget or (by and not budget.by):
        return None
    if len(by) < MOST_BY and not name.startswith(budget_counter(owner, budget, by)):
        return None
    return counter | {"most": str(budget.most), "per": str(math.ceil(budget.per * 1000))}


def spending(step: Transition) -> dict[str, Any]:
    """Build the part of a commit's plan that `_allowances.lua` checks if no person said yes."""
    outcome = step.request.outcome
    if outcome is None or (step.before and step.before.outcome):
        return {}
    if outcome.source not in ("policy", "timeout") or is_refusal(outcome.response):
        return {}
    return {"spend": spent_by(step.request.agent, step.charges)}


def spent_by(agent: str, charges: Sequence[Charge]) -> dict[str, Any]:
    """Return the arguments of `spend` in `_allowances.lua`."""
    return {"agent": agent, "charges": [*map(_for_script, charges)]}


def _for_script(charge: Charge) -> dict[str, str]:
    taken = {"counter": charge.counter, "amount": f"{charge.amount:.17g}"}
    limit = {"most": str(charge.most), "per": str(math.ceil(charge.per * 1000))}
    return taken | ({"rule": charge.rule, "by": charge.by, **limit} if charge.per else {})


def withheld(charges: Sequence[Charge], obstacle: int) -> Withheld:
    if obstacle == 0:
        return Withheld(_PAUSED)
    return used_up(charges[obstacle - 1])


def used_up(charge: Charge) -> Withheld:
    rule = charge.rule
    return Withheld(f"the budget of rule {rule} is spent" if rule else "the grant has ended")


def grant_counting(step: Transition, keyspace: Keyspace) -> list[tuple[object, ...]]:
    """Build the commands that open or close a grant's counter, in its record's commit."""
    grant, before = step.request.grant, step.before and step.before.grant
    name = counter_of(step.request.id)
    if grant is None or (before and before.ended == grant.ended):
        return []
    ends = 0 if grant.ended else math.floor(grant.until * 1000)
    return [
        ("HSET", keyspace.key(name), "most", grant.uses, "ends", ends),
        ("ZADD", keyspace.key("expiries"), math.ceil(grant.until + _COUNTER_SECONDS) * 1000, name),
    ]


class AllowanceStore:
    def __init__(self, keyspace: Keyspace) -> None:
        self._keyspace = keyspace
        self._redis: Any = keyspace.redis
        self._key = keyspace.key
        self._pause = keyspace.script("store/_even_when_full", "audit/_stream", "allowances/pause")
        self._observe = keyspace.script(
            "jobs/_lanes", "store/_expiry", "allowances/_allowances", "allowances/observe"
        )

    async def check(self, request: Request) -> Request:
        """Raise `Withheld` where the commit of this new request would, but spend nothing."""
        if request.terms.decision is None or is_refusal(request.terms.decision):
            return request
        if request.agent in await self.paused():
            raise Withheld(_PAUSED)
        now = await self._keyspace.now() * 1000
        for charge in request.terms.charges:
            counter = await self._redis.hgetall(self._key(charge.counter))
            if charge.per:
                period = {"per": str(math.ceil(charge.per * 1000))}
                use = _budget_use(counter | period, now) if counter else None
                fits = has_room(charge, use.used if use else 0)
            else:
                is_live = int(counter.get("ends", 0)) > now
                fits = is_live and float(counter.get("used", 0)) < float(counter["most"])
            if not fits:
                raise used_up(charge)
        return request

    async def spend_observed(self, agent: str, charges: Sequence[Charge]) -> None:
        """Count against copies of these budgets, which hold nothing back. Raises `Withheld`."""
        copies = (
            each.but(counter=f"{each.counter}:observed", rule=f"{each.rule} (observed)")
            for each in charges
        )
        obstacle = await self._observe(agent, to_json([*map(_for_script, copies)]))
        if obstacle is not None:
            raise withheld(charges, obstacle)

    async def live_grants(self, agent: str | None = None, key: str | None = None) -> list[str]:
        """List the request ids of live grants: all of them, or those for one agent's key."""
        start = "" if agent is None else f"{agent}\n{key}\n"
        bounds = (f"[{start}", f"({start[:-1]}\v") if start else ("-", "+")
        members = await self._redis.zrangebylex(self._key("grants"), *bounds)
        return [member.rpartition("\n")[2] for member in members]

    async def forget_grant(self, request_id: str) -> None:
        """Drop the grant of a request that has been purged."""
        members = await self._redis.zrange(self._key("grants"), 0, -1)
        if stale := [each for each in members if each.endswith(f"\n{request_id}")]:
            await self._redis.zrem(self._key("grants"), *stale)

    async def uses(self, request_id: str) -> int:
        return int(await self._redis.hget(self._key(counter_of(request_id)), "used") or 0)

    async def budgets(self, rules: Sequence[Rule], most: int = 200) -> list[BudgetUse]:
        """Return these rules' budgets that count something, those that empty soonest first."""
        now = await self._keyspace.now() * 1000
        names = await self._redis.zrangebyscore(self._key("budgets"), now, "+inf", 0, most)
        async with self._redis.pipeline(transaction=False) as pipeline:
            for name in names:
                pipeline.hgetall(self._key(name))
            counters = await pipeline.execute()
        current = (_under(rules, *each) for each in zip(names, counters, strict=True))
        return [use for each in current if each and (use := _budget_use(each, now))]

    async def paused(self) -> dict[str, Pause]:
        found = await self._redis.hgetall(self._key("paused"))
        return {agent: Pause.model_validate_json(each) for agent, each in found.items()}

    async def recent_pauses(self) -> list[PauseChange]:
        """Return the latest pauses and their ends, newest first. The audit has them all."""
        found = await self._redis.lrange(self._key("pauses"), 0, -1)
        return [PauseChange.model_validate_json(each) for each in found]

    async def set_paused(
        self, agent: str, by: Responder, reason: str | None, *, is_paused: bool
    ) -> None:
        pause = Pause(by=by.id, at=round(await self._keyspace.now(), 3), reason=reason)
        about = {"agent": agent, "user": by.id, **by.model_dump(include={"verified_by"})}
        event = own_event(pause.at, "paused" if is_paused else "unpaused", **about, comment=reason)
        stored = pause.model_dump_json() if is_paused else ""
        await self._keyspace.replication.confirmed(
            lambda: self._pause(agent, stored, to_json(event)), lambda _: is_paused
        )
