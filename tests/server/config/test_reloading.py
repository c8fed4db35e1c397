from pathlib import Path

import pytest
from structlog.testing import capture_logs

from hgateway_server.errors import StartupError
from tests.support.admin import EXAMPLE, bearer, configured, write
from tests.support.harness import REGISTER, body, eventually
from tests.support.repeats import for_release

TO = "rules:\n  - {{name: all, when: true, channels: {}}}\n".format
GUARDED = TO("ops") + "  - name: big\n    when: true\n    users: a@b.c\n"
APPROVERS = "    approvers: {required: 2}\n"


def reload(configuration, text):
    Path("hgateway.yml").write_text(text)
    assert not configuration.refresh()
    return configuration.refresh()


async def test_a_running_gateway_keeps_its_rules_through_a_bad_file(idle_gateway, slack):
    write(TO("finance"))
    gateway = await idle_gateway.start()

    async def config_ok(value):
        return f"hgateway_config_ok {value}" in (await gateway.http.get("/metrics")).text

    with capture_logs() as logs:
        write(TO("[#general]"))
        await eventually(lambda: config_ok(0))
    (refusal,) = [each for each in logs if each["event"] == "config_refused"]
    assert refusal["log_level"] == "error"
    assert refusal["problem"].startswith("hgateway.yml:2: #general is a comment")
    await gateway.ask("Under the old rules")
    await slack.wait_for_message("#finance", "Under the old rules")

    write(TO("general"))
    await eventually(lambda: config_ok(1))
    await gateway.ask("Under the new rules")
    await slack.wait_for_message("#general", "Under the new rules")


async def test_a_key_is_rotated_with_no_moment_without_one(idle_gateway):
    keys = "agents:\n  billing:\n    keys: [{}]\n".format
    write("OLD_KEY=old\n", ".env")
    write(keys("{env: OLD_KEY}"))
    gateway, question = await idle_gateway.start(), body()

    async def register(key):
        return await gateway.http.post(REGISTER, json=question, headers=bearer(key))

    async def gives(key, status):
        return (await register(key)).status_code == status

    first = (await register("old")).json()
    assert await gives("new", 401)
    write("OLD_KEY=old\nNEW_KEY=new\n", ".env")
    write(keys("{env: OLD_KEY}, {env: NEW_KEY}"))
    await eventually(lambda: gives("new", 200))
    assert await gives("old", 200)
    write(keys("{env: NEW_KEY}"))
    await eventually(lambda: gives("old", 401))
    assert (await register("new")).json() == first


def test_a_file_that_is_still_changing_is_not_read():
    configuration = configured(TO("ops"))
    for channel in ("a", "b", "c"):
        write(TO(channel))
        assert not configuration.refresh()
    assert configuration.refresh()
    assert configuration.policy().rules[0].primary == ("#c",)


@pytest.mark.slow
@pytest.mark.parametrize("step", [23, *for_release(1)])
def test_no_first_part_of_a_file_with_an_end_mark_takes_its_place(example, step):
    whole = EXAMPLE.read_text()
    configuration = configured(whole)
    before = configuration.policy()
    for length in range(len(whole) - 2, -1, -step):
        with pytest.raises(StartupError):
            reload(configuration, whole[:length])
    assert configuration.policy() is before


@pytest.mark.parametrize(
    ("text", "cause"), [("", "is empty"), ("agents: {default: {max_open: 1}}\n", "has no rules")]
)
def test_a_file_that_is_empty_or_has_lost_its_rules_is_refused(text, cause):
    configuration = configured(TO("ops"))
    with pytest.raises(StartupError, match=cause):
        reload(configuration, text)
    assert configuration.policy().rules


@pytest.mark.parametrize("end", ["\n", ""])
def test_the_last_agent_can_be_removed_however_the_file_ends(end):
    write("A_KEY=a\nB_KEY=b\n", ".env")
    kept = GUARDED + APPROVERS + "agents:\n  a: {keys: {env: A_KEY}}"
    configuration = configured(kept + "\n  b: {keys: {env: B_KEY}}\n")
    assert reload(configuration, kept + end)
    assert configuration.policy().agent_with_key("b") is None


def test_the_last_rule_can_be_removed():
    configuration = configured(GUARDED + APPROVERS)
    assert reload(configuration, TO("ops"))
    assert [rule.name for rule in configuration.policy().rules] == ["all"]


def test_rules_can_be_removed_on_purpose():
    configuration = configured(GUARDED + APPROVERS)
    assert reload(configuration, TO("ops") + "...\n")
    assert reload(configuration, "rules: []\n...\n")
    assert configuration.policy().rules == ()


def test_a_deleted_file_is_reported_once_and_its_rules_stay():
    configuration = configured(TO("ops"))
    Path("hgateway.yml").unlink()
    configuration.refresh()
    with pytest.raises(StartupError, match="cannot be read"):
        configuration.refresh()
    assert not configuration.refresh()
    assert configuration.policy().rules


def test_a_file_that_appears_later_is_taken_up():
    configuration = configured()
    assert not configuration.refresh()
    assert reload(configuration, TO("ops"))


def test_removing_a_file_that_was_never_good_ends_the_alarm():
    configuration = configured()
    with pytest.raises(StartupError):
        reload(configuration, "rules: 3\n")
    Path("hgateway.yml").unlink()
    assert [configuration.refresh() for _ in range(3)] == [False, True, False]


def test_a_swapped_symlink_is_followed():
    write(TO("a"), "first.yml")
    write(TO("b"), "second.yml")
    Path("hgateway.yml").symlink_to("first.yml")
    configuration = configured()
    Path("next").symlink_to("second.yml")
    Path("next").replace("hgateway.yml")
    configuration.refresh()
    configuration.refresh()
    assert configuration.policy().rules[0].primary == ("#b",)
