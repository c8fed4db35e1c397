"""Lists cost what their answer does, and miss nothing."""

import asyncio
import json

import pytest

from hgateway_routing.requests import events
from hgateway_routing.store import commit as requests
from tests.routing.store.snapshots import DATA, migrate_again, restore
from tests.support.admin import hgateway, limit, register
from tests.support.harness import body

STAGES = ("pending", "undelivered", "failed", "finished")


@pytest.fixture
def parsed(monkeypatch):
    """The ids of the records that have been parsed."""
    ids, parse = [], requests._parse

    def counting(*stored):
        request = parse(*stored)
        ids.append(request.id)
        return request

    monkeypatch.setattr(requests, "_parse", counting)
    return ids


@pytest.fixture
async def quiet(idle_gateway, monkeypatch):
    """A gateway whose requests give rise to no jobs, so that nothing else reads them."""
    monkeypatch.setattr("hgateway_routing.jobs.schedule.work_due", lambda *_: {})
    monkeypatch.setattr("hgateway_routing.requests.transition.Transition.do", lambda *_: None)
    limit("max_open: 10000")
    return await idle_gateway.start()


@pytest.mark.parametrize("only", [{"agent": "other"}, {"key": "rare"}, {"thread": "t:1"}])
async def test_a_filter_opens_only_what_it_lists(quiet, admin, parsed, only):
    rare = await register(quiet, body(key="rare", thread_id="t:1"), "other")
    *_, newest = [await quiet.ask() for _ in range(20)]

    assert (await admin.ids(**only), parsed) == ([rare], [rare])
    assert (await admin.ids(limit=1), len(parsed)) == ([newest], 3)
    await admin.post(rare, "withdraw")
    assert (await admin.ids(**only), await admin.ids(stage="finished", **only)) == ([], [rare])


async def test_filters_combine(quiet, admin):
    ours = await quiet.ask(thread_id="t")
    await register(quiet, body(thread_id="t"), "other")
    await quiet.ask()
    listed = await hgateway("requests", "list", "--thread", "t", "--agent", "default", "--json")
    assert [each["id"] for each in json.loads(listed.out)] == [ours]


async def test_what_the_first_release_stored_is_in_every_list(quiet, admin):
    keyspace, snapshot = quiet.core.keyspace, json.loads((DATA / "stored-1.json").read_text())
    new = await quiet.ask()
    kinds = ("request", "content", "stage")
    keys = {key.partition(":")[2]: stored for key, stored in snapshot["keys"].items()}
    await restore(
        keyspace.redis, {keyspace.key(k): v for k, v in keys.items() if k.startswith(kinds)}
    )
    await migrate_again(quiet)

    found = []
    for stage in STAGES:
        everything = (await admin.get("requests", stage=stage)).json()["requests"]
        found += [each["id"] for each in everything]
        for facet, field in (("agent", "agent"), ("key", "key"), ("thread", "thread_id")):
            for value in {each[field] for each in everything}:
                expected = [each["id"] for each in everything if each[field] == value]
                assert await admin.ids(stage=stage, **{facet: value}) == expected
    assert set(found) == {new, *(each["meaning"]["id"] for each in snapshot["requests"].values())}


async def test_home_finds_a_request_behind_thousands_for_others(quiet, slack, parsed):
    channel, ana = slack.channel("#ops").id, slack.user("ana").id

    async def posted(approver):
        request_id = await register(quiet, body(approvers={"users": [slack.user(approver).id]}))
        await quiet.core.store.apply(request_id, events.PostBegan(0, channel))
        await quiet.core.store.apply(request_id, events.CardSeen(channel, request_id, True))
        return request_id

    for _ in range(21):
        await asyncio.gather(*(posted("ben") for _ in range(100)))
    hers = await posted("ana")
    parsed.clear()

    inbox = await quiet.core.approvers.inbox(ana, 10)

    assert [each.id for each in inbox.waiting] == [hers]
    assert len(parsed) <= 12
