"""A value that rules cannot read never gives an easier way through than one that they can."""

from itertools import product

from hypothesis import example, given
from hypothesis import strategies as st

import hgateway_sdk as hg
from hgateway_routing.requests.terms import ApproverList, Terms
from hgateway_routing.rules.agents import Policy
from hgateway_routing.rules.conditions import Amount, Condition
from hgateway_routing.rules.facts import NO_CALL
from hgateway_routing.rules.rules import Budget, GrantLimits, Rule
from tests.support.admin import APPROVE, REJECT
from tests.support.repeats import examples

CONTENT = hg.BinaryApprovalContent("Pay?")
SMALL, LARGE = Condition("values.amount <= 20"), Condition("values.amount > 1000")
CONDITIONS = [SMALL, LARGE, Condition("values.amount in [500, 9000]"), Condition("true")]
EFFECTS = [
    {"decision": APPROVE},
    {"decision": REJECT},
    {"decision": {"decision": "Reject"}},
    {"decision": APPROVE, "budget": Budget(60, 3)},
    {"decision": APPROVE, "budget": Budget(60, 100, Amount("values.amount"))},
    {"primary": ("#a",)},
    {"primary": ("#b",)},
    {"primary": ("#a",), "secondary": ("#b",)},
    {"secondary": ("#b",)},
    {"primary": ("#b",), "required": 2},
    {"approver_list": ApproverList(channels=("a",))},
    {"primary": ("#b",), "approver_list": ApproverList(channels=("b",)), "cover": True},
    {"grants": GrantLimits(60, 5)},
    {"ttl": 60, "default_response": APPROVE},
    {"ttl": 60, "default_response": REJECT},
    {"editable": ()},
]
# Each person is the channels that they are in.
PEOPLE = [frozenset(filter(None, each)) for each in product(("#a", ""), ("#b", ""), ("#ops", ""))]


def recipients(terms):
    return {
        person for person in PEOPLE if person & {*(terms.primary or ["#ops"]), *terms.secondary}
    }


def approvers(terms):
    lists = [set(each.addresses) for each in terms.approver_lists]
    listed = {person for person in PEOPLE if all(person & each for each in lists)}
    return set() if terms.only_refusable else listed if lists else recipients(terms)


@examples(300)
@given(
    written=st.lists(st.tuples(st.sampled_from(CONDITIONS), st.sampled_from(EFFECTS)), max_size=4),
    unmatched=st.sampled_from(["ask", "allow", "deny"]),
    asked=st.sampled_from([Terms(), Terms(ttl=1, default_response=APPROVE)]),
    withheld=st.sampled_from([None, "its budget is spent"]),
    unreadable=st.sampled_from(["9000", None, float("nan"), "[masked]", [9000]]),
)
@example([(SMALL, {"decision": APPROVE})], "deny", Terms(), None, "9000")
def test_doubt_never_loosens(written, unmatched, asked, withheld, unreadable):
    rules = tuple(Rule(f"r{n}", when, **effect) for n, (when, effect) in enumerate(written))
    policy = Policy(rules=rules, default_channel="#ops")

    def terms(amount):
        facts = {"agent": "a", "key": "pay", "call": NO_CALL, "content": {}, "state": {}}
        facts |= {"values": {"amount": amount}, "unmatched": unmatched}
        return policy.ruled(asked, facts, CONTENT, withheld)

    doubtful = terms(unreadable)
    for known in map(terms, (5, 100, 500, 9000)):
        if known.decision == REJECT:
            assert doubtful.decision == REJECT
        elif doubtful.decision == APPROVE:
            assert known.decision == APPROVE
            assert {each.rule for each in known.charges} <= {each.rule for each in doubtful.charges}
        elif not doubtful.decision and not known.decision:
            # Approvers whom the file lists may stand in for the default channel.
            is_listed = any(each.approver_list for each in rules)
            if known.primary or known.approver_lists or not is_listed:
                assert recipients(doubtful) & approvers(doubtful) <= approvers(known)
            assert doubtful.required >= known.required
            assert doubtful.default_response != APPROVE or known.default_response == APPROVE
            assert not doubtful.grants or known.grants
            assert not doubtful.cover or known.cover or not known.approver_lists
            assert known.editable is None or doubtful.editable == ()
