"""The least that a registration or a call could cost: parse JSON, write it to Redis once, reply."""

import json
import sys

import uvloop
from aiohttp import web
from redis.asyncio import Redis

redis = Redis.from_url(sys.argv[2], protocol=2)


async def register(call):
    body = await call.read()
    key = json.loads(body)["runtime"]["thread_id"]
    await redis.set(key, body, nx=True)
    return web.json_response({"hitl_instance_id": key, "status": "raised"})


async def call(call):
    body = await call.read()
    given = json.loads(body)
    await redis.set(given["attempt"], body, nx=True)
    return web.json_response({"id": given["attempt"], "verdict": "allow", "args": given["args"]})


app = web.Application()
app.router.add_post("/api/v1/sdk/calls", call)
app.router.add_post("/api/v1/sdk/hitl/register", register)
web.run_app(
    app, host="127.0.0.1", port=int(sys.argv[1]), access_log=None, loop=uvloop.new_event_loop()
)
