import pytest
import yaml

from hgateway_routing.keys import actions
from tests.support.admin import write
from tests.support.keys import Holder, take_key


@pytest.fixture
def team(idle_gateway, slack, monkeypatch):
    """Start a gateway whose agent `default` has a shared key, and is open to the group @eng."""
    slack.add_group("eng", members=["ana", "ben", "gus", "eve"])
    monkeypatch.setattr(actions, "CHECK_SECONDS", 0.2)

    async def start(*rules, **agent):
        agents = {"default": {"people": {"groups": ["@eng"]}, **agent}}
        write(yaml.safe_dump({"agents": agents, "rules": list(rules)}))
        return await idle_gateway.start(hgateway_default_channel="#ops")

    return start


@pytest.fixture
def holder(idle_gateway):
    async def holder(person):
        return Holder(idle_gateway, await take_key(person))

    return holder
