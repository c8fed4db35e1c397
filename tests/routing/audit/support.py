"""A gateway with an archive in the folder `audit`, and a short history to put in it."""

import asyncio
import gzip
import json
import math
from pathlib import Path

import pytest

from hgateway_routing.audit import sealing
from hgateway_routing.audit.chain import file_name
from hgateway_routing.requests.answering import Actor
from tests.support.admin import APPROVE, hgateway
from tests.support.callers import Caller, allow, deny

RULES = allow('key in ["read", "list"]'), deny('key == "drop"')


@pytest.fixture
def archived(ruled, admin, monkeypatch):
    """Start such a gateway, and return an agent of it."""
    monkeypatch.setattr(sealing, "RETRY_SECONDS", 0.05)
    monkeypatch.setattr(sealing, "OLDEST_SECONDS", math.inf)
    monkeypatch.setattr(sealing, "CHECK_SECONDS", 0.02)

    async def start(**settings):
        return Caller(await ruled(*RULES, **{"hgateway_archive": "audit"} | settings))

    return start


async def seal(call, each=5):
    """Seal all, in files of `each` events."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sealing, "FILE_EVENTS", each)
        return await call.gateway.core.sealer.seal_all()


async def reads(call, count, tool="read"):
    replies = await asyncio.gather(*(call(tool, {"n": n}) for n in range(count)))
    return [each["id"] for each in replies]


async def approved(call, slack, amount=900):
    """Make a call that Ana approves, and that its agent collects."""
    request_id = (await call("refund", {"amount": amount}))["id"]
    await slack.wait_for_message("#ops", str(amount))
    await call.gateway.core.approvers.answer(request_id, Actor(slack.user("ana").id), APPROVE)
    assert (await call("refund", {"amount": amount}))["verdict"] == "allow"
    return request_id


async def exported(*options):
    ran = await hgateway("audit", *options)
    assert ran.status == 0, ran.err
    return [json.loads(line) for line in ran.out.splitlines()]


def filed(folder="audit"):
    """Every line of every file, as an outside engine would read them."""
    files = sorted(Path(folder).rglob("*.jsonl.gz"))
    texts = (gzip.decompress(each.read_bytes()) for each in files)
    return [json.loads(line) for text in texts for line in text.splitlines()]


def file(number):
    return Path("audit", file_name(number))


async def stream(call):
    keyspace = call.gateway.core.keyspace
    return await keyspace.redis.xrange(keyspace.key("audit"))


async def delete_event(call, index):
    keyspace = call.gateway.core.keyspace
    await keyspace.redis.xdel(keyspace.key("audit"), (await stream(call))[index][0])
