"""A resumed run has what the run that asked had, and its user."""

import json
import re

import httpx
import pytest
import yaml
from langgraph_sdk import get_client
from structlog.testing import capture_logs

from hgateway_routing.delivery.langgraph.client import Thread as ServerThread
from hgateway_routing.delivery.langgraph.runs import resuming
from hgateway_server.config.settings import load_settings
from hgateway_server.doctor.checks import examine
from tests.support.servers import ROOT, langgraph_server
from tests.support.threads import Thread, answer, delivery_ends

SECRET = "hunter2-hunter2"
GIVEN = {"tenant": "acme", "user_id": "u-7", "__token": SECRET}
ODD_USER = "zoë 100%\r\nx-admin: 1"
MY_APP = f"""
from langgraph_sdk import Auth

USERS = {{b"Bearer alice": "alice", b"Bearer odd": {ODD_USER!r}, b"Bearer deaf": "deaf"}}

async def user_with_token(credentials):
    if credentials not in USERS:
        raise Auth.exceptions.HTTPException(status_code=401)
    return {{"identity": USERS[credentials]}}

async def user_with_id(identity):
    if identity == "deaf":  # As a handler that ignores the header would.
        return {{"identity": "hgateway", "permissions": ["all_threads"]}}
    return {{"identity": identity}}
"""


async def answer_both(gateway, slack, thread):
    await answer(slack, "first")
    await delivery_ends(gateway, await answer(slack, "second"), "delivered")
    return (await thread.result())["log"][0]


async def everything_stored(keyspace):
    readers = {"string": ["GET"], "hash": ["HGETALL"], "stream": ["XRANGE", "-", "+"]}
    readers |= {"zset": ["ZRANGE", 0, -1], "list": ["LRANGE", 0, -1], "none": ["EXISTS"]}
    found = {}
    for key in await keyspace.redis.keys(keyspace.key("*")):
        command, *arguments = readers[await keyspace.redis.type(key)]
        found[key] = await keyspace.redis.execute_command(command, key, *arguments)
    return str(found)


async def test_configurable_and_metadata_reach_the_node_and_nowhere_else(served, client, slack):
    options = {"config": {"configurable": GIVEN}, "metadata": {"ticket": 412}}
    with capture_logs() as logs:
        thread = await Thread.start(client, "introspective", **options)
        seen = await answer_both(served, slack, thread)

    assert seen == GIVEN | {"ticket": 412, "user": None}
    stored = await everything_stored(served.core.keyspace)
    assert thread.id in stored
    assert SECRET not in stored + str(logs) + str(slack.calls)


async def test_every_option_is_carried(served, client, slack):
    thread = Thread(client, (await client.threads.create())["thread_id"])
    body = {
        "assistant_id": "two",
        "input": {"log": []},
        "config": {"tags": ["urgent"], "recursion_limit": 77, "max_concurrency": 3},
        "context": {"tenant": "acme"},
        "stream_mode": ["updates", "messages-tuple", "custom"],
        "stream_subgraphs": True,
        "stream_resumable": True,
        "durability": "sync",
        "interrupt_after": ["review"],
    }
    await client.http.post(f"/threads/{thread.id}/runs", json=body)
    await answer_both(served, slack, thread)

    def options(run):
        kwargs = run["kwargs"]
        config = {name: kwargs["config"].get(name) for name in body["config"]}
        return kwargs | {"config": config, "input": None, "command": None}

    last, middle, first = map(options, await thread.runs())
    assert last == middle == first


async def test_a_run_that_was_pinned_to_a_checkpoint_is_resumed_at_its_end(served, client, slack):
    thread = await Thread.start(client, "two", interrupt_before=["review"])
    pinned = {"checkpoint_id": (await thread.at_rest())["checkpoint"]["checkpoint_id"]}
    await client.runs.create(thread.id, "two", config={"configurable": pinned})

    assert await answer_both(served, slack, thread) == "first=approve"
    assert len(slack.messages("#ops")) == 2


@pytest.mark.parametrize("graph", ["tenant", "existing_tenant"])
async def test_a_repeated_resume_is_harmless_under_a_context_schema(
    served, langgraph, relay, client, slack, graph
):
    options = {"context": {"tenant": "acme"}, "config": {"recursion_limit": 77}}
    thread = await Thread.start(client, graph, **options)
    await delivery_ends(served, await answer(slack, "first"), "delivered")
    ((path, resume),) = relay.posts
    async with httpx.AsyncClient() as http:
        (await http.post(langgraph.url + path, json=json.loads(resume))).raise_for_status()
    assert (await thread.at_rest())["tasks"]

    await answer(slack, "second", "reject")
    assert (await thread.result())["log"][:2] == ["first=approve", "second=reject"]


def test_what_the_dev_server_cannot_show_is_carried_too():
    kwargs = {
        "stream_mode": [None, "tools", "values", "lifecycle"],
        "feedback_keys": ["stars"],
        "webhook": "/done",
        "context": {"tenant": "acme"},
        "config": {"configurable": {"__langsmith_project__": "billing", "x-region": "eu"}},
    }
    body = resuming({"assistant_id": "a", "kwargs": kwargs}, {}, {}, strict=True)

    assert body["stream_mode"] == ["values"]
    assert (body["feedback_keys"], body["webhook"]) == (["stars"], "/done")
    assert body["langsmith_tracer"] == {"project_name": "billing"}
    assert body["config"]["configurable"]["x-region"] == "eu"
    assert body["context"] == {"tenant": "acme"}


class TestWithTheAuthHandlerOfTheDocs:
    @pytest.fixture(scope="class")
    @classmethod
    def langgraph(cls, tmp_path_factory):
        folder, page = tmp_path_factory.mktemp("auth"), (ROOT / "docs/production.md").read_text()
        (folder / "auth.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
        (folder / "my_app.py").write_text(MY_APP)
        graphs = {"introspective": f"{ROOT}/tests/graphs/shapes.py:introspective"}
        with langgraph_server(folder, graphs, auth="auth.py:auth", GATEWAY_TOKEN=SECRET) as server:
            yield server

    @pytest.fixture
    async def served(self, idle_gateway, langgraph, tmp_path, monkeypatch):
        monkeypatch.setenv("THE_AUTHORIZATION", f"Bearer {SECRET}")
        server = {"url": langgraph.url, "headers": {"Authorization": {"env": "THE_AUTHORIZATION"}}}
        config = {"agents": {"default": {"langgraph": server}}}
        (tmp_path / "hgateway.yml").write_text(yaml.safe_dump(config) + "...\n")
        return await idle_gateway.start(port=langgraph.gateway_port)

    @pytest.fixture
    def run_as(self, served, langgraph, slack):
        async def run(token, **headers):
            headers["authorization"] = f"Bearer {token}"
            async with get_client(url=langgraph.url, api_key=None, headers=headers) as client:
                thread = await Thread.start(client, "introspective")
                return thread, await answer_both(served, slack, thread)

        return run

    @pytest.mark.parametrize(("token", "user"), [("alice", "alice"), ("odd", ODD_USER)])
    async def test_the_approved_step_runs_as_the_user_who_asked(self, run_as, slack, token, user):
        _, seen = await run_as(token, **{"x-hgateway-acting-for": "somebody-else"})

        assert seen["user"] == seen["user_id"] == user
        assert not slack.messages("#alerts")

    async def test_another_user_alerts_once(self, run_as, served, slack, monkeypatch):
        sent, start = [], ServerThread.start

        def noting(self, body, acting_for):
            sent.append(acting_for)
            return start(self, body, acting_for)

        monkeypatch.setattr(ServerThread, "start", noting)
        thread, seen = await run_as("deaf")

        assert (seen["user"], sent) == ("hgateway", ["deaf", "deaf"])
        await slack.wait_for_message("#alerts", f"{thread.id} was resumed as user 'hgateway'")
        assert len(await served.core.keyspace.redis.keys(served.core.keyspace.key("alert:*"))) == 1

    @pytest.mark.parametrize(("token", "said"), [(SECRET, "server answers"), ("no", "headers")])
    async def test_the_doctor_sends_the_headers(self, served, monkeypatch, token, said):
        monkeypatch.setenv("THE_AUTHORIZATION", f"Bearer {token}")
        findings = [each async for each in examine(load_settings(**served.settings))]

        assert said in str(findings[-1])
