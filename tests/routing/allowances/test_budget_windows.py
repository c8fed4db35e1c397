"""No stretch of a budget's period holds more than its limit, in Redis or in a replay."""

import json
import uuid
from importlib.resources import files

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from redis import Redis

from hgateway_routing.allowances.limits import BudgetCounters
from hgateway_routing.requests.terms import Charge
from tests.support.repeats import examples

PERIOD, START = 100_000, 1_800_000_000_000
SCRIPT = (
    "local prefix, now = KEYS[1], tonumber(ARGV[1])\n"
    + files("hgateway_routing.store").joinpath("_expiry.lua").read_text()
    + files("hgateway_routing.allowances").joinpath("_allowances.lua").read_text()
    + "return spend('agent', cjson.decode(ARGV[2]))"
)


@pytest.fixture(scope="module")
def redis(redis_url):
    with Redis.from_url(redis_url, decode_responses=True) as redis:
        yield redis


def spend_all(redis, most, draws):
    """Run the gateway's script on a made-up clock. Return what passed, and the largest counter."""
    prefix, script = uuid.uuid4().hex, redis.register_script(SCRIPT)
    pipeline = redis.pipeline()
    for at, by, amount in draws:
        charge = {
            "counter": by,
            "rule": "r",
            "by": by,
            "most": most,
            "per": PERIOD,
            "amount": amount,
        }
        script([prefix], [START + at, json.dumps([charge])], pipeline)
        pipeline.hget(prefix + by, "spent")
    replies = pipeline.execute()
    redis.delete(*(prefix + name for name in ("a", "b", "budgets", "expiries")))
    return [each is None for each in replies[::2]], max(len(each or "") for each in replies[1::2])


GAPS = st.sampled_from([0, 1, 999, PERIOD - 1, PERIOD, PERIOD + 1]) | st.integers(0, PERIOD // 2)
AMOUNTS = st.just(1) | st.integers(0, 12)


@examples(150)
@given(st.integers(1, 10), st.lists(st.tuples(GAPS, st.sampled_from("ab"), AMOUNTS), min_size=1))
@example(3, [(0, "a", 1), (PERIOD - 2, "a", 2), (3, "a", 3), (0, "a", 1)])
def test_the_limit_holds_and_no_more_is_refused_than_it_needs(redis, most, steps):
    now = 0
    draws = [(now := now + gap, by, amount) for gap, by, amount in steps]
    passed, _ = spend_all(redis, most, draws)
    replay, spent = BudgetCounters(), []

    for (at, by, amount), has_passed in zip(draws, passed, strict=True):
        stretch = PERIOD if has_passed else PERIOD * 1.01
        total = amount + sum(n for then, whose, n in spent if whose == by and at - then <= stretch)
        assert (total <= most) == has_passed
        charge = Charge(counter=by, amount=amount, most=most, per=PERIOD / 1000)
        assert replay.spend((START + at + 0.5) / 1000, [charge]) == has_passed
        spent += [(at, by, amount)] * has_passed


def test_a_counter_stays_small_and_cents_add_up(redis):
    passed, size = spend_all(redis, 30, [(33 * n, "a", 0.01) for n in range(3001)])
    assert passed == [True] * 3000 + [False]
    assert size < 2500


def test_a_clock_that_is_set_back_frees_nothing(redis):
    draws = [(PERIOD, "a", 1), (0, "a", 1), (0, "a", 1), (PERIOD + 1000, "a", 1)]
    assert spend_all(redis, 2, draws)[0] == [True, True, False, False]
