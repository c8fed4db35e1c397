"""The least that a registration could cost: parse JSON, write it to Redis once, reply."""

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


app = web.Application()
app.router.add_post("/api/v1/sdk/hitl/register", register)
web.run_app(
    app, host="127.0.0.1", port=int(sys.argv[1]), access_log=None, loop=uvloop.new_event_loop()
)
