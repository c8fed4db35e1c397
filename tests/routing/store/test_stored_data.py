"""Data that an earlier release stored still opens, and its requests still finish.

A snapshot is never regenerated or edited: it stands for what is in people's Redis. If it fails
here, fix the code.
"""

import json
import uuid

import pytest
from redis.asyncio import Redis

from hgateway_routing.errors import UnreadableRecord
from hgateway_routing.requests.answering import Actor
from hgateway_routing.requests.names import request_id
from hgateway_routing.requests.queries import Queries
from hgateway_routing.requests.records import FORMAT
from hgateway_routing.rules.agents import Policy
from hgateway_routing.store.commit import Store
from hgateway_routing.store.keyspace import Keyspace
from hgateway_routing.store.migrations import migrate
from hgateway_sdk._content_base import content_to_wire
from tests.routing.store.snapshots import DATA, KEPT, holds, restore
from tests.support.harness import ADMIN_TOKEN, eventually


@pytest.fixture
async def snapshot(receiver, idle_gateway, redis_url):
    """Loaded under a prefix of its own, which no worker looks at yet."""
    snapshot = json.loads((DATA / "stored-1.json").read_text())
    prefix = idle_gateway.settings["hgateway_redis_prefix"] = uuid.uuid4().hex
    snapshot["keys"] = {
        key.replace("hgateway", prefix, 1): stored for key, stored in snapshot["keys"].items()
    }
    await idle_gateway.stop()
    async with Redis.from_url(redis_url, decode_responses=True) as redis:
        await restore(redis, snapshot["keys"])
        snapshot["keyspace"] = Keyspace(redis, prefix)
        yield snapshot


async def test_every_record_opens_whole_and_means_what_it_meant(snapshot):
    keyspace = snapshot["keyspace"]
    await migrate(keyspace, KEPT, Policy())
    store = Store(keyspace, KEPT, lambda _: None)

    for name, expected in snapshot["requests"].items():
        request = await store.get(expected["meaning"]["id"])
        content = json.loads(snapshot["keys"][keyspace.key("content", request.id)]["string"])

        assert holds(request.model_dump(mode="json"), expected["meaning"]), name
        assert holds(content_to_wire(request.content), content), name
        assert request_id(request.agent, request.thread_id, request.question) == request.id
        assert await store.graph_state(request.id) == {"name": name}
        assert (await Queries(keyspace).history(request.id))[0]["event"] == "registered"


async def test_a_record_from_a_later_format_is_left_alone(snapshot):
    keyspace, meaning = snapshot["keyspace"], snapshot["requests"]["unposted"]["meaning"]
    record = json.dumps(meaning | {"format": FORMAT + 1})
    await keyspace.redis.hset(keyspace.key("request", meaning["id"]), "record", record)
    await migrate(keyspace, KEPT, Policy())

    with pytest.raises(UnreadableRecord):
        await Store(keyspace, KEPT, lambda _: None).get(meaning["id"])


async def test_every_request_can_be_finished(snapshot, receiver, idle_gateway, slack):
    requests = {name: each["meaning"] for name, each in snapshot["requests"].items()}
    cards = [card for each in requests.values() for card in each["cards"] if card["ts"]]
    slack.channel("@ben")
    for card in sorted(cards, key=lambda card: card["ts"]):
        message = slack.post(slack.channel(card["channel"]), "As it was drawn then", [])
        message.ts, slack.by_ts[card["ts"]] = card["ts"], slack.by_ts.pop(message.ts)
    forever = {"hgateway_retention_days": 36_500, "hgateway_audit_retention_days": 36_500}
    gateway = await idle_gateway.start(**forever)
    core, http, admin = gateway.core, gateway.http, {"Authorization": f"Bearer {ADMIN_TOKEN}"}
    ids = {name: each["id"] for name, each in requests.items()}

    async def unposted_are_posted():
        waiting = await core.store.get_all(list(ids.values()))
        return all(card.state != "pending" for each in waiting for card in each.cards)

    await eventually(unposted_are_posted, within=60)
    assert (await gateway.outcome(ids["overdue"]))["resolution"]["source"] == "timeout"
    answers = {name: (each["outcome"] or {}).get("response") for name, each in requests.items()}
    answers["overdue"] = requests["overdue"]["terms"]["default_response"]
    for name, each in requests.items():
        if not each["outcome"] and name != "overdue":
            answers[name] = snapshot["requests"][name]["a_valid_response"]
            await core.approvers.answer(each["id"], Actor(slack.user("ben").id), answers[name])
    claim = await http.post("/api/v1/sdk/queues/main/claim", params={"wait": 20})
    assert claim.json()["request"]["hitl_instance_id"] == ids["to-claim"]
    for name in ("to-claim", "to-fetch"):
        (await http.post(f"/api/v1/sdk/hitl/{ids[name]}/delivered")).raise_for_status()
    retry = f"/api/v1/admin/requests/{ids['failed']}/retry"
    (await http.post(retry, headers=admin)).raise_for_status()

    async def all_are_finished():
        return await core.queries.count("finished") == len(requests)

    await eventually(all_are_finished, within=60)
    for name in requests:
        assert (await gateway.status(ids[name]))["response"] == answers[name], name
    pushed = {receiver.received.get_nowait()[0] for _ in range(receiver.received.qsize())}
    unpushed = ("to-claim", "to-fetch", "delivered", "superseded", "withdrawn")
    assert pushed >= {ids[name] for name in requests if name not in unpushed}
    shown = [slack.by_ts[card["ts"]] for card in cards]
    await slack.until(lambda: all(card.buttons == ["Details"] for card in shown), within=60)
    assert not [stage for stage in ("pending", "undelivered") if await core.queries.count(stage)]
