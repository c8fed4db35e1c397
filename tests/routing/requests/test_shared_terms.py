"""Like requests share their parsed features and terms, which must never pass to an unlike one."""

import hashlib
import json

import pytest

from hgateway_routing.digests.grouping import group_key
from hgateway_routing.requests.posted import PostedQuestion
from hgateway_routing.requests.records import Card
from hgateway_routing.requests.terms import ApproverList, Terms
from hgateway_sdk._shared import Registration
from tests.support.admin import configured
from tests.support.harness import body


def posted(**approvers):
    policy, sent = configured("rules: []").policy(), body()
    sent["features"]["approvers"] = approvers
    return PostedQuestion(policy, policy.agents["default"], Registration.model_validate(sent))


def test_only_equal_features_share_terms():
    first, other, again = (posted(required=each).terms() for each in (1, 2, 1))

    assert first is again and other.required == 2


@pytest.mark.parametrize("change", [Terms.but, lambda terms, **new: terms.model_copy(update=new)])
def test_changed_terms_are_stored_as_changed(change):
    terms = Terms(required=2)
    assert terms.stored == {"required": 2}

    assert change(terms, required=3).stored == {"required": 3}
    assert terms == Terms(required=2) and terms.model_dump(exclude_defaults=True) == terms.stored


def test_a_group_key_is_the_one_that_redis_has_already():
    listed = ApproverList(users=("zoë@example.com",), backup=ApproverList(groups=("oncall",)))
    terms = Terms(approver_lists=(listed,), ttl=1e-7, default_response={"notes": 1}, notes=("n",))
    request = posted().request("d", 0, None, watched=False).but(terms=terms)

    text = terms.model_dump_json(exclude_defaults=True, exclude={"notes"})
    parts = "default", request.question.hitl_key, "BinaryApprovalContent", text, "#ops", "primary"
    stored = hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]
    assert group_key(request, Card(to="#ops")) == stored
