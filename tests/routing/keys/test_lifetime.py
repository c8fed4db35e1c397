"""Who gets a personal key, and when it ends."""

import json

import pytest

from hgateway_routing.keys import actions, records
from hgateway_routing.rules.agents import key_hash
from tests.support.admin import hgateway, write
from tests.support.harness import eventually
from tests.support.keys import KEY, Holder, take_key


async def test_a_key_is_shown_once_and_only_its_hash_is_kept(team, ana, admin, slack):
    gateway = await team()
    reply = (await ana.command("/hgateway key")).payload
    key, redis = KEY.search(reply["text"])[0], gateway.core.keyspace.redis
    assert reply["response_type"] == "ephemeral"
    assert "hgateway-hook install claude\\nhgateway-hook doctor" in json.dumps(reply["blocks"])
    await Holder(gateway, key).call("shell", {"command": f"echo {key}"})
    card = await slack.wait_for_message("@ana", "echo")

    stored = await redis.hget(gateway.core.keyspace.key("keyrings"), ana.id)
    audit = await admin.audit()
    assert key_hash(key) in stored
    assert key[-48:] not in stored + json.dumps(audit) + card.text
    [added] = [each for each in audit if each["event"] == "key_added"]
    assert (added["owner"]["email"], added["fingerprint"]) == ("ana@example.com", key_hash(key)[:8])
    assert "wrong" in await Holder(gateway, key[:-48] + "0" * 48).refusal()


async def test_guests_outsiders_and_the_unlisted_get_none(team, slack):
    gateway = await team()
    for name, why in {"gus": "full members", "cho": "not among"}.items():
        assert why in (await slack.person(name).command("/hgateway key")).payload["text"]
    with pytest.raises(actions.Denied, match="full members"):
        await gateway.core.keys.issue(slack.user("eve").id)
    assert await gateway.core.keys.all() == []


async def test_with_several_agents_a_person_names_one(idle_gateway, ana):
    write("agents: {laptops: {people: true}, Ops: {people: {users: [ana@example.com]}}}")
    gateway = await idle_gateway.start()
    assert "/hgateway key Ops" in (await ana.command("/hgateway key")).payload["text"]
    assert (await gateway.core.keys.agent_with(await take_key(ana, "Ops"))).name == "Ops"


async def test_a_revocation_holds_at_once_on_every_replica(
    team, holder, replica, ana, ben, admin, background, slack
):
    gateway = await team()
    anas, bens = await holder(ana), await holder(ben)
    elsewhere = Holder((await replica()).gateway, anas.key)
    waiting = background(elsewhere.post(wait=20))
    await slack.wait_for_message("@ana", "deploy")
    assert "ana@example.com  default" in (await hgateway("keys", "list")).out

    ran = await hgateway("keys", "revoke", "--user", "Ana@example.com")
    assert ran.out == "Revoked 1 key of Ana@example.com.\n"
    assert "an operator revoked it" in await elsewhere.refusal()
    assert (await waiting).status_code == 401
    assert await gateway.in_stage("pending") == []
    assert await bens.refusal() is None
    assert [each["user"] for each in (await admin.get("keys")).json()["keys"]] == [
        "ben@example.com"
    ]
    [removed] = [each for each in await admin.audit() if each["event"] == "key_removed"]
    assert removed["owner"]["email"] == "ana@example.com"
    assert "has no key" in (await hgateway("keys", "revoke", "--user", "x@example.com")).err


async def test_a_person_has_a_few_keys_and_can_end_them(team, holder, ana):
    await team()
    first, *later = [await holder(ana) for _ in range(records.MOST_KEYS + 1)]
    assert "newer ones" in await first.refusal()
    assert [await each.refusal() for each in later] == [None] * records.MOST_KEYS
    assert "5 keys have ended" in (await ana.command("/hgateway keys revoke")).payload["text"]
    assert "its owner revoked it" in await later[0].refusal()


async def aged(gateway, person, seconds):
    def age(ring, _):
        return ring.but(keys=tuple(k.but(created_at=k.created_at - seconds) for k in ring.keys))

    [ring] = [each for each in await gateway.core.keys.all() if each.owner.id == person.id]
    await gateway.core.keys._keys.change(ring.owner, age)


async def test_a_key_ends_after_90_days(team, holder, ana):
    gateway = await team()
    agent = await holder(ana)
    await aged(gateway, ana, 90 * 86400 - 600)
    await eventually(lambda: works(agent))
    await aged(gateway, ana, 600)
    assert "over 90 days old" in await agent.refusal()


async def works(agent):
    return await agent.refusal() is None


@pytest.mark.parametrize(
    ("change", "why"),
    [(None, "has left the people"), ("deleted", "no longer a member"), ("guest", "no longer a")],
)
async def test_a_key_ends_when_its_owner_leaves(team, holder, slack, ana, ben, change, why):
    await team()
    anas, bens = await holder(ana), await holder(ben)
    if change:
        setattr(slack.user("ana"), change, True)
    else:
        slack.group("eng").members.remove(ana.id)
    assert why in await eventually(anas.refusal)
    assert await works(bens)


async def test_a_group_that_is_missing_stops_keys_only_until_it_is_back(team, holder, slack, ana):
    await team()
    agent, group = await holder(ana), slack.group("eng")
    group.handle = "engineering"
    assert "no user group @eng" in await eventually(agent.refusal)
    group.handle = "eng"
    await eventually(lambda: works(agent))


async def test_a_lost_scope_stops_keys_only_until_it_is_back(team, holder, slack, ana):
    await team()
    agent = await holder(ana)
    slack.scopes.remove("users:read.email")
    assert "no email" in await eventually(agent.refusal)
    slack.scopes.append("users:read.email")
    await eventually(lambda: works(agent))


async def test_keys_stop_while_slack_has_long_been_silent(team, holder, slack, ana):
    gateway = await team()
    await gateway.core.keys.agents_for(ana.id)
    slack.faults.add("usergroups.list", times=None, error="missing_scope")
    agent = await holder(ana)
    assert await works(agent)
    await aged(gateway, ana, 2 * 3600 + 1)
    assert "could not check with Slack" in await agent.refusal()
    await slack.wait_for_message("#alerts", "cannot be checked")
    slack.faults.clear()
    await eventually(lambda: works(agent))


async def test_2000_owners_are_checked_in_a_few_calls_to_slack(team, slack):
    gateway = await team()
    ids = {slack.add_user(f"engineer-{number}").id for number in range(2000)}
    slack.group("eng").members |= ids
    gone = slack.user("engineer-1999")
    gone.deleted = True
    before = len(slack.calls)
    roster = await gateway.core.directory.roster(ids, ["eng"])
    assert [each.method for each in slack.calls[before:]] == ["users.list"] * 3 + [
        "usergroups.list"
    ]
    assert {id_ for id_ in ids if not roster.people[id_].is_active_human} == {gone.id}
    assert roster.groups["eng"] >= ids


async def test_an_agent_that_loses_its_people_takes_no_personal_key(team, holder, ana):
    await team()
    agent = await holder(ana)
    write("agents: {default: {max_opn: 1}}")
    assert "has no `people`" in await eventually(agent.refusal)
