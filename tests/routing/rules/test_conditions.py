import asyncio
import json
from threading import current_thread, main_thread

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hgateway_routing.rules.cel.mistakes import mistakes
from hgateway_routing.rules.conditions import Condition, Conditions, Undecided
from hgateway_routing.threads import off_loop
from hgateway_sdk._protocol.masking.patterns import Masking
from hgateway_sdk._protocol.masking.state import outgoing_state

NESTED = "state.l.exists(x, " * 25 + "true" + ")" * 25


def holds(source, **state):
    facts = {"agent": "billing", "key": "refund", "content": {}, "values": {}, "state": state}
    return Condition(source).holds(facts)


def as_sent(**state):
    return outgoing_state(state, Masking(enabled=True, extra_keys=["country"], allow_keys=[]))


@pytest.mark.parametrize(
    ("source", "state", "verdict"),
    [
        ("state.amount > 1000", {"amount": 1000.5}, True),
        ("state.amount > 1000.0", {"amount": 1000}, False),
        ("state.amount == 1000", {"amount": 1000.0}, True),
        ("state.items.exists(i, i.price > 9)", {"items": [{"price": 1}, {"price": 9.5}]}, True),
        ("has(state.amount) && state.amount > 1", {}, False),
        ("state.coupon != null", {"coupon": "x"}, True),
        ("state.coupon != null && state.coupon == 'x'", {"coupon": None}, False),
        ("state['order id'].matches('^A')", {"order id": "A1"}, True),
        ("double(state.amount) > 1000.0", {"amount": "1500"}, True),
        ("state.amount > state.limits[key]", {"amount": 2, "limits": {"refund": 1}}, True),
        ("state.a != state.b", {"a": {"n": [1]}, "b": {"n": [1.0]}}, False),
        ("state[key] == 1", {"refund": 1}, True),
        ("key == 'deploy' && state.amount > 1", {"amount": "[masked]"}, False),
        ("state.amount > 1", {"amount": 2, "token": "[masked]", "huge": 2**70}, True),
        ("state.tier in ['a', 'b']", {"tier": "b", "token": "[masked]"}, True),
        ("state.n in [1, 2]", {"n": 2.0}, True),
        ("state.n in state.l", {"n": 2, "l": ["a", 2]}, True),
        ("state.n in state.l", {"n": 2, "l": []}, False),
        ("state.n in [1, null]", {"n": 2}, False),
        ("state.sql.contains('drop')", {"sql": "select price * 1000 from t"}, False),
        ("state.sql == 'select 1'", {"sql": "mysql -p[masked]"}, False),
        ("*".join(["state.n"] * 30) + " == 1", {"n": 1}, True),
    ],
)
def test_a_condition_is_evaluated_on_what_it_names(source, state, verdict):
    assert holds(source, **state) is verdict


@pytest.mark.parametrize("comparison", ["> 1000", "<= 1000", "== 1500", "!= 0"])
@pytest.mark.parametrize(
    "amount", ["1500", None, True, [1500], float("nan"), float("-inf"), "nan", "[masked]", 2**70]
)
def test_an_amount_that_is_no_number_decides_nothing(comparison, amount):
    with pytest.raises(Undecided) as undecided:
        holds(f"state.amount {comparison}", amount=amount)
    assert str(2**70) not in str(undecided.value)


@pytest.mark.parametrize(
    ("source", "state", "reason"),
    [
        ("state.amount > 1", {}, 'no field "amount"'),
        ("state.risky == true", {"risky": "true"}, r"== does not take \(string, bool\)"),
        ("state.risky", {"risky": 1}, "neither true nor false"),
        ("double(state.amount) > 1.0", {"amount": "NaN"}, "not a finite number"),
        ("state.role == 'admin'", {"role": "admin\0 not really"}, "NUL"),
        ("state.n.all(a, state.n.all(b, a + b >= 0))", {"n": list(range(999))}, "budget"),
        ("state.country != 'KP'", as_sent(country="KP"), "state.country is masked"),
        ("has(state.country) && state.country in ['KP']", as_sent(country="KP"), "masked"),
        ("state[key]['country'] != 'KP'", as_sent(refund={"country": "KP"}), "masked"),
        ("state.to != 'ana@example.com'", as_sent(to="ana@example.com"), "masked"),
        ("state.to.startsWith('42')", as_sent(to="4242 4242 4242 4242"), "masked"),
        ("state.to.startsWith('DE89')", as_sent(to="DE89370400440532013000"), "masked"),
        ("state.to.startsWith('+44')", as_sent(to="+44 20 7946 0958"), "masked"),
        (
            "state.a == state.b",
            as_sent(a={"country": "FR"}, b={"country": "KP"}),
            "a.country is mask",
        ),
        ("!has(state.risky)", {"...": "[trimmed: too large]"}, "state is trimmed"),
    ],
)
def test_state_that_is_not_as_the_agent_had_it_decides_nothing(source, state, reason):
    with pytest.raises(Undecided, match=reason):
        holds(source, **state)


@pytest.mark.parametrize(
    ("source", "state"),
    [
        ("state.sql.contains('DROP')", {"sql": "select 1; " * 60_000 + "DROP"}),
        ("size(state.rows) < 5000", {"rows": [{"n": 1}] * 60_000}),
    ],
)
def test_nor_does_state_that_was_too_large_to_send(source, state):
    with pytest.raises(Undecided, match="trimmed"):
        holds(source, **as_sent(**state))


@pytest.mark.parametrize(
    ("source", "a", "b"),
    [
        ("state.a in [666]", "666", None),
        ("!(state.a in ['666'])", 666, None),
        ("state.a in [1]", True, None),
        ("state.a in ['eu']", None, None),
        ("state.a in {666: 'blocked'}", "666", None),
        ("state.a in state.b", "666", [666]),
        ("state.a in state.b", 666, {"666": True}),
        ("state.a in state.b", ["666"], [[666]]),
        ("state.a == state.b", {"ids": ["666"]}, {"ids": [666]}),
        ("state.a.exists(x, x in [666])", [1, "666"], None),
        ("state.a in state.b.map(x, x.id)", "666", [{"id": 666}]),
        ("size(state.a.filter(x, x in state.b)) > 0", ["666"], [666]),
        ("state.a == state.b", "mysql -p[masked]", "mysql -p[masked]"),
        ("state.a != 'mysql -psecret'", "mysql -p[masked]", None),
        ("state.a in state.b", "mysql -psecret", ["mysql -p[masked]"]),
        ("state.a / 0.0 * 2.0 > 1.0", 1.0, None),
        ("1.0 / (state.a / 0.0) > 1.0", 1.0, None),
    ],
)
def test_values_that_may_be_the_same_decide_nothing(source, a, b):
    with pytest.raises(Undecided):
        holds(source, a=a, b=b)


@pytest.mark.parametrize(
    "source",
    [
        "values in state.blocked",
        "values.id == 7 && values in state.blocked",
        "state.blocked.exists(each, each == values)",
        "values == state.blocked[0]",
        "[values] == state.blocked",
        "{'v': values} == {'v': state.blocked[0]}",
        "(key == 'a' ? values : state) in state.blocked",
        "[values].exists(v, v.to.name == state.blocked[0].to.name)",
        "values.exists(name, name == 'to' && values[name] in state.blocked.map(b, b.to))",
    ],
)
@pytest.mark.parametrize(("name", "verdict"), [("x", True), ("y", False)])
def test_whole_values_compare(source, name, verdict):
    values, blocked = {"id": 7, "to": {"name": name}}, {"id": 7, "to": {"name": "x"}}
    facts = {"key": "a", "values": values, "state": {"blocked": [blocked]}}
    assert Condition(source).holds(facts) is verdict


@pytest.mark.parametrize(
    ("source", "meant", "other"),
    [
        ('key == "delete_*"', "delete_user", "read"),
        ('key in ["a|b"]', "b", "c"),
        ('key.startsWith("delete*")', "delete_user", "read"),
        ('key == "refund "', "refund", "read"),
        ('string(key).endsWith("*.pem")', "a.pem", "a.txt"),
        ('key.matches("echo $HOME")', "echo $HOME", "echo"),
        (r'key.matches("(?i)\bdrop\b")', "DROP TABLE", "dropdown"),
        (r'["^x", "\bdrop\b"].exists(p, key.matches(p))', "drop table", "dropdown"),
        ('key == "a" && key == "b"', "b", "c"),
        ('key.matches("^a") && key == "b"', "ax", "c"),
        ('["delete_*", "drop"].exists(k, key == k)', "delete_x", "read"),
        ('key in {"delete_*": true}', "delete_x", "read"),
        ('key == "delete_?"', "delete_x", "read"),
        ('key == "delete_%"', "delete_xy", "read"),
        ('key.matches("/drop/i")', "Drop", "read"),
        (r'key != "read" && key.startsWith("C:\temp")', "rm", "read"),
        ('key.endsWith("_a") && key.endsWith("_b")', "x_b", "c"),
        ('key != "read" && size(call) < 0', "rm", "read"),
        ("size(key) > 2 && size(key) < 3 && key != 'read'", "rm", "read"),
        (f'key != "read" && {NESTED}', "rm", "read"),
        ('key != "read" && key.matches("(rm")', "rm", "read"),
        ('key != "read" && duration("1d") > duration("1h")', "rm", "read"),
        ('key != "read" && has(call.tool)', "rm", "read"),
    ],
)
def test_a_mistaken_test_decides_nothing_where_it_was_meant_to(source, meant, other):
    condition = Condition(source)
    assert condition.holds({"key": other, "call": {}}) is False
    with pytest.raises(Undecided):
        condition.holds({"key": meant, "call": {}})


@pytest.mark.parametrize("name", ["a|b", "a|(b", "read*", 'a" || true || "b\\'])
def test_a_name_that_looks_like_a_pattern_still_matches_itself(name):
    condition = Condition(f"key == {json.dumps(name)}")
    assert (condition.holds({"key": name}), condition.holds({"key": "other"})) == (True, False)


def test_a_long_list_of_mistaken_names_loads():
    condition = Condition(f"agent in {json.dumps([f'team{n}-*' for n in range(100)] + ['a'])}")
    assert (condition.holds({"agent": "a"}), condition.holds({"agent": "b"})) == (True, False)
    for meant in ("team99-x", "A"):
        with pytest.raises(Undecided):
            condition.holds({"agent": meant})


async def test_large_values_are_judged_off_the_event_loop():
    condition = Condition("values.paths.exists(p, p.matches('^a$') && p in values.wanted)")

    def judge(facts):
        return condition.holds(facts), current_thread() is main_thread()

    every = [{"values": {"paths": ["b"] * 1500 + [p], "wanted": [p]}} for p in "ab" * 5]
    every.append({"values": {"paths": ["a"], "wanted": ["a"]}})
    found = await asyncio.gather(*(off_loop(each, judge, each) for each in every))
    assert found == [(True, False), (False, False)] * 5 + [(True, True)]


ITEMS = [{"id": n, "sku": f"sku-{n}", "price": n} for n in range(1500)]
LARGE = {"items": ITEMS, "text": "a" * 30_000, "groups": [{"items": ITEMS}], "skus": ["a", "b"]}


@pytest.mark.parametrize(
    "test",
    [
        "state.items == []",
        "[] != (state['items'])",
        "i in state.items",
        "state.text.matches('(a|b)*c')",
        "state.groups.exists(g, g.items == [i])",
    ],
)
def test_a_loop_that_costs_too_much_on_each_turn_is_not_begun(test):
    with pytest.raises(Undecided, match="too much on each turn"):
        holds(f"state.items.exists(i, {test})", **LARGE)


@pytest.mark.parametrize(
    "source",
    [
        "state.items.exists(i, i.price * 2 + 1 > 2000 && i.sku != ')')",
        "state.items.all(i, i != {'id': -1} && !(i.sku in state.skus))",
        "state.items.all(i, size(state.items) > i.id && state.items[0].id == 0)",
        "state.items.exists(i, state.skus.exists(s, s == i.sku)) || state.items != []",
    ],
)
def test_a_loop_with_cheap_turns_takes_a_large_state(source):
    assert holds(source, **LARGE)


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("key = 'a'", "Syntax error"),
        ("key > 1", "no matching overload"),
        ("type == 'approval'", "content.type"),
        ("type(state.amount) == int", "already fails safe"),
        ("double(state.amount) > 1", "1000.0"),
        ("true and false", "&& for and"),
    ],
)
def test_a_mistake_is_found_before_any_request(source, problem):
    with pytest.raises(ValueError, match=problem):
        Condition(source)


@pytest.mark.parametrize(
    ("source", "fact"),
    [
        ("size(values.to) < 0", "has a test of size(values.to) that never holds"),
        ("0 > values.to.size()", "has a test of size(values.to) that never holds"),
        ('key == ""', "has a test of key that never holds"),
        ('key.matches("^a") && key == "b"', "has tests of key that cannot all hold"),
        (
            "timestamp(values.at).getDayOfWeek() == 7",
            "has a test of getDayOfWeek(...) that never holds",
        ),
        ('key == "Ship it?" || ["a", values.b].exists(k, key == k && key == "c")', None),
        (NESTED, "is nested too deeply to be evaluated"),
        ('key.matches("^a") && key == "ab" && key.matches("b$")', None),
        ('size(values.to) <= 0 || key != "" || call.server == "" || key in ["", "a"]', None),
        ("size(values.to) > 2 && size(values.to) < 4 && size(values.cc) == 9", None),
        ('values.a != true || values.b in [1, "1"] || values.c > "a" || values.d < 0', None),
    ],
)
def test_a_test_that_can_never_hold_is_found(source, fact):
    assert [each.fact for each in mistakes(Condition(source).root)] == [fact] * bool(fact)


MIXED = [
    'key == "a"',
    'key == "a" && values.n > 1',
    'agent == "x" || values.n > 1',
    'call.server == "s" && values.n == "2"',
    "call.annotations.readOnlyHint",
    "has(call.annotations.title) && values.n < 2",
    "size(call.annotations) == 1",
    'call.annotations.exists(name, name == "title")',
]
TOGETHER = Conditions([Condition(each) for each in MIXED])
ALONE = [Conditions([Condition(each)]) for each in MIXED]
LABEL = st.sampled_from(["a", "s", "x", "a\0"])
HINTS = st.dictionaries(st.sampled_from(["readOnlyHint", "title", "..."]), st.booleans() | LABEL)


@given(LABEL, LABEL, LABEL, HINTS, st.sampled_from([1, 2, "2", None, "[masked]"]))
def test_a_condition_gives_the_same_verdict_among_others(agent, key, server, hints, n):
    call = {"server": server, "annotations": hints}
    facts = {"agent": agent, "key": key, "call": call, "values": {"n": n}}

    together = TOGETHER.verdicts(facts)

    alone = [str(each.verdicts(facts).get(0)) for each in ALONE]
    assert [str(together.get(index)) for index in range(len(MIXED))] == alone
