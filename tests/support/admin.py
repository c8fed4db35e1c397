"""An operator's view of a gateway: its file, its command and its admin routes."""

import json
import textwrap
from pathlib import Path

from hgateway_routing.requests.posted import PostedQuestion
from hgateway_sdk._shared import Registration, content_digest
from hgateway_server.config.reload import Configuration
from hgateway_server.config.settings import load_settings
from tests.support.command import hgateway as hgateway
from tests.support.harness import ADMIN_TOKEN, body
from tests.support.servers import AGENT_KEY, ROOT

EXAMPLE = ROOT / "examples/hgateway.yml"
WEBHOOK_SECRET = "whsec_" + "A" * 32
APPROVE, REJECT = {"decision": "approve"}, {"decision": "reject"}


def write(text, name="hgateway.yml"):
    Path(name).write_text(textwrap.dedent(text).lstrip("\n"))


def configured(text=None):
    if text is not None:
        write(text)
    settings = load_settings(hgateway_agent_api_key=AGENT_KEY, hgateway_admin_token=ADMIN_TOKEN)
    return Configuration(settings)


def terms(rules, *content, **options):
    """The terms that these rules give a question, with the arguments of `body`."""
    policy = configured(f"rules:\n{textwrap.dedent(rules)}").policy()
    registration = Registration.model_validate(body(*content, **options))
    return PostedQuestion(policy, policy.agents["default"], registration).terms()


async def register(gateway, wire, agent="default", **options):
    """As any agent, and past the HTTP API."""
    agent, digest = gateway.core.policy().agents[agent], content_digest(wire["content"])
    registration = Registration.model_validate(wire)
    return (await gateway.core.agents.register(agent, registration, digest, **options)).id


def limit(setting):
    """Write a file with this setting for the agent `default`, and an agent `other`."""
    write(f"agents:\n  default: {{{setting}}}\n  other: {{keys: {{sha256: {'a' * 64}}}}}")


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


class Admin:
    def __init__(self, gateway):
        self._http = gateway.http

    async def get(self, path, **query):
        return await self._http.get(
            f"/api/v1/admin/{path}", params=query, headers=bearer(ADMIN_TOKEN)
        )

    async def post(self, request_id, action, **given):
        path = f"/api/v1/admin/requests/{request_id}/{action}"
        return await self._http.post(path, json=given, headers=bearer(ADMIN_TOKEN))

    async def ids(self, **query):
        return [each["id"] for each in (await self.get("requests", **query)).json()["requests"]]

    async def audit(self, **query):
        *events, end = map(json.loads, (await self.get("audit", **query)).content.splitlines())
        assert end == {"complete": True, "events": len(events)}
        return events
