"""On synthetic histories. `test_replay.py` takes a suggestion through a real gateway."""

import random
from dataclasses import replace

import pytest

from benchmarks.learning import NOISE, PLANTED, START, decided, history, suggested, trial
from hgateway_routing.audit.decisions import Approver, DecisionResult
from hgateway_routing.rules.conditions import Condition, Undecided
from hgateway_routing.rules.hindsight import facts_in
from tests.support.admin import APPROVE, configured


def approvals(draw=lambda chance: {"amount": chance.randint(10, 100)}, count=120, **more):
    chance = random.Random(1)
    return [decided(draw(chance), START + 600 * n, APPROVE, **more) for n in range(count)]


def approves(rule, **values):
    try:
        return Condition(rule.when).holds(facts_in(decided(values, START, APPROVE)))
    except Undecided:
        return False


@pytest.mark.parametrize("name", PLANTED)
async def test_a_planted_range_is_found_and_saves_most_of_its_asks_next_month(name):
    saved, rejections_approved = await trial(replace(PLANTED[name], size=600), seed=0)
    assert (saved >= 0.8, rejections_approved) == (True, 0)


@pytest.mark.parametrize("name", NOISE)
async def test_nothing_is_suggested_on_noise(name):
    found = await suggested(history(replace(NOISE[name], size=400), seed=0))
    assert (found.rules, len(found.passed_over)) == ([], 1)


async def test_a_rule_stays_within_what_was_seen_and_carries_its_evidence():
    past = approvals(lambda c: {"amount": c.randint(10, 100), "to": "eu", "note": str(c)[-9:] * 9})
    past[5] = decided(past[5].values, past[5].asked_at.timestamp(), APPROVE, by="U2")
    (rule,) = (await suggested(past)).rules
    assert approves(rule, amount=50, to="eu")
    for amount, to in ((9, "eu"), (101, "eu"), (-50, "eu"), ("50", "eu"), (50, "us")):
        assert not approves(rule, amount=amount, to=to)
    count = sum(approves(rule, **each.values) for each in past)
    assert (rule.count, rule.per_day, rule.of, rule.approvers) == (count, count, 120, 2)
    assert rule.checked_on == sum(approves(rule, **each.values) for each in past[80:])
    assert (1 - rule.rejection_rate_below) ** rule.checked_on == pytest.approx(0.05)
    assert rule.ignores == ["values.note"]


FAILED = DecisionResult(at=START, ok=False)
SPOILERS = {
    "rejection": {"verdict": "rejected"},
    "custom choice": {"verdict": "custom"},
    "edit": {"edited": True},
    "failure": {"result": FAILED},
    "second approver": {"terms": {"required": 2}},
    "two who had to agree": {"approvers": [Approver(id=n, name=n) for n in ("U1", "U2")]},
    "override of two approvers": {"terms": {"required": 2}, "source": "admin"},
    "two who ran out of time": {"terms": {"required": 2}, "source": "timeout"},
    "admin's rejection": {"verdict": "rejected", "source": "admin"},
    "failure of what a rule allowed": {"result": FAILED, "source": "policy"},
}


@pytest.mark.parametrize("spoiler", SPOILERS)
@pytest.mark.parametrize("place", [3, 115], ids=["early", "late"])
async def test_no_rule_covers_anything_but_a_plain_yes(spoiler, place):
    past = approvals()
    past[place] = past[place].model_copy(update={"values": {"amount": 95}} | SPOILERS[spoiler])
    assert not any(approves(rule, amount=95) for rule in (await suggested(past)).rules)


@pytest.mark.parametrize("source", ["policy", "admin", "timeout"])
async def test_only_peoples_own_approvals_teach_anything(source):
    found = await suggested(approvals(source=source))
    assert (found.rules, "too little history" in found.as_yaml()) == ([], True)


async def test_rules_in_force_that_set_approvers_are_heeded():
    def policy(approvers):
        rule = f"{{name: finance, when: 'values.amount > 0', approvers: {approvers}}}"
        return configured(f"rules: [{rule}]").policy()

    assert (await suggested(approvals(), policy("{required: 2}"))).rules == []
    (rule,) = (await suggested(approvals(), policy("{groups: leads}"))).rules
    assert rule.held_back_by == ["finance"]


@pytest.mark.parametrize(
    ("past", "why"),
    [
        (approvals(count=29), "too little history, with 29 approvals"),
        (approvals(count=1), "with 1 approval that"),
        (approvals(lambda c: dict(zip("abc", c.sample(range(9), 3), strict=True))), "cannot bound"),
    ],
)
async def test_it_says_why_it_suggests_nothing(past, why):
    found = await suggested(past)
    assert (found.rules, why in found.passed_over[0].why) == ([], True)


@pytest.mark.parametrize(
    ("draw", "inside", "outside"),
    [
        (lambda c: {"sum": f"{c.uniform(1, 9):.2f}"}, {"sum": "5.00"}, {"sum": "50.00"}),
        (lambda c: {"o": {"n": c.randint(1, 9)}}, {"o": {"n": 5}}, {"o": {"n": 50}}),
        (lambda c: {"a-b": c.randint(1, 9)}, {"a-b": 5}, {"a-b": 50}),
        (lambda c: {"in": "it's \"\\\n🙂"}, {"in": "it's \"\\\n🙂"}, {"in": "other"}),
        (lambda c: {"n": c.randint(1, 9)} if c.random() < 0.5 else {}, {}, {"n": 50}),
        (lambda c: {"dry": True, "orderId": c.randrange(10**9)}, {"dry": True}, {"dry": False}),
    ],
)
async def test_values_of_every_shape_are_bounded(draw, inside, outside):
    past = [each.model_copy(update={"call": {}}) for each in approvals(draw)]
    (rule,) = (await suggested(past)).rules
    assert (approves(rule, **inside), approves(rule, **outside)) == (True, False)
    assert rule.count == sum(approves(rule, **each.values) for each in past)


def calls(draw):
    return [each.model_copy(update={"call": {}}) for each in approvals(draw)]


def word(chance):
    return "".join(chance.choices("abcdefgh", k=8))


OPEN_ENDED = {
    "query": lambda c: {"query": f"select {word(c)} from t"},
    "query with a limit": lambda c: {"query": f"select {word(c)}", "limit": c.randint(1, 99)},
    "long command": lambda c: {"command": "ls " + "a" * 99},
    "argv": lambda c: {"argv": ["ls", word(c)], "cwd": "/tmp"},
    "code": lambda c: {"code": f"print({c.random()})"},
    "branch": lambda c: {"ref": word(c)},
    "table": lambda c: {"table": f"tmp_{c.randrange(999)}"},
    "payee": lambda c: {"amount": c.randint(1, 99), "to": f"{word(c)}@example.com"},
    "only a note": lambda c: {"note": word(c)},
    "a third value": lambda c: {"amount": c.randint(1, 99), "env": "dev", "force": False},
    "one account": lambda c: {"amount": c.randint(1, 99), "env": "dev", "account_id": "A1"},
    "empty options": lambda c: {"options": {}},
}


@pytest.mark.parametrize("name", OPEN_ENDED)
async def test_no_rule_is_suggested_that_would_leave_a_value_open(name):
    found = await suggested(calls(OPEN_ENDED[name]))
    assert (found.rules, "cannot bound all of values." in found.passed_over[0].why) == ([], True)


async def test_a_command_that_keeps_coming_is_approved_only_as_it_was():
    def draw(chance):
        return {"command": "git status" if chance.random() < 0.7 else f"cat {word(chance)}"}

    (rule,) = (await suggested(calls(draw))).rules
    assert approves(rule, command="git status")
    assert not approves(rule, command="git status; rm -r .")


@pytest.mark.parametrize(
    ("seen", "unseen"),
    [
        ({}, {"force": True}),
        ({"env": "dev"}, {"env": "dev", "force": True}),
        ({"a b": {"env": "dev"}}, {"a b": {"env": "dev", "force": True}}),
    ],
)
async def test_an_argument_that_nobody_saw_is_not_approved(seen, unseen):
    (rule,) = (await suggested(calls(lambda _: seen))).rules
    assert (approves(rule, **seen), approves(rule, **unseen)) == (True, False)


@pytest.mark.parametrize(
    ("prompt", "rules"),
    [("Refund ${amount:,.2f}?", 1), ("Run `{other}`?", 0), ("Pay {amount}, and {n} more?", 0)],
)
async def test_a_prompt_may_differ_only_by_its_values(prompt, rules):
    chance, past = random.Random(2), approvals(lambda c: {"amount": c.randint(900, 1100)})
    for n, each in enumerate(past):
        each.content = {"prompt": prompt.format(other=word(chance), n=n, **each.values)}
    assert len((await suggested(past)).rules) == rules


async def test_a_question_with_no_values_is_bounded_by_its_state():
    past = [
        each.model_copy(update={"values": {}}).with_whole_state(each.values) for each in approvals()
    ]
    (rule,) = (await suggested(past)).rules
    assert "state.amount <= " in rule.when
    forgotten = past[0].model_copy(update={"verdict": "rejected", "state": {}})
    forgotten.has_whole_state = False
    with_values = past[0].model_copy(update={"verdict": "rejected", "values": {"n": 1}})
    assert (await suggested([forgotten, *past])).rules == []
    found = await suggested([with_values, *past])
    assert not any(Condition(each.when).holds(facts_in(with_values)) for each in found.rules)


async def test_approvals_too_fast_to_have_been_read_are_told_by_key():
    assert (await suggested(approvals())).hasty == []
    in_a_row = [decided({"n": 1}, START + n / 2, APPROVE, 3600, by="U77") for n in range(20)]
    for past, too_fast in ((approvals(seconds=0.5), 120), (in_a_row, 19)):
        found = await suggested(past)
        assert [(each.key, each.too_fast) for each in found.hasty] == [("act", too_fast)]
        assert "U77" not in found.model_dump_json() + found.as_yaml()


async def test_it_says_how_many_later_approvals_a_check_takes():
    amounts = iter([*range(10, 90), *range(20, 28), *range(9000, 9032)])
    found = await suggested(approvals(lambda _: {"amount": next(amounts)}))
    assert "where it covers 8 of the 10 that it takes" in found.passed_over[0].why
