from pathlib import Path

import pytest

from hgateway_server.config.reload import Configuration
from hgateway_server.config.settings import load_settings
from hgateway_server.errors import StartupError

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


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_read(encoding):
    assert load(KEY.replace("\n", "\r\n"), encoding).agent_with_key("secret-key").name == "default"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("HGATEWAY_DEFAULT_CHANNEL= #ops", 'Write HGATEWAY_DEFAULT_CHANNEL="#ops"'),
        ("HGATEWAY_ALERT_CHANNEL = #ops", 'Write HGATEWAY_ALERT_CHANNEL="#ops"'),
        ("HGATEWAY_ADMIN_TOKEN: secret-token", "HGATEWAY_ADMIN_TOKEN cannot be read"),
        ('HGATEWAY_ADMIN_TOKEN="secret-token', "HGATEWAY_ADMIN_TOKEN cannot be read"),
        ("set REDIS_URL=redis://:secret@db", "REDIS_URL cannot be read"),
        ("HGATEWAY_ADMIN_TOKEN=\u201csecret-token\u201d", "curly quotes"),
    ],
)
def test_a_line_that_would_be_dropped_or_misread_is_refused(line, cause):
    with pytest.raises(StartupError, match=r"^\.env:3: ") as refused:
        load(f"{KEY}\n{line}\n")
    assert cause in str(refused.value)
    assert "secret" not in str(refused.value)


def test_another_encoding_is_refused_with_its_line():
    with pytest.raises(StartupError, match=r"\.env:2: this is not UTF-8"):
        load(f"{KEY}HGATEWAY_DEFAULT_CHANNEL=café\n", "cp1252")
