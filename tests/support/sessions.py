"""An agent that has a conversation with the gateway over HTTP."""

from itertools import count
from urllib.parse import quote

from .callers import CALLS, Caller

SESSIONS = "/api/v1/sdk/sessions"
CONTACTS = {"always": ["@acme.example"], "trust": {"contacts": "output.map(c, c.email)"}}

_ids = count()


class Chat(Caller):
    def __init__(self, gateway, session="chat-1"):
        super().__init__(gateway)
        self.session = session

    async def post(self, *what, **more):
        named = {"session": self.session, "call_id": f"call-{next(_ids)}"}
        return await super().post(*what, **named | more)

    async def say(self, text, **more):
        path = f"{SESSIONS}/{quote(self.session, safe='')}/messages"
        reply = await self.gateway.http.post(path, json={"text": text, **more})
        assert reply.status_code == 200, reply.text
        return reply.json()

    async def finish(self, status, output=None, ok=True):
        path = f"{CALLS}/{status['id']}/result"
        return await self.gateway.http.post(path, json={"ok": ok, "output": output})

    async def run(self, tool, args=None, output=None, ok=True):
        """Make a call that must be allowed, and report its output."""
        status = await self(tool, args or {})
        assert status["verdict"] == "allow", status
        assert (await self.finish(status, output, ok)).status_code == 200
        return status

    async def verdict(self, tool, **args):
        return (await self(tool, args))["verdict"]
