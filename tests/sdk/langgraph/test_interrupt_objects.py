"""An interrupt that is made of objects is understood as the JSON that a server makes of it."""

import json
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

import pytest
from langgraph.types import interrupt
from langgraph_api.serde import json_dumpb
from pydantic import BaseModel, ConfigDict, RootModel

from hgateway_sdk._shared import Masking, content_to_wire, dialogue_for
from tests.support.agents import click, in_turn

FLAGS = {"allow_accept": True, "allow_edit": True, "allow_ignore": True, "allow_respond": False}
ACTION = {"action": "pay", "args": {"amount": 40}}
CALLS = [("pay", {"amount": 40}), ("wipe", {"table": "logs"})]


@dataclass
class Data:
    action_request: Any
    config: Any


class Model(BaseModel):
    action_request: Any
    config: Any


class Named(NamedTuple):
    action_request: Any
    config: Any


class Open(BaseModel):
    model_config = ConfigDict(extra="allow")


class Decision(Enum):
    APPROVE = "approve"


INBOX = {
    "dataclass": [Data(ACTION, FLAGS)],
    "bare_dataclass": Data(ACTION, FLAGS),
    "model": [Model(action_request=ACTION, config=FLAGS)],
    "tuple": ({"action_request": ACTION, "config": FLAGS},),
    "named_tuple": [Named(ACTION, FLAGS)],
    "extra_fields": [Data(Open(action="pay", args=Open(amount=40)), Open(**FLAGS))],
}
OTHERS = {
    "root_model": RootModel([Model(action_request=ACTION, config=FLAGS)]),
    "middleware": Open(
        action_requests=(Open(name="pay", args={"amount": 40}),),
        review_configs=({"allowed_decisions": {Decision.APPROVE}},),
    ),
}


@pytest.mark.parametrize("value", (INBOX | OTHERS).values(), ids=list(INBOX | OTHERS))
def test_its_cards_are_those_of_a_server(value):
    def cards(value):
        dialogue = dialogue_for(value, None, "review", Masking(), None, CALLS)
        return [content_to_wire(each.content) for each in dialogue.asks]

    assert cards(value) == cards(json.loads(json_dumpb(value)))


@pytest.mark.parametrize("value", INBOX.values(), ids=list(INBOX))
async def test_it_is_asked_and_answered_in_process(slack, drive, value):
    run = drive(in_turn(lambda state: {"log": interrupt(value)}), {})
    await click(slack, "Run pay?", "Approve")

    assert await run == {"log": [{"type": "accept", "args": None}]}
