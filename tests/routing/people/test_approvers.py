"""Every way of answering, against every restriction on who may."""

import pytest

import hgateway_sdk as hg
from tests.routing.people.support import happened

CONTENT = hg.ModifyApprovalContent(
    "Refund it?", modifiable=[hg.ModifiableField("sum", "Sum", 9, "number")]
)
APPROVE = {"decision": "approve"}

# A restriction, someone it lets through, and someone it stops.
RESTRICTIONS = {
    "guest": ({}, "ana", "gus"),
    "outsider": ({}, "ana", "eve"),
    "bot": ({}, "ana", "robot"),
    "listed_people": ({"users": ["ana@example.com"]}, "ana", "cho"),
    "group": ({"groups": ["@finance-leads"]}, "ana", "cho"),
    "requester": ({"requester": "Cho@example.com"}, "ana", "cho"),
    "listed_requester": ({"groups": "finance-leads", "requester": "ben@example.com"}, "ana", "ben"),
}


class Scene:
    """An open request with a card in #ops, and the ways to get at it."""

    def __init__(self, gateway, slack, approvers):
        self.gateway, self.slack, self.approvers = gateway, slack, approvers

    async def ask(self, **options):
        self.id = await self.gateway.ask(CONTENT, approvers=self.approvers, **options)
        self.card = await self.slack.wait_for_message("#ops", containing="Refund it?")

    async def by_card(self, name):
        await self.ask()
        await self.slack.person(name).click(self.card, "Approve")

    async def by_modal(self, name):
        """The form is opened by someone who may, and submitted as the person under test."""
        await self.ask()
        opener, person = self.slack.person("ana"), self.slack.person(name)
        await opener.click(self.card, "Edit…")
        form = await opener.wait_for_modal("Refund it?")
        person.screen.modals[:] = [form]
        await person.submit({"Decision": "Approve"})

    async def by_home(self, name):
        await self.ask()
        await happened(self.gateway, self.id, "posted")
        offered, person = await self.slack.person("ana").open_home(), self.slack.person(name)
        assert ("Refund it?" in (await person.open_home()).text) == (name == "ana")
        await person.click(offered, "Approve")

    async def by_forward(self, name):
        await self.ask()
        await self.forward("ana", "#general")
        await self.slack.person(name).click(
            await self.slack.wait_for_message("#general"), "Approve"
        )

    async def by_escalation(self, name):
        ttl = {"seconds": 0.1, "on_expiry": "forward-to-secondary-responder"}
        await self.ask(ttl=ttl, secondary={"channels": ["#general"]})
        await self.slack.person(name).click(
            await self.slack.wait_for_message("#general"), "Approve"
        )

    async def forward(self, name, to):
        person = self.slack.person(name)
        await person.click(self.card, "Forward…")
        await person.wait_for_modal("Forward")
        await person.submit({"Person or channel": to})
        return person

    async def state(self):
        return (await self.gateway.status(self.id))["state"]

    async def refusals(self):
        history = await self.gateway.core.queries.history(self.id)
        return [entry for entry in history if entry["event"] == "refused"]


@pytest.fixture
def scene(gateway, slack):
    slack.add_user("robot", bot=True)
    for name in ("#ops", "#general"):
        slack.channel(name).members.update(slack.user(n).id for n in ("robot", "gus", "eve", "cho"))
    return lambda **approvers: Scene(gateway, slack, approvers)


@pytest.mark.parametrize("path", ["card", "modal", "home", "forward", "escalation"])
@pytest.mark.parametrize("restriction", RESTRICTIONS)
async def test_every_path_stops_whom_a_restriction_stops(scene, slack, path, restriction):
    approvers, allowed, stopped = RESTRICTIONS[restriction]
    scene = scene(**approvers)

    await getattr(scene, f"by_{path}")(stopped)

    assert [entry["user"] for entry in await scene.refusals()] == [slack.user(stopped).id]
    assert await scene.state() == "pending"
    await slack.person(allowed).click(scene.card, "Approve")
    assert await scene.state() == "resolved"


@pytest.mark.parametrize("path", ["card", "modal", "home", "forward", "escalation"])
async def test_every_path_lets_an_approver_through_as_one_vote(scene, slack, path):
    scene = scene(groups=["@finance-leads"], required=2)

    await getattr(scene, f"by_{path}")("ana")
    await slack.until(lambda: "1 of 2" in scene.card.text)
    await slack.person("ana").click(scene.card, "Approve")
    assert await scene.state() == "pending"

    await slack.person("ben").click(scene.card, "Approve")
    status = await scene.gateway.status(scene.id)
    assert status["resolution"]["responders"] == [slack.user("ana").id, slack.user("ben").id]


@pytest.mark.parametrize("restriction", [name for name in RESTRICTIONS if name != "bot"])
async def test_forwarding_widens_nothing(scene, slack, restriction):
    approvers, allowed, stopped = RESTRICTIONS[restriction]
    scene = scene(**approvers)
    await scene.ask()

    forwarder = await scene.forward(allowed, stopped)
    assert "may not answer" in forwarder.modal.errors["Person or channel"]

    person = slack.person(stopped)
    await person.click(scene.card, "Forward…")
    await person.wait_for_notice()
    assert (person.modal, slack.messages(f"@{stopped}")) == (None, [])


async def test_escalating_to_a_person_does_not_put_them_on_the_list(scene, slack):
    scene = scene(users=["ana@example.com"])
    ttl = {"seconds": 0.1, "on_expiry": "forward-to-secondary-responder"}
    await scene.ask(ttl=ttl, secondary={"users": ["lead@example.com"]})

    await slack.person("lead").click(await slack.wait_for_message("@lead"), "Approve")

    await slack.person("lead").wait_for_notice("not among the approvers")
    assert await scene.state() == "pending"


@pytest.mark.parametrize("where", ["recipients", "approvers"])
async def test_a_guest_who_is_named_may_answer(scene, slack, where):
    named = {"users": ["gus@example.com"]}
    scene = scene(**named) if where == "approvers" else scene()
    await scene.ask(**named if where == "recipients" else {})

    await slack.person("gus").click(scene.card, "Approve")

    assert await scene.state() == "resolved"


@pytest.mark.parametrize("change", ["leaves_the_group", "leaves_the_channel", "is_deactivated"])
async def test_a_form_is_checked_again_when_it_is_submitted(gateway, slack, change):
    request_id = await gateway.ask(
        CONTENT, channels="#finance", approvers={"groups": "finance-leads"}
    )
    ana = slack.person("ana")
    await ana.click(await slack.wait_for_message("#finance"), "Edit…")
    await ana.wait_for_modal("Refund it?")
    if change == "is_deactivated":
        slack.user("ana").deleted = True
    else:
        place = slack.group("finance-leads") if "group" in change else slack.channel("#finance")
        place.members.remove(ana.id)

    await ana.submit({"Sum": "5", "Decision": "Approve"})

    assert "refused" in await gateway.events(request_id)
    assert (await gateway.status(request_id))["state"] == "pending"


@pytest.mark.slow
@pytest.mark.parametrize("lookup", ["users.info", "usergroups.users.list"])
@pytest.mark.parametrize("fault", [{"status": 500}, {"error": "missing_scope"}, {"delay": 4}])
async def test_a_failed_lookup_refuses_the_click_with_a_reason(scene, slack, lookup, fault):
    scene = scene(groups=["@finance-leads"])
    await scene.ask()
    slack.faults.add(lookup, times=None, **fault)

    await slack.person("ana").click(scene.card, "Approve")

    await slack.person("ana").wait_for_notice("could not be checked")
    assert await scene.state() == "pending"


async def test_votes_must_agree_can_change_and_fall_to_one_refusal(scene, slack):
    scene = scene(required=2)
    await scene.ask()
    ana, ben, cho = map(slack.person, ("ana", "ben", "cho"))
    await ana.click(scene.card, "Approve")
    await ana.click(scene.card, "Edit…")
    await ana.wait_for_modal("Refund it?")
    await ana.submit({"Sum": "5", "Decision": "Approve"})

    await ben.click(scene.card, "Approve")
    assert await scene.state() == "pending"

    await cho.click(scene.card, "Reject")
    status = await scene.gateway.status(scene.id)
    assert (status["response"], status["resolution"]["responders"]) == (
        {"decision": "reject"},
        [cho.id],
    )


@pytest.mark.parametrize(
    ("approvers", "channel"),
    [
        ({"groups": ["@finance-leads"], "required": 3}, "#ops"),
        ({"groups": ["@finance-leads"], "required": 2, "requester": "ana@example.com"}, "#ops"),
        ({"groups": ["@no-such-group"]}, "#ops"),
        ({"users": ["nobody@example.com"]}, "#ops"),
        ({"users": ["cho@example.com"]}, "#finance"),
    ],
)
async def test_approvers_that_nobody_could_satisfy_raise_an_alert(
    gateway, slack, approvers, channel
):
    await gateway.ask(channels=channel, approvers=approvers)

    await slack.wait_for_message("#alerts", containing="of those it was sent to")


async def test_an_agents_key_cannot_answer(gateway):
    request_id = await gateway.ask()

    reply = await gateway.http.post(
        f"/api/v1/admin/requests/{request_id}/answer", json={"response": APPROVE}
    )

    assert reply.status_code == 401
    assert (await gateway.status(request_id))["state"] == "pending"
