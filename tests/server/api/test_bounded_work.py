"""Work that must not grow with what it does not need. It is counted, never timed."""

import cProfile
import pstats

import yaml
from aiohttp.http_parser import DeflateBuffer

from hgateway_present import text
from hgateway_routing.rules.conditions import Condition
from tests.server.api.test_hostile_input import bomb
from tests.support.admin import configured
from tests.support.callers import CALLS, deny


async def test_a_body_that_is_refused_unread_is_never_inflated(gateway, monkeypatch):
    inflated = []
    monkeypatch.setattr(DeflateBuffer, "feed_data", lambda *given: inflated.append(given))
    headers = {"Content-Encoding": "gzip", "Authorization": "Bearer wrong"}
    for path, status in ((CALLS, 401), ("/healthz", 405), ("/nowhere", 404)):
        reply = await gateway.http.post(path, content=bomb(31), headers=headers)
        assert reply.status_code == status
    assert not inflated


def test_loading_grows_no_faster_than_the_rules():
    def calls_to_load(count):
        rules = [deny(f'key == "t{n}" && values.a{n} > {count}', f"r{n}") for n in range(count)]
        written = yaml.safe_dump({"rules": rules})
        with cProfile.Profile() as profile:
            configured(written).policy()
        return pstats.Stats(profile).total_calls

    calls_to_load(1)
    assert calls_to_load(160) < 4.4 * calls_to_load(40)


def test_a_rule_on_the_server_is_evaluated_once_for_all_sessions():
    condition = Condition('call.server == "shop"')
    assert all(condition.holds({"call": {"server": "shop", "session": str(n)}}) for n in range(200))
    assert condition._by_labels.cache_info().misses == 1


def test_rules_for_other_tools_cost_a_call_nothing():
    def calls_to_match(count):
        rules = [deny(f'key == "t{n}" && values.a > {n}', f"r{n}") for n in range(count)]
        matches = configured(yaml.safe_dump({"rules": rules})).policy().matches
        matches({"key": "t1", "values": {"a": 0}})
        with cProfile.Profile() as profile:
            (found,) = matches({"key": "t1", "values": {"a": 2}})
        assert found.rule.name == "r1"
        return pstats.Stats(profile).total_calls

    assert calls_to_match(40) == calls_to_match(2)


def test_a_list_reads_only_the_start_of_a_long_value(monkeypatch):
    read, real = [], text.undisguised
    monkeypatch.setattr(text, "undisguised", lambda each: read.append(len(each)) or real(each))
    assert text.one_line("some\nwords " * 5000, 12) == "some words…"
    assert sum(read) < 200
    assert text.one_line(" " * 5000 + "late", 12) == "late"
