"""Start a thread, and print what its tools did once the gateway has resumed it."""

import time

from langgraph_sdk import get_sync_client

client = get_sync_client(url="http://127.0.0.1:2124")
thread_id = client.threads.create()["thread_id"]
request = {"role": "user", "content": "Refund Acme's order and close their account."}
client.runs.wait(thread_id, "support_agent", input={"messages": [request]})

while (thread := client.threads.get(thread_id))["status"] not in ("idle", "error"):
    time.sleep(0.5)
for message in thread["values"]["messages"]:
    if message["type"] == "tool":
        print(message["content"])
