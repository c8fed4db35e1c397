"""Where a rule or approvers apply, nothing but the gateway's answer approves."""

import asyncio

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.types import Command, interrupt

import hgateway_sdk as hg
from hgateway_sdk._client.transport import Registrar
from tests.binding.test_replays import LARGE, nth_card
from tests.graphs import effects
from tests.support.agents import THREAD, click, shows
from tests.support.threads import request_of

APPROVE, REJECT = {"decision": "approve"}, {"decision": "reject"}
PAYMENTS = {"name": "payments", "when": 'key == "pay"', "channels": "#ops"}
TWO = {**PAYMENTS, "approvers": {"required": 2}}
MAILS = [("mail", {"to": "alma"}), ("mail", {"to": "bo"})]


class App:
    """An application that runs a graph, and resumes it, by itself."""

    def __init__(self, graph, world, thread_id="thread-1"):
        self.graph = graph.copy({"checkpointer": InMemorySaver()})
        self.config, self._world = {"configurable": {"thread_id": thread_id}}, str(world.folder)

    async def start(self, *calls):
        calls = [
            {"id": f"call{n}", "name": tool, "args": args | {"world": self._world}}
            for n, (tool, args) in enumerate(calls)
        ]
        messages = {"messages": [{"type": "ai", "content": "", "tool_calls": calls}]}
        return await self.graph.ainvoke(messages if calls else {"world": self._world}, self.config)

    async def resume(self, value, config=None):
        return await self.graph.ainvoke(Command(resume=value), config or self.config)

    async def resume_by_id(self, value, config=None):
        pause = (await self.graph.aget_state(config or self.config)).interrupts[0]
        return await self.resume({pause.id: value}, config)

    @property
    def is_paused(self):
        return bool(self.graph.get_state(self.config).interrupts)


@pytest.fixture(autouse=True)
def _a_price(world):
    world["price"] = 40


async def approved(gateway, slack, card):
    await slack.person("ana").click(card, "Approve")
    return (await gateway.outcome(request_of(card)))["envelope"]


async def made_up(gateway, card):
    request = await gateway.core.store.get(request_of(card))
    return {
        "__hgateway_answer__": 1,
        "hitl_instance_id": request.id,
        "question": vars(request.question),
        "response": APPROVE,
        "resolution": {"source": "human"},
        "content_digest": request.digest,
    }


@pytest.mark.parametrize("how", ["resume", "resume_by_id"])
@pytest.mark.parametrize(
    ("graph", "calls"),
    [(effects.priced, []), (effects.retried_subgraph, []), (effects.tools, MAILS)],
    ids=["node", "subgraph", "tools"],
)
async def test_neither_a_bare_approval_nor_a_made_up_envelope_counts(
    ruled, world, slack, graph, calls, how
):
    gateway, app = await ruled(TWO), App(graph, world)
    await app.start(*calls)
    card = await nth_card(slack, len(calls) or 1)

    for value in (APPROVE, await made_up(gateway, card), [await made_up(gateway, card)], APPROVE):
        await getattr(app, how)(value)
        assert (world.effects, app.is_paused) == ([], True)
    assert len(await gateway.in_stage("pending")) == len(slack.messages("#ops"))


@pytest.mark.parametrize("runner", ["arun", "worker", "server"], indirect=True)
async def test_the_card_still_answers_after_one_was_skipped(runner, world, slack):
    runner.rules = [PAYMENTS]
    await runner.start("priced")
    card = await nth_card(slack, 1)
    await runner.resume_locally(APPROVE)
    assert world.effects == []

    await slack.person("ana").click(card, "Approve")
    await runner.ends()
    assert world.effects == ["paid 40"]


async def test_the_agents_own_approvers_count_too_in_a_task(ruled, world):
    @task
    @hg.hitl_node
    async def pay():
        return hg.raise_approval("pay", "Pay?", approvers=hg.Approvers(required=2))

    @entrypoint()
    async def graph(state):
        return await pay()

    await ruled()
    await (app := App(graph, world)).start()

    assert "__interrupt__" in await app.resume(APPROVE)
    assert await app.resume(REJECT) == REJECT


@pytest.mark.parametrize("is_relabelled", [False, True])
async def test_another_threads_envelope_does_not_count(ruled, world, slack, is_relabelled):
    gateway = await ruled(PAYMENTS)
    await App(effects.priced, world, "other").start()
    envelope = await approved(gateway, slack, await nth_card(slack, 1))
    await (app := App(effects.priced, world)).start()
    if is_relabelled:
        envelope["question"] = (await made_up(gateway, await nth_card(slack, 2)))["question"]

    await app.resume(envelope)
    assert (world.effects, app.is_paused) == ([], True)


async def test_nor_does_it_on_a_copy_of_its_thread(ruled, world, slack):
    gateway, app = await ruled(PAYMENTS), App(effects.priced, world)
    await app.start()
    saver, copy = app.graph.checkpointer, {"configurable": {"thread_id": "copy"}}
    saver.storage["copy"] = saver.storage["thread-1"].copy()
    for kept in (saver.writes, saver.blobs):
        kept.update({("copy", *key[1:]): each for key, each in kept.items()})

    await app.resume(await approved(gateway, slack, await nth_card(slack, 1)), copy)
    await nth_card(slack, 2)
    assert world.effects == []


async def test_nor_does_a_neighbours(ruled, world, slack):
    gateway, app = await ruled(PAYMENTS), App(effects.tools, world)
    await app.start(*MAILS)
    cards = [await slack.wait_for_message("#ops", f"Mail {to}?") for to in ("alma", "bo")]
    envelope = await approved(gateway, slack, cards[0])

    await app.resume(
        [envelope, envelope | {"question": (await made_up(gateway, cards[1]))["question"]}]
    )
    assert (world.effects, app.is_paused) == (["mailed alma"], True)


async def test_an_envelope_cannot_be_given_other_values(ruled, world, slack):
    gateway, app = await ruled({**PAYMENTS, "when": "true"}), App(effects.edited, world)
    await app.start()
    envelope = await approved(gateway, slack, await nth_card(slack, 1))

    await app.resume(envelope | {"response": {**APPROVE, "values": {"amount": 9000}}})
    assert world.effects == []
    await app.resume(envelope)
    assert world.effects == ["paid 900"]


async def test_a_confirmed_answer_replays_with_no_gateway(ruled, world, slack):
    gateway, app = await ruled(PAYMENTS), App(effects.priced, world)
    await app.start()
    world["failures"] = 1
    with pytest.raises(ConnectionError):
        await app.resume(await approved(gateway, slack, await nth_card(slack, 1)))
    await gateway.stop()

    await app.graph.ainvoke(None, THREAD)
    assert world.effects == ["paid 40"]


async def test_an_outage_does_not_hand_the_question_back(ruled, world, slack, monkeypatch):
    gateway, app = await ruled(TWO), App(effects.priced, world)
    await app.start()
    envelope = await made_up(gateway, await nth_card(slack, 1))
    await gateway.stop()
    monkeypatch.setenv("HGATEWAY_TIMEOUT_SECONDS", "0.05")
    hg.init()

    for value in (APPROVE, envelope, APPROVE):
        await app.resume(value)
        assert (world.effects, app.is_paused) == ([], True)
    await app.resume(REJECT)
    assert (world.effects, app.is_paused) == ([], False)


async def test_a_question_that_never_reached_the_gateway_is_the_agents(ruled, world, monkeypatch):
    await (await ruled(TWO)).stop()
    monkeypatch.setenv("HGATEWAY_TIMEOUT_SECONDS", "0.05")
    hg.init()
    await (app := App(effects.priced, world)).start()

    await app.resume(APPROVE)
    assert world.effects == ["paid 40"]


async def test_one_that_a_rule_cannot_be_kept_for_is_not(ruled, world):
    @hg.hitl_node
    def pick(state):
        options = [hg.Choice("pay", "Pay"), hg.Choice("hold", "Hold")]
        world.work(hg.raise_pick_one_option("pay", "Pay?", options=options, fallback="Pay?"))

    await ruled(TWO)
    await (app := App(effects.in_turn(pick), world)).start()

    for _ in range(2):
        await app.resume({"selected": "pay"})
    assert (world.effects, app.is_paused) == ([], True)


async def test_nor_is_one_whose_card_was_withdrawn(ruled, world, slack):
    gateway, app = await ruled(TWO), App(effects.priced, world)
    await app.start()
    await gateway.http.delete(f"/api/v1/sdk/hitl/{request_of(await nth_card(slack, 1))}")

    for _ in range(2):
        await app.resume(APPROVE)
    assert (world.effects, app.is_paused) == ([], True)


async def test_an_update_of_the_state_does_not_get_around_it(ruled, world):
    await ruled(TWO)
    await (app := App(effects.priced, world)).start()
    app.graph.update_state(THREAD, {"log": ["checked"]})

    await app.resume(APPROVE)
    assert (world.effects, app.is_paused) == ([], True)


async def test_a_local_refusal_stands_and_closes_the_card(ruled, world, slack):
    await ruled(TWO)
    await (app := App(effects.priced, world)).start()
    card = await nth_card(slack, 1)

    await app.resume(REJECT)
    assert (world.effects, app.is_paused) == ([], False)
    await shows(slack, card, "refused in the agent's own application")


async def test_where_no_rule_applies_so_does_an_approval(ruled, world, slack):
    await ruled(LARGE)
    await (app := App(effects.edited, world)).start()
    card = await nth_card(slack, 1)

    await app.resume({**APPROVE, "values": {"amount": 9000}})
    assert world.effects == []
    await app.resume({**APPROVE, "values": {"amount": 800}})
    assert world.effects == ["paid 800"]
    await shows(slack, card, "Withdrawn")


async def test_but_not_for_content_that_has_changed_into_a_rules_reach(ruled, world, slack):
    await ruled({**TWO, "when": 'content.prompt == "Pay 4000?"'})
    world["next_price"] = 4000
    await (app := App(effects.priced, world)).start()
    await nth_card(slack, 1)

    for _ in range(2):
        await app.resume(APPROVE)
    assert "4000" in (await nth_card(slack, 2)).text
    assert world.effects == []


async def test_nor_once_a_person_has_refused(ruled, world, slack):
    await ruled()
    await (app := App(effects.priced, world)).start()
    await click(slack, "Pay 40?", "Reject")

    await app.resume(APPROVE)
    assert world.effects == []


async def test_a_pause_that_was_saved_without_the_mark_is_checked_too(ruled, world, monkeypatch):
    await ruled(TWO)
    with monkeypatch.context() as as_before:
        as_before.setattr("hgateway_sdk._langgraph.pausing.needs_gateway", lambda ack: False)
        await (app := App(effects.priced, world)).start()

    await app.resume(APPROVE)
    assert (world.effects, app.is_paused) == ([], True)


async def test_an_injected_client_confirms_its_own_answers(ruled, world, slack, monkeypatch):
    gateway = await ruled(PAYMENTS)
    own = Registrar.default
    client = hg.GatewayClient(own.transport, agent_api_key=own.api_key)
    monkeypatch.setattr(Registrar, "default", None)
    monkeypatch.delenv("HGATEWAY_AGENT_API_KEY")

    @hg.hitl_node
    async def pay(state):
        world.work(client.raise_interrupt("pay", hg.BinaryApprovalContent("Pay?"))["decision"])

    await (app := App(effects.in_turn(pay), world)).start()
    await app.resume(await approved(gateway, slack, await nth_card(slack, 1)))
    assert world.effects == ["approve"]


@pytest.mark.parametrize("how", ["resume", "resume_by_id"])
@pytest.mark.parametrize("again", [REJECT, APPROVE])
@pytest.mark.parametrize(
    "graph",
    [effects.priced, effects.in_turn(hg.hitl_node(lambda state: effects.priced.invoke(state)))],
    ids=["node", "subgraph"],
)
async def test_an_answered_checkpoint_takes_no_second_answer(
    ruled, world, slack, graph, how, again
):
    gateway, app = await ruled(), App(graph, world)
    await app.start()
    paused = app.graph.get_state(THREAD)
    await app.resume_by_id(await approved(gateway, slack, await nth_card(slack, 1)))

    value = again if how == "resume" else {paused.interrupts[0].id: again}
    with pytest.raises(hg.AnswerUnused, match="answered at this checkpoint already"):
        await app.resume(value, paused.config)
    assert world.effects == ["paid 40"]


@pytest.mark.parametrize("how", ["resume", "resume_by_id"])
@pytest.mark.parametrize("graph", [effects.priced, effects.retried_subgraph], ids=["node", "retry"])
async def test_failed_work_is_not_repeated_for_a_refusal(ruled, world, slack, graph, how):
    gateway, app = await ruled(), App(graph, world)
    await app.start()
    world["failures"] = 1
    envelope = await approved(gateway, slack, await nth_card(slack, 1))
    await asyncio.gather(app.resume_by_id(envelope), return_exceptions=True)

    with pytest.raises(hg.AnswerUnused):
        await getattr(app, how)(REJECT)
    assert world.effects == []


async def test_a_bare_value_sent_twice_to_one_pause_answers_one_question(ruled, world):
    await ruled()
    await (app := App(effects.tools, world)).start(("wipe", {}))
    answer = {app.graph.get_state(THREAD).interrupts[0].id: APPROVE}

    for _ in range(2):
        await app.resume(answer)
    assert (world.effects, app.is_paused) == ([], True)


async def test_a_repeated_envelope_does_not_answer_a_plain_interrupt(ruled, world, slack):
    @hg.hitl_node
    def pay(state):
        if effects.approves("Pay 40?") and interrupt("Are you sure?"):
            world.work("paid 40")

    gateway = await ruled()
    await (app := App(effects.in_turn(pay), world)).start()
    first = app.graph.get_state(THREAD).interrupts[0].id
    answer = {first: await approved(gateway, slack, await nth_card(slack, 1))}

    for _ in range(2):
        await app.resume(answer)
    assert (world.effects, app.is_paused) == ([], True)
    await app.resume(True)
    assert world.effects == ["paid 40"]


@pytest.mark.parametrize("times_asked", [1, 2])
async def test_a_skipped_interrupts_value_does_not_answer_a_question(
    ruled, world, slack, times_asked
):
    turns = [True] * times_asked

    @hg.hitl_node
    def pay(state):
        if turns and turns.pop():
            interrupt("Go on?")
        if effects.approves("Pay 40?"):
            world.work("paid 40")

    await ruled(TWO)
    await (app := App(effects.in_turn(pay), world)).start()
    for _ in range(3):
        await app.resume(APPROVE)
        assert (world.effects, app.is_paused) == ([], True)
    await nth_card(slack, 1)


@pytest.mark.parametrize("by", ["application", "person"])
async def test_an_approval_does_not_cover_a_replay_that_needs_two(ruled, world, slack, by):
    required = [2, 1]

    @hg.hitl_node
    def pay(state):
        approvers = hg.Approvers(required=required.pop())
        world.work(hg.raise_approval("pay", "Pay?", channels="#ops", approvers=approvers))

    gateway = await ruled()
    await (app := App(effects.in_turn(pay), world)).start()
    card = await nth_card(slack, 1)
    await app.resume(await approved(gateway, slack, card) if by == "person" else APPROVE)
    await nth_card(slack, 2)
    assert (world.effects, app.is_paused) == ([], True)


SIZES = [hg.Choice("some", "Some"), hg.Choice("all", "All")]


async def asked_twice(ruled, world, content, responses):
    @hg.hitl_node
    def ask(state):
        return {"log": [hg.raise_interrupt("pay", content) for _ in range(2)]}

    await ruled()
    await (app := App(effects.in_turn(ask), world)).start()
    return [await app.resume(each) for each in responses][-1]["log"]


@pytest.mark.parametrize(
    ("content", "responses"),
    [
        (hg.SingleDecisionContent("Pay?", SIZES), [{"selected": "some"}, {"selected": "all"}]),
        (hg.BinaryApprovalContent("Pay?", SIZES), [{"decision": "some"}] * 2),
    ],
)
async def test_a_loop_that_is_no_retry_gets_each_answer(ruled, world, content, responses):
    assert await asked_twice(ruled, world, content, responses) == responses


async def test_one_approval_is_not_used_for_two_that_differ(ruled, world):
    content = hg.BinaryApprovalContent("Pay?", SIZES)
    with pytest.raises(hg.AnswerUnused, match="asked twice alike"):
        await asked_twice(ruled, world, content, [{"decision": "some"}, {"decision": "all"}])


@pytest.mark.parametrize(
    ("first", "then"),
    [
        (None, hg.Approvers(required=2)),
        (None, hg.Approvers(users=["ben@example.com"])),
        (hg.Approvers(users=["ana@example.com"]), hg.Approvers(users=["ben@example.com"])),
    ],
)
async def test_an_approval_holds_only_under_its_own_approvers(ruled, world, slack, first, then):
    approvers = [first]

    @task
    @hg.hitl_node
    async def pay():
        return hg.raise_approval("pay", "Pay?", approvers=approvers[-1])

    @entrypoint()
    async def graph(state):
        return await pay()

    gateway = await ruled()
    await (app := App(graph, world)).start()
    envelope = await approved(gateway, slack, await nth_card(slack, 1))
    approvers.append(then)

    assert "__interrupt__" in await app.resume(envelope)
    await nth_card(slack, 2)
