import json
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml
from aiohttp import web
from aiohttp.test_utils import TestServer

from hgateway_bot.checkup import SAMPLES
from hgateway_sdk._content_base import CONTENT_TYPES
from hgateway_server.config.settings import load_settings
from hgateway_server.doctor.checks import examine
from hgateway_server.doctor.redis import redis_findings
from hgateway_server.errors import StartupError
from hgateway_server.manifest import manifest, manifest_text
from tests.support.admin import WEBHOOK_SECRET, hgateway, write
from tests.support.servers import AGENT_KEY, DURABLE, free_port, redis_server

SYNCED = " ".join(DURABLE)


@pytest.fixture
def variables(slack, monkeypatch):
    given = {
        "SLACK_BOT_TOKEN": slack.bot_token,
        "SLACK_APP_TOKEN": slack.app_token,
        "SLACK_API_URL": slack.api_url,
        "HGATEWAY_AGENT_API_KEY": AGENT_KEY,
        "HGATEWAY_ALERT_CHANNEL": "#alerts",
    }
    for name, value in given.items():
        monkeypatch.setenv(name, value)


async def troubles(validate_cards=False, post_in=None, installed=None, **settings):
    """Each warning and failure, as one line."""
    findings = examine(load_settings(**settings), validate_cards, post_in, installed)
    return [f"{f.level}: {f.fact} {f.remedy}" async for f in findings if f.level != "ok"]


async def test_a_sound_setup_passes_and_nothing_is_posted(variables, slack):
    write("rules: [{name: r, when: true, channels: finance, approvers: {groups: finance-leads}}]")
    ran = await hgateway("doctor", "--validate-cards")
    assert {line[:4] for line in ran.out.splitlines()} == {"ok  "}
    assert ran.out.count("Slack takes the card and form") == len(CONTENT_TYPES)
    assert (ran.status, ran.err) == (0, "")
    assert not any(slack.timelines.values())


async def test_a_failure_fails_the_command_and_echoes_no_token(variables):
    ran = await hgateway("doctor", SLACK_BOT_TOKEN="xoxb-stale", SLACK_APP_TOKEN="xapp-stale")
    assert ran.status == 1
    assert "FAIL  Slack refuses SLACK_BOT_TOKEN (invalid_auth)" in ran.out
    assert "FAIL  Slack refuses SLACK_APP_TOKEN (invalid_auth)" in ran.out
    assert "stale" not in ran.out + ran.err


async def test_an_outage_is_not_blamed_on_the_token(variables, slack):
    slack.faults.add("auth.test", times=None, status=503)
    (trouble,) = await troubles()
    assert "Slack could not be reached" in trouble


async def test_missing_scopes_are_named(variables, slack):
    slack.scopes.remove("usergroups:read")
    (trouble,) = await troubles()
    assert trouble.startswith("failure: The bot lacks these scopes: usergroups:read.")


async def test_an_install_from_before_mentions_is_warned_and_does_not_fail(
    variables, slack, saved_manifests
):
    slack.scopes.remove("app_mentions:read")

    scope, event = await troubles(installed=Path("deaf.yml"))

    assert scope.startswith("warning: The bot lacks these scopes: app_mentions:read. A question")
    assert event.startswith("warning: The app lacks these events: app_mention. A question")


@pytest.fixture
def saved_manifests():
    Path("old.yml").write_text(manifest_text().replace("- channel_id_changed", ""))
    Path("deaf.yml").write_text(manifest_text().replace("- app_mention\n", "\n"))
    Path("new.json").write_text(json.dumps(manifest()))
    Path("other.yml").write_text("- 3")


async def test_events_that_an_older_install_lacks_are_named(variables, saved_manifests):
    ran = await hgateway("doctor", "--manifest", "old.yml")

    assert ran.status == 1
    assert "FAIL  The app lacks these events: channel_id_changed." in ran.out
    assert await troubles(installed=Path("new.json")) == []
    assert "not a Slack app's manifest" in (await troubles(installed=Path("other.yml")))[0]
    assert "cannot be read" in (await troubles(installed=Path("absent.yml")))[0]


@pytest.mark.parametrize("kind", ["rotating", "Enterprise"])
async def test_a_token_that_would_fail_later_is_refused_with_a_remedy(
    variables, idle_gateway, slack, kind
):
    slack.is_org_wide = kind == "Enterprise"
    if kind == "rotating":
        slack.bot_token = f"xoxe.{slack.bot_token}"

    with pytest.raises(StartupError, match=f"{kind}.*hgateway manifest"):
        await idle_gateway.start(slack_bot_token=slack.bot_token)
    (trouble,) = await troubles(slack_bot_token=slack.bot_token)
    assert kind in trouble and "hgateway manifest" in trouble


async def test_every_configured_channel_is_checked(variables, slack):
    slack.add_channel("board", private=True, bot=False)
    slack.add_channel("random", bot=False)
    write("""
        agents: {default: {channels: [ops, random]}}
        rules: [{name: r, when: true, secondary_channels: board}]
        """)
    board, misspelt, random = await troubles(hgateway_default_channel="opps")
    assert board.startswith("failure: #board") and "/invite @hgateway" in board
    assert misspelt.startswith("failure: #opps does not exist")
    assert random.startswith("warning: The bot is not in #random")


@pytest.mark.parametrize(
    ("effects", "fact"),
    [
        ("approvers: {groups: finance-leeds}", "not in Slack: @finance-leeds"),
        ("approvers: {users: [ana@example.com, left@example.com]}", "Slack: left@example.com"),
        ("approvers: {groups: finance-leads, required: 3}", "needs 3 to approve, and reaches 2"),
        ("channels: finance, approvers: {users: cho@example.com}", "and reaches 0"),
        ("users: nobody@example.com", "nobody@example.com has no active Slack account"),
    ],
)
async def test_a_rule_that_nobody_could_satisfy_is_found(variables, slack, effects, fact):
    slack.add_user("left", deleted=True)
    write(f"rules: [{{name: r, when: true, {effects}}}]")
    (trouble,) = await troubles()
    assert trouble.startswith("failure: ") and fact in trouble


async def test_a_bad_file_does_not_stop_the_other_checks(variables, slack):
    write("rules: 3\n")
    slack.scopes.remove("commands")
    in_file, in_slack = await troubles()
    assert "hgateway.yml:1: rules must be a list" in in_file
    assert "commands" in in_slack


async def test_a_card_that_slack_refuses_is_named(variables, slack):
    assert {type(content) for content, _ in SAMPLES} == set(CONTENT_TYPES.values())
    slack.faults.add("blocks.validate", error="invalid_blocks")
    (trouble,) = await troubles(validate_cards=True)
    assert "refuses the card for approval/binary (invalid_blocks)" in trouble


async def test_a_click_on_the_test_card_gets_a_reply(variables, gateway, slack):
    assert await troubles(post_in="#ops") == []
    ana = slack.person("ana")
    await ana.click(await slack.wait_for_message("#ops", "hgateway doctor"), "Approve")
    assert await ana.wait_for_notice()
    assert "was not posted" in (await troubles(post_in="#nowhere"))[0]


async def test_the_private_redis_of_a_running_gateway_is_left_alone(variables, idle_gateway):
    gateway = await idle_gateway.start(redis_url=None)
    request_id = await gateway.ask()
    assert await troubles() == []
    assert (await gateway.status(request_id))["state"] == "pending"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (SYNCED, []),
        ("", [("warning", "no append-only file")]),
        ("--appendonly yes", [("warning", "appendfsync everysec")]),
        (f"{SYNCED} --maxmemory-policy allkeys-lru", [("failure", "evict open requests")]),
        (f"{SYNCED} --maxmemory-policy volatile-lru", [("warning", "evict finished requests")]),
        (f"{SYNCED} --maxmemory 1", [("failure", "refuses a script that writes")]),
        (f"{SYNCED} --rename-command CONFIG hidden", [("warning", "how often it syncs")]),
        (
            "--rename-command CONFIG hidden --rename-command INFO unseen",
            [("warning", "version"), ("warning", "persists"), ("warning", "eviction policy")],
        ),
    ],
)
async def test_redis_is_judged_by_what_it_will_tell(options, expected):
    with redis_server(Path(), *options.split()) as url:
        found = [f for f in await redis_findings(load_settings(redis_url=url)) if f.level != "ok"]
    for finding, (level, fact) in zip(found, expected, strict=True):
        assert (finding.level, fact in finding.fact, bool(finding.remedy)) == (level, True, True)


async def test_a_redis_that_is_down_is_a_failure_without_its_password():
    url = f"redis://:hunter2@127.0.0.1:{free_port()}"
    (finding,) = await redis_findings(load_settings(redis_url=url))
    assert finding.level == "failure"
    assert "hunter2" not in finding.fact


@pytest.mark.slow
async def test_each_agents_server_is_tried_and_no_webhook_is_posted_to(variables, monkeypatch):
    paths = []

    async def search(call):
        paths.append(call.path)
        return web.json_response([], status=200 if call.headers.get("x-api-key") else 403)

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", search)
    monkeypatch.setenv("A_SECRET", WEBHOOK_SECRET)
    async with TestServer(app, host="127.0.0.1") as server:
        up, down = f"http://127.0.0.1:{server.port}", f"http://127.0.0.1:{free_port()}"
        write(f"""
            agents:
              fine: {{watch: true, langgraph: {{url: "{up}", api_key: {{env: A_SECRET}}}}}}
              keyless: {{watch: true, langgraph: {{url: "{up}"}}}}
              stopped: {{watch: true, langgraph: {{url: "{down}"}}}}
              default: {{webhook: {{url: "{up}/hook", secret: {{env: A_SECRET}}}}}}
              deaf:
                keys: {{env: A_SECRET}}
                webhook: {{url: "{down}", secret: {{env: A_SECRET}}}}
            mcp_servers:
              there: {{url: "{up}/mcp", agents: [default]}}
              gone: {{url: "{down}/mcp", agents: [default]}}
            """)
        keyless, stopped, deaf, gone = await troubles()
    assert "keyless" in keyless and "Check its API key" in keyless
    assert "stopped" in stopped and "that it is running" in stopped
    assert "deaf's webhook takes no connection" in deaf
    assert "MCP server gone takes no connection" in gone
    assert set(paths) == {"/threads/search"}


async def test_the_manifest_for_http_mode_points_everything_at_the_gateway():
    printed = await hgateway("manifest", "--url", "https://hitl.example.com/")
    described, url = yaml.safe_load(printed.out), "https://hitl.example.com/slack/events"
    settings = described["settings"]
    assert settings["socket_mode_enabled"] is False
    assert settings["interactivity"]["request_url"] == url
    assert settings["event_subscriptions"]["request_url"] == url
    assert described["features"]["slash_commands"][0]["url"] == url
    assert described["oauth_config"] == manifest()["oauth_config"]
    assert manifest_text(url) == printed.out
    link = urlsplit(printed.err.split()[-1])
    assert (link.netloc, link.path) == ("api.slack.com", "/apps")
    assert parse_qs(link.query) == {"new_app": ["1"], "manifest_yaml": [printed.out]}


@pytest.mark.parametrize("url", ["hitl.example.com", "http://hitl.example.com", ""])
def test_a_manifest_needs_an_address_that_slack_would_take(url):
    with pytest.raises(StartupError, match="https://"):
        manifest_text(url)


async def test_an_operator_whom_slack_does_not_know_is_named(variables):
    write("operators: [{name: a, role: admin, users: [ana@example.com, an@x.com], groups: sres}]")
    (trouble,) = await troubles()
    assert "Operator a names some who are not in Slack: an@x.com, @sres." in trouble


async def test_the_people_who_may_take_keys_are_looked_up(variables):
    write("agents: {a: {people: {groups: finance-leads}}, b: {people: {groups: enginers}}}")
    [trouble] = await troubles()
    assert trouble.startswith("failure: Agent b has people that are not in Slack: @enginers.")
