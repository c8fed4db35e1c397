from pathlib import Path

import pytest
from structlog.testing import capture_logs

from hgateway_server.config.reload import Configuration
from hgateway_server.config.settings import load_settings
from tests.support.admin import configured, hgateway, write


def warnings():
    found = []
    Configuration(load_settings(hgateway_agent_api_key="key"), warn=found.append)
    return [f"{each.fact} {each.remedy}" for each in found]


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("hgateway.yml.txt", "hgateway.yml"),
        ("hgateway.yaml.txt", "hgateway.yml"),
        ("hgateway.yml.yml", "hgateway.yml"),
        ("HGateway.yml", "hgateway.yml"),
        ("hgatway.yml", "hgateway.yml"),
        (".env.txt", ".env"),
    ],
)
def test_a_file_with_nearly_the_right_name(name, meant):
    write("rules: []", name)
    if Path(meant).exists():
        pytest.skip("This file system ignores case.")
    assert warnings() == [f"{name} is not read. Rename it {meant}."]


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("HGATEWAY_REDIS_URL", "REDIS_URL"),
        ("HGATEWAY_ALERTS_CHANNEL", "HGATEWAY_ALERT_CHANNEL"),
        ("HGATEWAY_API_KEY", "HGATEWAY_AGENT_API_KEY"),
        ("HGATWAY_CONFIG", "HGATEWAY_CONFIG"),
        ("SLACK_BOT_TOKN", "SLACK_BOT_TOKEN"),
    ],
)
def test_a_variable_with_nearly_the_right_name(monkeypatch, name, meant):
    write(f"{name}=secret\n", ".env")
    assert warnings() == [f".env: {name} is not a setting. Did you mean {meant}?"]
    monkeypatch.setenv(name, "secret")
    assert warnings() == [f"{name} is not a setting. Did you mean {meant}?"]


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("HGATEWAY_DEFAULT_CHANNEL= #ops", "HGATEWAY_DEFAULT_CHANNEL"),
        ("HGATEWAY_ALERT_CHANNEL = #ops", "HGATEWAY_ALERT_CHANNEL"),
        ("HGATEWAY_BILLING_KEY: secret-token", "HGATEWAY_BILLING_KEY"),
        ("HGATEWAY_MASKING_EXTRA_KEYS=\u201csecret\u201d", "HGATEWAY_MASKING_EXTRA_KEYS"),
    ],
)
def test_a_line_that_is_dropped_or_misread(line, name):
    write(f"A=b\n\n{line}\n", ".env")
    (warning,) = warnings()
    assert warning.startswith(f".env:3: {name} is not read")
    assert f'Write {name}="' in warning
    assert "secret" not in warning


def test_what_belongs_to_others_or_is_meant_gets_none(monkeypatch):
    monkeypatch.setenv("HGATEWAY_PORT", "tcp://hgateway:3000")
    write("HGATEWAY_TIMEOUT_SECONDS=9\nSLACK_APP_ID=A1\nLOG_LEVEL=x\n# REDIS_URL: x\n", ".env")
    for name in ("hgateway.log", "hgateway.yml.example", "compose.yml", ".env.example"):
        write("", name)
    assert warnings() == []
    monkeypatch.setenv("HGATEWAY_AGENT_API_KEY_2", "second")
    write("agents: {b: {keys: {env: HGATEWAY_AGENT_API_KEY_2}}}")
    assert warnings() == []


def test_a_starting_gateway_logs_them():
    write("rules: []", "hgateway.yml.txt")
    with capture_logs() as logs:
        configured()
    assert [(each["event"], each["problem"]) for each in logs] == [
        ("config_warning", "hgateway.yml.txt is not read.")
    ]


async def test_rules_check_prints_them_and_passes():
    write("rules: []", "hgateway.yml.txt")
    ran = await hgateway("rules", "check", HGATEWAY_AGENT_API_KEY="key")
    assert ran.out.startswith("warning: hgateway.yml.txt is not read. Rename it hgateway.yml.\n")
    assert ran.status == 0


async def test_doctor_shows_them_beside_the_failure_that_they_explain():
    write("agents: {}", "hgateway.yml.txt")
    ran = await hgateway("doctor")
    assert ran.out.startswith("WARN  hgateway.yml.txt is not read.")
    assert "FAIL  HGATEWAY_AGENT_API_KEY is not set" in ran.out
