"""Any events in any order, at any times, leave the promises standing."""

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from pydantic_core import to_json

import hgateway_sdk as hg
from hgateway_bot.screens import cards
from hgateway_routing.jobs import schedule
from hgateway_routing.requests import events, lifecycle
from hgateway_routing.requests.base import Responder
from hgateway_routing.requests.records import Request
from hgateway_routing.requests.terms import Terms
from hgateway_routing.store.commit import _parse, serialize
from hgateway_sdk._content_base import content_to_wire
from hgateway_sdk._wire import Pickup, Question
from tests.support.repeats import examples

CONTENT = hg.ModifyApprovalContent(
    "Refund?", modifiable=[hg.ModifiableField("amount", "Amount", 5, hg.FieldType.NUMBER)]
)
APPROVE, REJECT = {"decision": "approve"}, {"decision": "reject"}
VALID = [APPROVE, {"decision": "approve", "values": {"amount": 2.5}}, REJECT]
INVALID = [{}, {"decision": "maybe"}, {"decision": "approve", "values": {"amount": "x"}}]
PERIOD = 60
# Two addresses are one place, as a channel's name and its ID are.
PLACES = {"#ops": "C1", "#c1": "C1", "#leads": "C2", "@ana": "D1", "#alerts": "C3"}

addresses = st.sampled_from(list(PLACES))
recipients = st.lists(addresses, min_size=1, max_size=3, unique=True).map(tuple)
people = st.sampled_from([Responder(id=f"U{n}", name=f"Person {n}") for n in range(3)])
responses = st.sampled_from([APPROVE] * 4 + VALID + INVALID)
pickups = st.sampled_from(
    [Pickup(), Pickup(envelope=True), Pickup(envelope=True, fetch=True), Pickup(queue="main")]
)
choice = st.integers(0, 11)


@st.composite
def terms(draw):
    secondary, ttl = draw(st.just(()) | recipients), draw(st.sampled_from([None, PERIOD]))
    escalates = bool(ttl and secondary and draw(st.booleans()))
    defaults = [None, REJECT] if escalates else [REJECT, APPROVE] if ttl else [None]
    return Terms(
        primary=draw(recipients),
        secondary=secondary,
        required=draw(st.integers(1, 3)),
        ttl=ttl,
        escalates=escalates,
        default_response=draw(st.sampled_from(defaults)),
        remind_every=draw(st.sampled_from([None, 25])),
        decision=draw(st.sampled_from([None] * 9 + [APPROVE])),
    )


class Life(RuleBasedStateMachine):
    """Keeps its own account of the jobs, the votes and what each card shows."""

    @initialize(terms=terms(), pickup=pickups)
    def register(self, terms, pickup):
        self.now, self.jobs, self.votes, self.shown = 1_700_000_000.5, {}, {}, {}
        self.outcome, self.posts = None, 0
        self.request = Request(
            id="hitl_00",
            agent="default",
            thread_id="thread",
            question=Question("review:1", "refund", 0),
            content=CONTENT,
            digest="first",
            pickup=pickup,
            terms=terms,
            created_at=self.now,
        )
        self.commit(lifecycle.opened(self.request))

    def apply(self, event):
        step = lifecycle.apply(self.request, event, self.now)
        self.commit(step)
        return step

    def commit(self, step):
        before, self.request = self.request, step.request
        self.jobs = {job: due for job, due in (self.jobs | step.work).items() if due is not None}
        closings = [each for each in step.audit if each["event"] in ("resolved", "withdrawn")]
        is_closing = self.request.outcome is not None and self.outcome is None
        assert len(closings) == is_closing
        if is_closing:
            self.outcome = self.request.outcome
            self.check_outcome(before)

    def check_outcome(self, before):
        outcome, terms = self.outcome, self.request.terms
        assert outcome.response in [*VALID, None]
        if outcome.source == "timeout":
            periods = 2 if terms.escalates else 1
            assert self.now >= before.created_at + periods * PERIOD
            assert outcome.response == terms.default_response
        elif before.deadline and (before.escalated or not terms.escalates):
            assert self.now < before.deadline
        if outcome.source == "human":
            voters = {each.id for each in outcome.responders}
            assert len(voters) == len(outcome.responders)
            assert len(voters) >= (1 if outcome.response == REJECT else terms.required)
            assert all(self.votes[voter] == outcome.response for voter in voters)

    def pending(self, *kinds):
        return [job for job in self.jobs if job.kind in kinds]

    def drawing(self, index):
        return cards.render(self.request, self.request.cards[index])

    @rule(seconds=st.sampled_from([1, 25, PERIOD - 1, PERIOD]), is_noticed=st.booleans())
    def time_passes(self, seconds, is_noticed):
        self.now += seconds
        for job in self.pending("tick"):
            if is_noticed and self.jobs[job] <= self.now:
                del self.jobs[job]
                self.apply(events.Tick())

    @rule(clicks=st.lists(st.tuples(people, responses), min_size=1, max_size=3))
    def people_answer(self, clicks):
        for person, response in clicks:
            if response in VALID:
                self.votes[person.id] = response
            try:
                step = self.apply(events.Answered(person, response))
            except hg.InvalidResponse:
                assert response in INVALID
                continue
            if not step.denial:
                agreeing = list(self.votes.values()).count(response)
                is_settled = response == REJECT or agreeing >= self.request.terms.required
                assert (self.outcome is not None) == is_settled

    @rule(event=st.sampled_from([events.AdminAnswered(APPROVE), events.Withdrawn("agent")]))
    def someone_else_closes_it(self, event):
        self.apply(event)

    @rule(person=people, to=addresses)
    def someone_forwards(self, person, to):
        self.apply(events.Forwarded(person, to))

    @rule(digest=st.sampled_from(["first", "second"]), pickup=pickups)
    def the_agent_registers_again(self, digest, pickup):
        self.apply(events.Reregistered(digest, pickup))

    @precondition(lambda self: self.pending("post"))
    @rule(pick=choice, fate=st.sampled_from(["posted", "posted", "unclear", "429", "failed"]))
    def a_post_is_tried(self, pick, fate):
        job = _picked(self.pending("post"), pick)
        channel = PLACES[self.request.cards[job.index].to]
        if self.request.cards[job.index].state == "pending":
            self.apply(events.PostBegan(job.index, channel))
        if self.request.cards[job.index].state != "pending":
            del self.jobs[job]
        elif fate == "unclear":
            self.apply(events.CardUncertain(job.index))
        elif fate == "429":
            self.apply(events.PostDeferred(job.index))
        elif fate == "failed":
            del self.jobs[job]
            self.apply(events.CardFailed(job.index, "archived", "#alerts" if pick % 2 else None))
        elif fate == "posted":
            del self.jobs[job]
            self.posts += 1
            self.apply(events.CardSeen(channel, f"{self.posts}.0", up_to_date=True))
            self.shown[job.index] = self.drawing(job.index)

    @rule(to=addresses)
    def an_unknown_card_is_clicked(self, to):
        self.posts += 1
        self.apply(events.CardSeen(PLACES[to], f"{self.posts}.0"))

    @precondition(lambda self: self.pending("redraw"))
    @rule(pick=choice, was_deleted=st.booleans())
    def a_card_is_redrawn(self, pick, was_deleted):
        job = _picked(self.pending("redraw"), pick)
        del self.jobs[job]
        if was_deleted:
            self.apply(events.CardFailed(job.index, "deleted", "#alerts" if pick % 2 else None))
        else:
            self.shown[job.index] = self.drawing(job.index)

    @precondition(lambda self: self.request.delivery)
    @rule(
        state=st.sampled_from(["sent", "delivered", "superseded", "failed", "missed", "retried"]),
        behind=st.integers(0, 1),
    )
    def there_is_news_of_the_delivery(self, state, behind):
        delivery = self.request.delivery
        if state == "missed":
            self.apply(events.AnswerMissed(delivery.round - behind))
        elif state == "retried":
            self.apply(events.DeliveryRetried())
        else:
            self.apply(events.DeliveryMoved(state, None, delivery.round - behind))
            assert not behind or self.request.delivery == delivery

    @invariant()
    def the_outcome_never_changes(self):
        assert self.request.outcome == self.outcome

    @invariant()
    def an_open_request_has_a_card_a_post_or_an_alert(self):
        is_live = any(card.state == "posted" for card in self.request.cards)
        is_alerted = any("reached nobody" in each for each in self.request.alerts)
        assert self.outcome or is_live or self.pending("post") or is_alerted

    @invariant()
    def every_unposted_card_and_every_alert_has_its_job(self):
        unposted = {i for i, card in enumerate(self.request.cards) if card.state == "pending"}
        assert unposted <= {job.index for job in self.pending("post")}
        assert len(self.pending("log_alert")) == len(self.request.alerts)

    @invariant()
    def a_deadline_has_its_timer(self):
        if self.request.deadline and not self.outcome:
            assert any(self.jobs[job] <= self.request.deadline for job in self.pending("tick"))

    @invariant()
    def an_undelivered_answer_has_one_job_unless_it_is_fetched(self):
        delivery, pickup = self.request.delivery, self.request.pickup
        assert (delivery is not None) == (self.request.state == "resolved")
        if delivery and delivery.state in ("waiting", "sent"):
            queues = [] if pickup.fetch else [schedule.DELIVERY]
            queues = [schedule.worker_queue("default", pickup.queue)] if pickup.queue else queues
            assert [job.queue for job in self.pending("deliver")] == queues
        if delivery and delivery.state == "failed":
            assert f"Delivery {delivery.round + 1} " in "".join(self.request.alerts)

    @invariant()
    def a_posted_card_is_true_or_will_be_redrawn(self):
        due = {job.index for job in self.pending("redraw")}
        for index, card in enumerate(self.request.cards):
            if card.state == "posted" and index not in due:
                assert self.shown.get(index) == self.drawing(index)

    @invariant()
    def the_record_comes_back_from_storage(self):
        content = to_json(
            content_to_wire(self.request.content) | {"evidence": self.request.evidence}
        )
        assert _parse(serialize(self.request), content) == self.request


def _picked(jobs, pick):
    return jobs[pick % len(jobs)]


TestLife = Life.TestCase
TestLife.settings = examples(200, stateful_step_count=30)
