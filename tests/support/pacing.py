"""The gateway's pacing, for a sandbox whose clock runs fast."""

from importlib.resources import files

from hgateway_bot import lookups
from hgateway_bot.lookups import MINUTE, RECENT_SECONDS
from hgateway_bot.posting.jobs import SLACK_LIMITS, Limits
from hgateway_routing.jobs.queues import Pace
from hgateway_server import gateway

SLACK_SPEED = 60


def keep_pace(speed, patch=setattr):
    """Speed up the pacing of gateways that start after this, in this process."""
    paces = (Pace(each.interval / speed, each.burst) for each in vars(SLACK_LIMITS).values())
    patch(gateway, "SLACK_LIMITS", Limits(*paces))
    patch(lookups, "MINUTE", round(MINUTE / speed))
    patch(lookups, "RECENT_SECONDS", RECENT_SECONDS / speed)


async def shut(gateway, to):
    """Have nothing posted to an address, as when Slack has asked for a long rest."""
    keys = gateway.core.keyspace
    await keys.redis.set(keys.key("hold", "slack", f"post/{to}"), "resting", ex=600)


async def reopen(gateway, to):
    keys = gateway.core.keyspace
    await keys.redis.delete(keys.key("hold", "slack", f"post/{to}"))
    place = (
        "for _, lane in ipairs(redis.call('ZRANGE', queue_key('slack'), 0, -1)) do "
        "requeue('slack', lane) end"
    )
    lanes = files("hgateway_routing.jobs").joinpath("_lanes.lua").read_text()
    await keys.redis.eval(lanes + place, 1, keys.key(""))
