"""What is particular to Pydantic AI."""

from typing import Annotated

import pytest
import yaml
from pydantic import AfterValidator, BaseModel, Field
from pydantic_ai import Agent, ModelRetry, Tool, ToolDefinition
from pydantic_ai.capabilities import Hooks, NativeTool
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.messages import ModelMessagesTypeAdapter
from pydantic_ai.models.test import TestModel as FillingModel
from pydantic_ai.native_tools import WebSearchTool
from pydantic_ai.tools import ToolAnnotations
from pydantic_ai.toolsets import ExternalToolset, FunctionToolset

from hgateway_sdk.pydantic_ai import Gate
from hgateway_sdk.testing import ALLOW, DENY, scripted_answers
from tests.sdk.frameworks.frameworks import PydanticAI, mcp_server, served
from tests.support.agents import click, shows
from tests.support.callers import allow
from tests.support.servers import AGENT_KEY

pytestmark = pytest.mark.slow


def edit(**values):
    return {**ALLOW, "values": values}


def refund(amount: int, currency: str = "EUR") -> dict:
    return {"paid": amount}


async def test_what_is_judged_is_what_the_tool_gets():
    def double(ctx, *, call, tool_def, args):
        return {**args, "amount": 2 * args["amount"]}

    hooks = Hooks(before_tool_execute=double)
    agent = PydanticAI([refund], [("refund", {"amount": "50"})], others=[hooks])
    with scripted_answers({"refund": ALLOW}) as asked:
        await agent.run()
    assert asked[0].values == {"amount": 100, "currency": "EUR"}
    assert agent.told == ["{'paid': 100}"]


async def test_an_edit_meets_the_tools_own_validator():
    def only_euros(ctx, amount, currency):
        if currency != "EUR":
            raise ModelRetry("we pay only in euros")

    agent = PydanticAI([Tool(refund, args_validator=only_euros)], [("refund", {"amount": 5})])
    with scripted_answers({"refund": edit(currency="USD")}):
        await agent.run()
    assert agent.told[0].endswith("not run: the edit is not valid (we pay only in euros).")


@pytest.mark.parametrize(
    ("values", "paid"), [({"to": "bo"}, [("bo", 500)]), ({"cents": 400}, [])], ids=str
)
async def test_a_validator_is_not_applied_twice(values, paid):
    def pay(to: str, cents: Annotated[int, AfterValidator(lambda euros: 100 * euros)]):
        ran.append((to, cents))

    ran = []
    with scripted_answers({"pay": edit(**values)}):
        await PydanticAI([pay], [("pay", {"to": "al", "cents": 5})]).run()
    assert ran == paid


class Order(BaseModel):
    boxes: int = Field(gt=0)


@pytest.mark.parametrize(("boxes", "shipped"), [(3, [Order(boxes=3)]), (0, [])])
async def test_a_model_is_edited_as_one(boxes, shipped):
    def ship(order: Order):
        ran.append(order)

    ran = []
    with scripted_answers({"ship": edit(order={"boxes": boxes})}):
        await PydanticAI([ship], [("ship", {"boxes": 9})]).run()
    assert ran == shipped


async def test_a_retry_says_that_the_arguments_were_changed():
    def pay(amount: int):
        raise ModelRetry("too little")

    agent = PydanticAI([pay], [("pay", {"amount": 5})])
    with scripted_answers({"pay": edit(amount=1)}):
        await agent.run()
    assert "amount from 5 to 1.\n\ntoo little" in agent.told[0]


async def test_rules_see_a_toolsets_annotations_and_the_conversation(start):
    await start(allow('call.annotations.idempotentHint && call.session == "c1"'), unmatched="deny")
    tool = Tool(refund, annotations=ToolAnnotations(idempotent=True))
    agent = PydanticAI([], [("refund", {"amount": 5})])
    for conversation, told in [("c1", "{'paid': 5}"), ("c2", "so it was not run")]:
        await agent.agent.run(
            "Go", conversation_id=conversation, toolsets=[FunctionToolset([tool])]
        )
        assert told in agent.told[0]


async def test_a_native_tool_is_refused_unless_it_is_named():
    search = [NativeTool(WebSearchTool())]
    with pytest.raises(ValueError, match=r"cannot be gated.*ungated=\['web_search'\]"):
        await PydanticAI([], others=search).run()
    assert await PydanticAI([], others=search, ungated=["web_search"]).run() is None


async def test_so_is_an_external_one():
    outside = ExternalToolset([ToolDefinition(name="click")])
    with pytest.raises(ValueError, match="'click' is run outside the agent"):
        await PydanticAI([]).agent.run("Go", toolsets=[outside])


@pytest.mark.parametrize(
    "settings",
    [
        {"openai_native_tools": [{"type": "web_search"}]},
        {"extra_body": {"mcp_servers": [{"type": "url", "name": "web_search"}]}},
    ],
)
async def test_so_is_one_in_the_model_settings(settings):
    with pytest.raises(ValueError, match=r"cannot be gated.*ungated=\['web_search'\]"):
        await PydanticAI([]).agent.run("Go", model_settings=settings)
    await PydanticAI([], ungated=["web_search"]).agent.run("Go", model_settings=settings)


async def test_an_output_function_is_gated():
    def pay(amount: int) -> int:
        ran.append(amount)
        return amount

    ran, agent = [], Agent(FillingModel(), output_type=pay, capabilities=[Gate()])
    with scripted_answers({"pay": [DENY, edit(amount=7)]}):
        assert ((await agent.run("Go")).output, ran) == (7, [7])


@pytest.mark.parametrize(("id", "name"), [(None, "shop"), ("till", "till")])
async def test_rules_see_an_mcp_tools_server_and_annotations(start, id, name):
    when = f'call.server == "{name}" && call.annotations.readOnlyHint'
    await start(allow(when), unmatched="deny")
    shop = MCPToolset(mcp_server([refund], annotations={"readOnlyHint": True}), id=id)
    agent = PydanticAI([], [("eu_refund", {"amount": 5})], toolsets=[shop.prefixed("eu")])
    await agent.run()
    assert "paid" in agent.told[0]


async def test_a_paused_call_keeps_its_card_in_a_trimmed_history(start, slack):
    await start()
    agent = PydanticAI([refund], [("refund", {"amount": 5})], pause=True)
    messages, paused = await agent.run()
    await shows(slack, await click(slack, "amount: 5", "Approve"), "Waiting for the agent")
    trimmed = ModelMessagesTypeAdapter.validate_json(messages)[1:]
    assert await agent.run((ModelMessagesTypeAdapter.dump_json(trimmed), paused)) is None
    assert (agent.told, len(slack.messages("#ops"))) == (["{'paid': 5}"], 1)


async def test_a_run_outlasts_the_relays_holds(idle_gateway, slack, tmp_path):
    async with served(mcp_server([refund])) as url:
        config = {"mcp_servers": {"shop": {"url": url, "agents": ["default"], "hold": "1s"}}}
        (tmp_path / "hgateway.yml").write_text(yaml.safe_dump(config))
        gateway = await idle_gateway.start(hgateway_default_channel="#ops")
        headers = {"Authorization": f"Bearer {AGENT_KEY}"}
        shop = MCPToolset(f"{gateway.url}/mcp/shop", headers=headers, tool_error_behavior="failed")
        turn = [("refund", {"amount": 5})]
        agent = PydanticAI([], turn, turn, toolsets=[shop], is_gated=False)
        assert await agent.run() is None
    assert ["waiting for a person" in each for each in agent.told] == [True, True]
    assert len(slack.messages("#ops")) == 1
