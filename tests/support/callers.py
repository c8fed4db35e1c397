"""Rules for calls, and an agent that speaks HTTP."""

CALLS = "/api/v1/sdk/calls"


def allow(when, name="fine"):
    return {"name": name, "when": when, "decide": {"decision": "approve"}}


def deny(when, name="never"):
    return {"name": name, "when": when, "decide": {"decision": "reject"}}


class Caller:
    def __init__(self, gateway):
        self.gateway = gateway

    async def post(self, tool="refund", args=None, *, wait=0, attempt="a", **more):
        body = {"tool": tool, "args": {"amount": 900} if args is None else args, "attempt": attempt}
        return await self.gateway.http.post(CALLS, json=body | more, params={"wait": wait})

    async def __call__(self, *what, **more):
        reply = await self.post(*what, **more)
        assert reply.status_code == 200, reply.text
        return reply.json()

    async def report(self, call_id, ok=True, summary=""):
        result = {"ok": ok, "summary": summary}
        return await self.gateway.http.post(f"{CALLS}/{call_id}/result", json=result)

    async def audit(self):
        return [each async for each in self.gateway.core.audit.events()]
