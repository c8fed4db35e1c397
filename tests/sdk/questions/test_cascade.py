import pytest

import hgateway_sdk as hg
from hgateway_sdk._drivers.requests import Invocation
from hgateway_sdk._wire import Pickup, Registration
from tests.sdk.questions.support import (
    APPROVE,
    REJECT,
    THREAD,
    async_review,
    decide,
    graph_of,
    review,
)

CLEAR = hg.CLEAR_FEATURE
TTL = {"ttl_seconds": 60, "on_expiry": hg.OnExpiry.DEFAULT_RESPONSE, "default_response": REJECT}


def routing(secondary=None, **primary):
    return hg.Routing(hg.Recipients(**primary), secondary and hg.Recipients(users=secondary))


@pytest.fixture
def features(gateway):
    """The features that the gateway reads, given those of each level."""

    def cascade(init=None, driver=None, node=None, call=None):
        hg.init(gateway, **init or {})

        @hg.hitl_node(**node or {})
        def ask(state):
            decide("Ship?", **call or {})

        graph_of(ask).invoke({}, Invocation(features=driver or {}).attached_to(THREAD))
        return Registration.model_validate(gateway.calls[-1]).features

    return cascade


def test_the_call_overrides_the_node_the_driver_and_init_field_by_field(features):
    found = features(
        init={"channels": "#init", "users": "init@x.co", "secondary_users": "init@x.co", **TTL},
        driver={"channels": "#driver", "users": "driver@x.co", "secondary_users": "driver@x.co"},
        node={"channels": "#node", "users": "node@x.co"},
        call={"channels": "#call", "users": None, "ttl_seconds": 5},
    )
    assert found.routing == routing("driver@x.co", channels="#call", users="node@x.co")
    assert found.ttl == hg.Ttl(5, hg.OnExpiry.DEFAULT_RESPONSE, REJECT)


def test_the_two_forms_combine_across_levels(features):
    approvers = hg.Approvers(groups="@leads", required=2)
    found = features(
        init={"features": hg.RunFeatures(routing("lead@x.co", channels="#ops"), None, approvers)},
        node={"ttl_seconds": 60, "on_expiry": "forward-to-secondary-responder"},
        call={"features": hg.RunFeatures(routing(users="cfo@x.co"))},
    )
    ttl = hg.Ttl(60, hg.OnExpiry.FORWARD_TO_SECONDARY)
    assert found == hg.RunFeatures(routing("lead@x.co", users="cfo@x.co"), ttl, approvers)


def test_a_whole_ttl_does_not_inherit_an_automatic_answer(features):
    ttl = hg.Ttl(60, hg.OnExpiry.FORWARD_TO_SECONDARY)
    own = hg.RunFeatures(routing("lead@x.co", channels="#ops"), ttl)

    assert features(init={**TTL, "default_response": APPROVE}, call={"features": own}) == own


@pytest.mark.parametrize(
    ("call", "left"),
    [
        ({"channels": CLEAR, "ttl_seconds": CLEAR}, hg.RunFeatures(routing(users="a@x.co"))),
        ({"channels": CLEAR, "users": CLEAR, **dict.fromkeys(TTL, CLEAR)}, hg.RunFeatures()),
        ({"features": CLEAR}, hg.RunFeatures()),
    ],
)
def test_clear_feature_removes_what_is_inherited(features, call, left):
    assert features(init={"channels": "#ops", "users": "a@x.co", **TTL}, call=call) == left


def test_a_helper_s_defaults_override_its_node_s(gateway):
    helper = hg.hitl_node(channels="#helper")(lambda: decide("Ship?"))

    @hg.hitl_node(channels="#node", users="ana@x.co")
    def node(state):
        helper()

    graph_of(node).invoke({}, THREAD)
    primary = gateway.calls[0]["features"]["routing"]["primary"]
    assert primary == {"channels": ["#helper"], "users": ["ana@x.co"]}


@pytest.mark.parametrize("entry", [hg.init, hg.hitl_node, lambda **given: decide("Ship?", **given)])
def test_every_entry_point_refuses_unknown_keywords_and_mixed_forms(gateway, entry):
    with pytest.raises(hg.FeatureValidationError, match="'channel' is not a feature"):
        entry(channel="#ops")
    with pytest.raises(hg.FeatureValidationError, match="takes RunFeatures"):
        entry(features={"routing": None})
    with pytest.raises(hg.MutuallyExclusiveFeaturesError):
        entry(features=hg.RunFeatures(), channels="#ops")


@pytest.mark.parametrize(
    ("call", "problem"),
    [
        ({"ttl_seconds": 60}, "no on_expiry"),
        ({"default_response": REJECT}, "no ttl_seconds"),
        ({"secondary_users": "a@x.co"}, "primary is empty"),
        ({"channels": 7}, "string or a list"),
        ({**TTL, "default_response": {"decision": "maybe"}}, "no valid response"),
        ({"ttl_seconds": 1, "on_expiry": hg.OnExpiry.FORWARD_TO_SECONDARY}, "secondary is empty"),
        ({"approvers": hg.Approvers(required=2), "choices": [hg.Choice("ok", "OK")]}, "refused"),
    ],
)
def test_features_that_cannot_work_fail_before_anything_is_sent(features, gateway, call, problem):
    with pytest.raises(hg.FeatureValidationError, match=problem):
        features(call=call)
    assert gateway.calls == []


def test_whoever_resumes_need_not_know_the_driver_s_features(gateway):
    @hg.hitl_node(secondary_users="lead@x.co")
    def node(state):
        return {"log": [decide("Ship?")]}

    graph = graph_of(node)
    paused = graph.invoke({}, Invocation(features={"channels": "#ops"}).attached_to(THREAD))
    assert graph.invoke(gateway.answer(paused, "Ship?", APPROVE), THREAD)["log"] == ["approve"]


async def test_a_driver_reaches_threads_and_subgraphs_and_is_not_saved(gateway):
    subgraph = graph_of(review, async_review, checkpointer=None)

    async def outer(state):
        return await subgraph.ainvoke({})

    graph = graph_of(outer, review)
    await graph.ainvoke({}, Invocation(Pickup(fetch=True)).attached_to(THREAD))

    deliveries = [wire["delivery"] for wire in gateway.calls]
    assert deliveries == [{"envelope": True, "fetch": True}] * 3
    assert "Invocation" not in repr(list(graph.checkpointer.list(None)))
    assert THREAD == {"configurable": {"thread_id": "thread-1"}}
