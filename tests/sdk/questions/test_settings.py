import os
import subprocess
import sys
import traceback
from pathlib import Path

import pytest
from blockbuster import blockbuster_ctx

import hgateway_sdk as hg
from hgateway_sdk.config import load_settings
from tests.sdk.questions.support import (
    API_KEY,
    THREAD,
    RecordingGateway,
    async_review,
    graph_of,
    review,
    shown,
)


def test_only_the_key_is_needed(monkeypatch):
    monkeypatch.setenv("HGATEWAY_AGENT_API_KEY", f"{API_KEY}\n")
    settings = load_settings()

    assert (settings.url, settings.timeout) == ("http://127.0.0.1:3000", 5)
    assert settings.register_endpoint == "/api/v1/sdk/hitl/register"
    assert settings.agent_api_key == API_KEY
    assert API_KEY not in repr(settings)


def test_the_environment_comes_before_dotenv_and_is_left_alone(monkeypatch):
    Path(".env").write_text(
        "HGATEWAY_AGENT_API_KEY=from-file\nHGATEWAY_TIMEOUT_SECONDS=9\nHGATEWAY_ADMIN_TOKEN=x\nA=b"
    )
    monkeypatch.setenv("HGATEWAY_TIMEOUT_SECONDS", "2.5")

    assert (load_settings().agent_api_key, load_settings().timeout) == ("from-file", 2.5)
    assert "HGATEWAY_AGENT_API_KEY" not in os.environ


def test_a_dotenv_saved_by_notepad_is_read():
    Path(".env").write_text("HGATEWAY_AGENT_API_KEY=from-file\r\n", "utf-8-sig")
    assert load_settings().agent_api_key == "from-file"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("HGATEWAY_AGENT_API_KEY", ""),
        ("HGATEWAY_AGENT_API_KEY", "  "),
        ("HGATEWAY_AGENT_API_KEY", f"{API_KEY}\nmore"),
        ("HGATEWAY_URL", "localhost:3000"),
        ("HGATEWAY_TIMEOUT_SECONDS", "soon"),
        ("HGATEWAY_TIMEOUT_SECONDS", "0"),
        ("HGATEWAY_MASKING_ENABLED", "perhaps"),
    ],
)
def test_a_bad_setting_is_named_and_the_key_is_not_shown(monkeypatch, name, value):
    monkeypatch.setenv("HGATEWAY_AGENT_API_KEY", API_KEY)
    monkeypatch.setenv(name, value)

    with pytest.raises(hg.GatewayBootstrapError, match=name) as failure:
        hg.init()
    assert API_KEY not in "".join(traceback.format_exception(failure.value))


def test_asking_with_no_key_is_an_error():
    with pytest.raises(hg.GatewayBootstrapError, match="HGATEWAY_AGENT_API_KEY is not set"):
        graph_of(review).invoke({}, THREAD)


def test_a_second_init_replaces_the_client(gateway):
    second = RecordingGateway()
    assert isinstance(hg.init(second), hg.GatewayClient)

    graph_of(review).invoke({}, THREAD)
    assert (len(gateway.calls), len(second.calls)) == (0, 1)


def test_a_url_is_not_a_transport(gateway):
    with pytest.raises(TypeError, match="no transport"):
        hg.init("http://127.0.0.1:3000")


async def test_first_use_in_an_async_node_does_not_block_the_event_loop(server, tmp_path):
    (tmp_path / ".env").write_text(f"HGATEWAY_AGENT_API_KEY={API_KEY}\nHGATEWAY_URL={server.url}")
    graph = graph_of(async_review)

    # This is the detector that `langgraph dev` runs, here with none of its exemptions.
    with blockbuster_ctx("hgateway_sdk"):
        paused = await graph.ainvoke({}, THREAD)

    assert shown(paused)["hitl_instance_id"] == "request-1"
    assert server.seen[0][0] == "/api/v1/sdk/hitl/register"


@pytest.mark.parametrize(
    ("settings", "sent"),
    [
        ({"ENABLED": "false"}, {"orderRef": "A1", "token": "t"}),
        ({"EXTRA_KEYS": "x, order-ref"}, {"orderRef": "[masked]", "token": "[masked]"}),
        ({"ALLOW_KEYS": "TOKEN"}, {"orderRef": "A1", "token": "t"}),
    ],
)
def test_masking_follows_the_environment(gateway, monkeypatch, settings, sent):
    for name, value in settings.items():
        monkeypatch.setenv(f"HGATEWAY_MASKING_{name}", value)
    hg.init(gateway)

    graph_of(review).invoke({"data": {"orderRef": "A1", "token": "t"}}, THREAD)
    assert gateway.calls[0]["runtime"]["state"]["data"] == sent


def test_importing_the_sdk_loads_no_framework_and_no_server():
    code = "import sys, hgateway_sdk.testing; print(*{m.split('.')[0] for m in sys.modules})"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    heavy = ("langgraph", "langchain", "redis", "slack", "aiohttp", "neograph")
    assert [name for name in loaded if name.startswith(heavy)] == []
