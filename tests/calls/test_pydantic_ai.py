"""What is particular to Pydantic AI."""

from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, Field
from pydantic_ai import ModelRetry, Tool, ToolDefinition
from pydantic_ai.capabilities import Hooks, NativeTool
from pydantic_ai.native_tools import WebSearchTool
from pydantic_ai.tools import ToolAnnotations
from pydantic_ai.toolsets import ExternalToolset, FunctionToolset

from hgateway_sdk.testing import ALLOW, scripted_answers
from tests.calls.frameworks import PydanticAI
from tests.calls.support import allow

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
