import pytest
from pydantic import ValidationError

import hgateway_sdk as hg
from hgateway_sdk._wire import Registration
from tests.sdk.questions.support import REJECT, SAMPLES

OPS = hg.Recipients(channels="#ops")
FORWARD = hg.Ttl(60, hg.OnExpiry.FORWARD_TO_SECONDARY)


def test_a_lone_string_is_a_list_of_one():
    assert hg.Recipients("#ops", ("a@x.co",)) == hg.Recipients(["#ops"], ["a@x.co"])
    assert hg.Approvers(groups="@leads").groups == ["@leads"]


@pytest.mark.parametrize(
    ("features", "problem"),
    [
        ({"routing": hg.Routing(hg.Recipients())}, "primary is empty"),
        ({"routing": hg.Routing("#ops")}, "must be Recipients"),
        ({"routing": hg.Routing(hg.Recipients("#"))}, "blank"),
        ({"routing": OPS}, "must be a Routing"),
        ({"routing": hg.Routing(OPS), "ttl": FORWARD}, "secondary is empty"),
        *(
            ({"ttl": hg.Ttl(seconds, "default-response", REJECT)}, "ttl.seconds")
            for seconds in (0, True, "60", float("nan"), 10**9)
        ),
        ({"ttl": hg.Ttl(60, "explode")}, "on_expiry must be one of"),
        ({"ttl": hg.Ttl(60, "default-response")}, "default_response is missing"),
        ({"approvers": hg.Approvers(required=0)}, "whole number"),
        ({"approvers": hg.Approvers(["a@x.co", " A@x.co"], required=2)}, "only 1"),
        ({"approvers": hg.Approvers("a@x.co", requester="a@x.co")}, "only 0"),
        ({"approvers": hg.Approvers("a@x.co", requester=["b@x.co"])}, "requester"),
    ],
)
def test_features_that_cannot_work_fail_when_built(features, problem):
    with pytest.raises(hg.FeatureValidationError, match=problem):
        hg.RunFeatures(**features)


def test_a_forwarding_ttl_brings_its_rule():
    (rule,) = FORWARD.cross_rules()

    assert isinstance(rule, hg.TtlForwardNeedsSecondary)
    assert rule.check(hg.RunFeatures(hg.Routing(OPS, OPS), FORWARD)) == []


@pytest.mark.parametrize("features", [{"quorum": 2}, {"approvers": {"roles": ["admin"]}}])
def test_an_unknown_safeguard_is_refused_on_the_wire(features):
    with pytest.raises(ValidationError, match="features"):
        Registration.model_validate({**SAMPLES[0]["request"], "features": features})


def test_an_existing_client_may_send_a_numeric_thread_and_no_features():
    request = {**SAMPLES[0]["request"], "runtime": {"thread_id": 7}, "features": None, "new": 1}
    read = Registration.model_validate(request)

    assert (read.runtime.thread_id, read.features) == ("7", hg.RunFeatures())
    assert not read.delivery.envelope


@pytest.mark.parametrize("name", ["ana", "wendy", "Ana Lopez"])
def test_a_requester_that_could_bar_nobody_is_refused(name):
    with pytest.raises(hg.FeatureValidationError, match="email or a Slack ID"):
        hg.RunFeatures(approvers=hg.Approvers(requester=name))
