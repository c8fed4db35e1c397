"""People's own keys, and an agent that runs with one."""

import re

from tests.support.admin import bearer
from tests.support.harness import body

SDK = "/api/v1/sdk"
KEY = re.compile(r"hgk_\w+")


async def take_key(person, agent=""):
    ack = await person.command(f"/hgateway key {agent}".strip())
    found = KEY.search(ack.payload["text"])
    assert found, ack.payload["text"]
    return found[0]


class Holder:
    """An agent that speaks HTTP with this key."""

    def __init__(self, gateway, key):
        self.gateway, self.key = gateway, key

    async def send(self, method, path, json=None, **query):
        options = {"json": json, "params": query, "headers": bearer(self.key)}
        return await self.gateway.http.request(method, SDK + path, **options)

    async def ok(self, *what, **query):
        reply = await self.send(*what, **query)
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    async def post(self, tool="deploy", args=None, *, wait=0, **more):
        given = {"tool": tool, "args": args or {"to": "prod"}, "attempt": "a", **more}
        return await self.send("POST", "/calls", given, wait=wait)

    async def call(self, *what, **more):
        reply = await self.post(*what, **more)
        assert reply.status_code == 200, reply.text
        return reply.json()

    async def ask(self, *content, **options):
        registered = await self.ok("POST", "/hitl/register", body(*content, **options))
        return registered["hitl_instance_id"]

    async def refusal(self):
        """Why its key does not work, or `None`."""
        reply = await self.send("GET", "/sessions")
        assert reply.status_code in (200, 401), reply.text
        return reply.json().get("message")
