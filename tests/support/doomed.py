"""`hgateway serve`, except that it dies of SIGKILL at the step that $DIE_AT names.

A step is `before:NAME` or `after:NAME`. NAME is an audit event, for the commit that holds it,
or `card` or `resume`, for the call that posts or resumes.
"""

import os
import signal

from hgateway_bot.posting import Poster
from hgateway_routing.langgraph.client import Thread
from hgateway_routing.store.requests import Store
from hgateway_server.cli import app


def doom(owner, method, names):
    original = getattr(owner, method)

    def die_if(moment, args):
        if os.environ.get("DIE_AT") in [f"{moment}:{name}" for name in names(*args)]:
            os.kill(os.getpid(), signal.SIGKILL)

    async def doomed(self, *args, **kwargs):
        die_if("before", args)
        result = await original(self, *args, **kwargs)
        die_if("after", args)
        return result

    setattr(owner, method, doomed)


if __name__ == "__main__":
    doom(Store, "_write", lambda step, *_: [entry["event"] for entry in step.audit])
    doom(Poster, "_send", lambda *_: ["card"])
    doom(Thread, "resume", lambda *_: ["resume"])
    app(["serve"])
