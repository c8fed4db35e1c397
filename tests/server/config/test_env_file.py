from pathlib import Path

import pytest

from hgateway_server.config.reload import Configuration
from hgateway_server.config.settings import load_settings
from hgateway_server.errors import StartupError
from tests.support.admin import hgateway, write

KEY = "HGATEWAY_AGENT_API_KEY=secret-key\n"


def load(text, encoding="utf-8"):
    Path(".env").write_bytes(text.encode(encoding))
    return Configuration(load_settings()).policy()


@pytest.mark.parametrize(
    "line",
    [
        "HGATEWAY_DEFAULT_CHANNEL=#ops",
        "HGATEWAY_DEFAULT_CHANNEL=#ops # for everything else",
        "HGATEWAY_DEFAULT_CHANNEL = Ops ",
        'export HGATEWAY_DEFAULT_CHANNEL= "#ops"',
        "hgateway_default_channel='#ops'",
        "an agent's line that is not ours\nHGATEWAY_DEFAULT_CHANNEL=ops",
    ],
)
def test_a_channel_can_be_written_in_the_usual_ways(line):
    assert load(f"{KEY}{line}\n").default_channel == "#ops"


def test_a_file_saved_by_notepad_is_read():
    assert load(KEY.replace("\n", "\r\n"), "utf-8-sig").agent_with_key("secret-key")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
async def test_utf_16_gets_one_clear_message(tmp_path, encoding):
    (tmp_path / ".env").write_bytes(KEY.encode(encoding))
    ran = await hgateway("serve")
    assert ran.err == "hgateway: .env:1: this is not UTF-8. Save the file as UTF-8.\n"
    assert ran.status == 2


def test_settings_and_secrets_come_from_one_reading():
    write("BILLING_KEY=first\n", ".env")
    write("agents: {billing: {keys: {env: BILLING_KEY}}}")
    settings = load_settings()
    Path(".env").unlink()
    assert Configuration(settings).policy().agent_with_key("first").name == "billing"


def test_the_environment_wins_unless_it_is_empty(monkeypatch):
    write("PORT=1\nHGATEWAY_LOG_LEVEL=DEBUG\nHGATEWAY_SLACK_PACING=no\n", ".env")
    monkeypatch.setenv("PORT", "2")
    monkeypatch.setenv("HGATEWAY_LOG_LEVEL", "")
    monkeypatch.setenv("HGATEWAY_LOG_FORMAT", "JSON")
    settings = load_settings()
    assert (settings.port, settings.hgateway_slack_pacing) == (2, False)
    assert (settings.hgateway_log_level, settings.hgateway_log_format) == ("debug", "json")


def test_another_encoding_is_refused_with_its_line():
    with pytest.raises(StartupError, match=r"\.env:2: this is not UTF-8"):
        load(f"{KEY}HGATEWAY_DEFAULT_CHANNEL=café\n", "cp1252")


@pytest.mark.parametrize(
    "line",
    ['REDIS_URL="redis://:secret@db', "REDIS_URL: redis://:secret@db", "set REDIS_URL=secret"],
)
def test_a_setting_on_a_line_that_cannot_be_parsed_stops_the_start(line):
    write(f"A=b\n\n{line}\n", ".env")

    with pytest.raises(
        StartupError, match=r'^\.env:3: this cannot be read. Write REDIS_URL="value"\.$'
    ):
        load_settings()
