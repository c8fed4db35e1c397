"""Count the source files that one approved call enters, in the agent and the gateway together.

`python benchmarks/files_entered.py` measures whichever hgateway that Python has installed. It
follows a guarded call, its card, the click and the result, in all threads. Imports, start-up,
Lua and the sandbox are left out. A background loop that wakes meanwhile is counted.
"""

import asyncio
import os
import re
import sys
import tempfile
import threading
import traceback
from collections import Counter

import hgateway_sdk as hg
from hgateway_sandbox import Sandbox
from hgateway_server.config.settings import Settings
from hgateway_server.gateway import running
from hgateway_server.logs import configure_logs
from hgateway_server.manifest import manifest

KEY = "files-entered"
OURS = re.compile(r".*/(hgateway_(?!sandbox)\w+/.*)")

entered, is_counting = set(), threading.Event()


def note(frame, event, _):
    path = frame.f_code.co_filename
    if event == "call" and is_counting.is_set() and path not in entered and OURS.match(path):
        callers = (each.f_code.co_filename for each, _ in traceback.walk_stack(frame))
        if not any("importlib._bootstrap" in each for each in callers):
            entered.add(path)


async def approve_a_call(slack):
    @hg.guard(channels="#ops")
    def refund(order: str, amount: float) -> str:
        return f"Refunded {amount} on {order}"

    is_counting.set()
    calling = asyncio.create_task(asyncio.to_thread(refund, "A-1042", 120))
    card = await slack.wait_for_message("#ops", "A-1042", within=60)
    await slack.person("ana").click(card, "Approve")
    result = await calling
    await slack.until(lambda: result in card.text, within=60)
    is_counting.clear()


async def main(folder):
    async with Sandbox(manifest()) as slack:
        settings = Settings(
            slack_bot_token=slack.bot_token,
            slack_app_token=slack.app_token,
            slack_api_url=slack.api_url,
            hgateway_agent_api_key=KEY,
            hgateway_data_dir=folder,
            hgateway_log_level="error",
            port=0,
        )
        configure_logs(settings)
        threading.setprofile(note)
        async with running(settings) as gateway:
            await slack.wait_for_socket()
            os.environ.update(HGATEWAY_URL=gateway.url, HGATEWAY_AGENT_API_KEY=KEY)
            hg.init()
            sys.setprofile(note)
            await approve_a_call(slack)
            sys.setprofile(None)


if __name__ == "__main__":
    # An empty folder has no `.env` or `hgateway.yml` to read.
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        asyncio.run(main(folder))
    files = sorted(OURS.match(path)[1] for path in entered)
    packages = Counter(each.partition("/")[0] for each in files)
    print(*files, "", *(f"{count:4}  {name}" for name, count in packages.items()), sep="\n")
    print(f"{len(files):4}  files entered")
