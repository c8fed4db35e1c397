"""The gateway's pacing, for a sandbox whose clock runs fast."""

from hgateway_bot import lookups
from hgateway_bot.lookups import MINUTE, RECENT_SECONDS
from hgateway_bot.posting import SLACK_LIMITS, Limits
from hgateway_routing.jobs.queues import Pace
from hgateway_server import gateway

SLACK_SPEED = 60


def keep_pace(speed, patch=setattr):
    """For gateways that start after this, in this process."""
    paces = (Pace(each.interval / speed, each.burst) for each in vars(SLACK_LIMITS).values())
    patch(gateway, "SLACK_LIMITS", Limits(*paces))
    patch(lookups, "MINUTE", round(MINUTE / speed))
    patch(lookups, "RECENT_SECONDS", RECENT_SECONDS / speed)
