from contextlib import suppress

import pytest

import hgateway_sdk as hg
from hgateway_sdk.testing import TIMEOUT, Asked, Resolved, ScriptError, scripted_answers
from tests.sdk.questions.support import (
    APPROVE,
    REJECT,
    THREAD,
    async_review,
    decide,
    graph_of,
    review,
)


@hg.hitl_node(channels="#ops")
def release(state):
    return {"log": [decide("Staging?"), decide("Production?"), decide("Tell users?", "announce")]}


@hg.hitl_node(ttl_seconds=60, on_expiry="default-response", default_response=REJECT)
def explain(state):
    return decide("Ship?"), hg.last_resolution()


def test_a_graph_runs_through_and_what_it_asked_is_listed():
    with scripted_answers({"ship": [APPROVE, REJECT], "announce": APPROVE}) as asked:
        result = graph_of(release, checkpointer=None).invoke({})

    ops = hg.RunFeatures(hg.Routing(hg.Recipients("#ops")))
    assert result["log"] == ["approve", "reject", "approve"]
    assert [each.hitl_key for each in asked] == ["ship", "ship", "announce"]
    assert asked[0] == Asked("ship", hg.BinaryApprovalContent("Staging?"), ops)


async def test_parallel_sync_and_async_nodes_are_answered():
    with scripted_answers({"ship": APPROVE}):
        result = await graph_of(review, async_review).ainvoke({}, THREAD)
    assert result["log"] == ["approve", "approve"]


def test_a_function_can_answer_by_what_was_asked():
    def cautious(asked):
        return REJECT if "Production" in asked.content.prompt else APPROVE

    with scripted_answers({"ship": cautious, "announce": cautious}):
        assert release({})["log"] == ["approve", "reject", "approve"]


def test_a_timeout_gives_the_question_s_own_default():
    with scripted_answers({"ship": TIMEOUT}):
        decision, resolution = explain({})
    assert (decision, resolution.source) == ("reject", "timeout")


def test_the_resolution_can_be_scripted():
    with scripted_answers({"ship": Resolved(APPROVE, responders=["U1"], comment="Fine")}):
        _, resolution = explain({})
    assert (resolution.source, resolution.responders, resolution.comment) == (
        "human",
        ["U1"],
        "Fine",
    )


@pytest.mark.parametrize(
    ("answers", "problem"),
    [
        ({"shpi": APPROVE}, r"'ship' was asked \('Staging\?'\), but only \['shpi'\]"),
        ({"ship": [APPROVE]}, "asked 2 times"),
        ({"ship": {"decision": "maybe"}}, "Choose one of: approve, reject"),
        ({"ship": "approve"}, "Give an object with decision"),
        ({"ship": TIMEOUT}, "no default_response"),
    ],
)
def test_a_script_with_no_valid_answer_says_so(answers, problem):
    with pytest.raises(ScriptError, match=problem), scripted_answers(answers):
        release({})


def test_a_node_cannot_hide_a_broken_script():
    with pytest.raises(ScriptError), scripted_answers({}), suppress(Exception):
        review({})


def test_a_script_does_not_excuse_a_missing_decorator():
    with pytest.raises(hg.HitlNodeRequired), scripted_answers({"ship": APPROVE}):
        decide("Ship?")


def test_init_s_features_apply_and_the_gateway_is_used_only_after_the_block(gateway):
    hg.init(gateway, channels="#init")
    with scripted_answers({"ship": APPROVE}) as asked:
        graph_of(review).invoke({}, THREAD)
    assert asked[0].features.routing.primary.channels == ["#init"]
    assert gateway.calls == []

    graph_of(review).invoke({}, THREAD)
    assert gateway.prompts == ["Ship?"]
