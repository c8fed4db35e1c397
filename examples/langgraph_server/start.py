"""Start a release, and watch its thread until the gateway has resumed it."""

import sys
import time

from langgraph_sdk import get_sync_client

client = get_sync_client(url=sys.argv[1] if sys.argv[1:] else "http://127.0.0.1:2124", api_key=None)
thread = client.threads.create()["thread_id"]
client.runs.wait(thread, "release", input={"build": 412})
print("Paused. Answer in #ops.", flush=True)

while (state := client.threads.get_state(thread))["next"]:
    time.sleep(0.5)
print(state["values"])
