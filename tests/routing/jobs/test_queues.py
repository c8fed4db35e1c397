"""Lanes and leases, on a Redis that no worker is reading."""

import asyncio
import random
import uuid
from importlib.resources import files

import pytest
from redis.asyncio import Redis

import hgateway_sdk as hg
from hgateway_routing.jobs.queues import DONE, Next, Pace, Queues
from hgateway_routing.jobs.schedule import BULK_LANE, DELIVERY, SLACK, Job, worker_queue
from hgateway_routing.jobs.workers import Workers
from hgateway_routing.requests import events
from hgateway_routing.requests.base import Responder
from hgateway_routing.requests.records import Request
from hgateway_routing.requests.terms import Terms
from hgateway_routing.store.commit import Store
from hgateway_routing.store.keyspace import Keyspace
from hgateway_routing.store.signals import Signals
from hgateway_sdk._wire import Pickup, Question
from tests.routing.store.snapshots import KEPT
from tests.support.harness import eventually

APPROVED = events.Answered(Responder(id="U1", name="Ana"), {"decision": "approve"})


@pytest.fixture
async def keyspace(redis_url, redis_prefix):
    async with Redis.from_url(redis_url, decode_responses=True, protocol=2) as redis:
        yield Keyspace(redis, redis_prefix)


@pytest.fixture
def store(keyspace):
    return Store(keyspace, KEPT, observe=lambda step: None)


@pytest.fixture
def queues(keyspace):
    return Queues(keyspace, lease_seconds=600)


@pytest.fixture
def create(keyspace, store):
    async def create(thread="t", to="#ops", agent="a"):
        request = Request(
            id=uuid.uuid4().hex,
            agent=agent,
            thread_id=thread,
            question=Question("", "k", 0),
            content=hg.BinaryApprovalContent("Ship it?"),
            digest="d",
            terms=Terms(primary=(to,)),
            created_at=await keyspace.now(),
        )
        return (await store.create(request, {}, None)).id

    return create


async def claimed(queues, queue):
    return (await queues.claim(queue, 100))[0]


async def test_a_thread_is_lent_to_one_worker_at_a_time(store, queues, create):
    for thread in ("t", "t", "u"):
        await store.apply(await create(thread), APPROVED)

    leases = await claimed(queues, DELIVERY)
    assert sorted(lease.job.lane for lease in leases) == ["a/t", "a/u"]
    assert await claimed(queues, DELIVERY) == []

    for lease in leases:
        await queues.finish(lease, DONE)
    assert [lease.job.lane for lease in await claimed(queues, DELIVERY)] == ["a/t"]


async def test_finishing_does_not_erase_work_scheduled_meanwhile(store, queues, create):
    await store.apply(request_id := await create(), APPROVED)
    (lease,) = await claimed(queues, DELIVERY)

    await store.apply(request_id, events.Reregistered("d", Pickup()))
    await queues.finish(lease, DONE)

    assert [again.job for again in await claimed(queues, DELIVERY)] == [lease.job]


async def test_a_lapsed_lease_is_taken_over_and_cannot_finish(keyspace, queues, create):
    await create()
    (lapsed,) = await claimed(Queues(keyspace, lease_seconds=0.01), SLACK)

    (successor,) = await eventually(lambda: claimed(queues, SLACK))
    await queues.finish(lapsed, DONE)

    assert successor.job == lapsed.job
    assert (await queues.renew(lapsed), await queues.renew(successor)) == (False, True)


async def test_a_stop_during_a_claim_leaves_no_job_leased(keyspace, queues, create, monkeypatch):
    request_id, done, claim = await create(), [], queues.claim

    async def claim_and_stop(*given):
        found = await claim(*given)
        running.cancel()
        await asyncio.sleep(0)
        return found

    async def post(job):
        done.append(job.request_id)
        return Next(retry=0)

    workers = Workers(SLACK, {"post": post}, queues, Signals(keyspace))
    with monkeypatch.context() as patch:
        patch.setattr(queues, "claim", claim_and_stop)
        await asyncio.wait([running := asyncio.create_task(workers.run())])
    await workers.drain(30)

    assert done == [request_id] and await claimed(queues, SLACK)


async def test_a_paced_lane_rests_after_its_burst(queues, create):
    for _ in range(5):
        await create()

    done = 0
    while leases := await claimed(queues, SLACK):
        await queues.finish(leases[0], Next(pace=Pace(interval=600, burst=3)))
        done += 1

    assert done == 3
    assert (await queues.claim(SLACK, 1))[1] > 500


async def test_the_redraw_after_a_click_does_not_queue_behind_bulk_work(store, queues, create):
    withdrawn, clicked = await create(), await create()
    for request_id, event in ((withdrawn, events.Withdrawn("agent")), (clicked, APPROVED)):
        await store.apply(request_id, events.PostBegan(0, "C1"))
        await store.apply(request_id, events.CardSeen("C1", request_id, up_to_date=True))
        await store.apply(request_id, event)

    redraws = [each.job for each in await claimed(queues, SLACK) if each.job.kind == "redraw"]

    assert {job.request_id: job.lane for job in redraws} == {
        withdrawn: f"a|{BULK_LANE}",
        clicked: "a|redraw/C1",
    }


async def test_a_finished_request_leaves_no_lasting_key(keyspace, store, queues, create):
    await store.apply(request_id := await create(), APPROVED)
    await store.apply(request_id, events.DeliveryMoved("delivered"))
    for lease in await claimed(queues, SLACK):
        await queues.finish(lease, DONE)

    keys = await keyspace.redis.keys(keyspace.key("*"))
    lasting = {key for key in keys if await keyspace.redis.ttl(key) < 0}
    # The gateway itself expires the counters that it lists.
    lasting -= set(map(keyspace.key, await keyspace.redis.zrange(keyspace.key("expiries"), 0, -1)))

    kept = "audit", "audit:state", "stage:finished", "counted", "expiries"
    assert lasting == set(map(keyspace.key, kept))


async def test_a_worker_that_takes_over_a_sent_answer_gets_its_job(store, queues, create):
    await store.apply(request_id := await create(), APPROVED)
    await store.apply(request_id, events.DeliveryMoved("sent"))

    await store.apply(request_id, events.Reregistered("d", Pickup(queue="main")))

    assert await claimed(queues, DELIVERY) == []
    assert len(await claimed(queues, worker_queue("a", "main"))) == 1


async def test_late_news_of_sending_does_not_reopen_a_delivery(store, create):
    await store.apply(request_id := await create(), APPROVED)
    await store.apply(request_id, events.DeliveryMoved("superseded"))

    step = await store.apply(request_id, events.DeliveryMoved("sent"))

    assert step.request.delivery.state == "superseded"


async def turns(queues, count):
    """The next jobs in Slack's queue, of which only one may be on offer at a time."""
    taken = []
    for _ in range(count):
        (lease,) = await claimed(queues, SLACK)
        assert await claimed(queues, SLACK) == []
        await queues.finish(lease, DONE)
        taken.append(lease)
    return taken


async def test_a_turn_that_slack_puts_off_is_not_lost(queues, create):
    for agent in ("a", "a", "a", "b"):
        await create(agent=agent)
    served = []
    for then in (DONE, Next(retry=0, keeps_turn=True), DONE, DONE):
        ((lease,), _) = await queues.claim(SLACK, 10)
        served.append(lease.job.lane[0])
        await queues.finish(lease, then)

    assert served == ["a", "b", "b", "a"]


async def test_agents_take_turns_at_a_channel(queues, create):
    for agent in "aaaaabbc":
        await create(agent=agent)

    assert "".join(lease.owner for lease in await turns(queues, 8)) == "abcabaaa"


async def test_an_agent_that_comes_during_anothers_post_is_next(queues, create):
    for _ in range(3):
        await create()
    (running,) = await claimed(queues, SLACK)

    await create(agent="b")
    assert await claimed(queues, SLACK) == []
    await queues.finish(running, DONE)

    assert [lease.owner for lease in await turns(queues, 3)] == ["b", "a", "a"]


async def test_an_agents_own_cards_keep_their_order(queues, create, keyspace):
    ids = []
    for _ in range(4):
        ids.append(await create())
        await create(agent="b")
        made = await keyspace.now()
        while await keyspace.now() < made + 0.001:
            pass

    assert [each.job.request_id for each in await turns(queues, 8) if each.owner == "a"] == ids


async def test_agents_share_a_channels_pace(queues, create):
    for agent in "aabb":
        await create(agent=agent)

    done = 0
    while leases := await claimed(queues, SLACK):
        await queues.finish(leases[0], Next(pace=Pace(interval=600, burst=3)))
        done += 1

    assert done == 3


async def test_closed_requests_are_posted_last(store, queues, create):
    ids = [await create(agent=agent) for agent in "aaaab"]
    for request_id in ids[:2]:
        await store.apply(request_id, APPROVED)

    posted = [lease.job.request_id for lease in await turns(queues, 5)]

    assert set(posted[3:]) == set(ids[:2])


@pytest.mark.parametrize("queue", ["clock", DELIVERY, SLACK])
async def test_an_agent_at_its_share_of_the_workers_holds_up_no_other(queues, queue):
    mark = "|" if queue == SLACK else "/"
    await queues.schedule(*(Job(queue, f"a{mark}{n}", "log_alert", "id") for n in range(50)))
    await queues.schedule(Job(queue, f"b{mark}now", "log_alert", "id"))
    await queues.schedule(Job(queue, f"b{mark}later", "log_alert", "id"), after=100)

    leases, wait = await queues.claim(queue, 4, {"a": 3})

    assert sorted(lease.owner for lease in leases) == ["a", "b"]
    assert 50 < wait <= 100


async def test_a_job_that_cannot_be_read_stops_no_other(keyspace, queues, create):
    await keyspace.redis.zadd(
        keyspace.key("lane", SLACK, "a|post/#ops"), {"post x not-a-number": 1}
    )
    request_id = await create()

    (lease,) = await eventually(lambda: claimed(queues, SLACK))

    assert lease.job.request_id == request_id


@pytest.mark.parametrize("lane", ["unowned", "a/owned", "a|shared"])
async def test_a_lane_is_never_queued_for_later_than_its_next_job(keyspace, lane):
    lanes = (files("hgateway_routing") / "jobs/_lanes.lua").read_text()
    then_compare = """
        local lane, job, way = ARGV[1], ARGV[2], ARGV[4]
        if way == 'lapsed' then
          redis.call('ZADD', lane_key('q', lane), RUNNING, job)
          requeue('q', lane)
        else
          schedule('q', lane, job, ranked(now + ARGV[3], way))
        end
        local queued = redis.call('ZSCORE', queue_key('q'), lane)
        return math.max(now, queued) <= math.max(now, select(2, next_job('q', lane)))
    """
    chance = random.Random(lane)
    ways = [(0, "urgent"), (0, "low"), (0, "lapsed"), *((n * 60_000, "normal") for n in range(9))]
    for _ in range(25):
        for job in chance.choices("abc", k=8):
            given = keyspace.prefix, lane, job, *chance.choice(ways)
            assert await keyspace.redis.eval(lanes + then_compare, 1, *given)
        await keyspace.redis.delete(*await keyspace.redis.keys(keyspace.key("*")))
