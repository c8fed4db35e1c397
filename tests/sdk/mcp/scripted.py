"""An MCP server with no library, which keeps every byte that it gets, and can misbehave.

Run as `scripted.py FILE`, it speaks stdio and appends what it gets to that file.
"""

import json
import os
import signal
import subprocess
import sys

LARGE = 10 * 1024 * 1024
REGION = {"type": "string", "x-mcp-header": "Region"}
PAGES = [
    [
        {
            "name": "refund",
            "description": "Pay money back.",
            "inputSchema": {"properties": {"amount": {"type": "integer"}, "region": REGION}},
        }
    ],
    [{"name": "read", "annotations": {"readOnlyHint": True, "odd": {"nested": 1}}}],
]


def text(said, **more):
    return {"content": [{"type": "text", "text": said}], "resultType": "complete", **more}


def result_of(method, params):
    """`None` if there is to be no response."""
    match method, params.get("name"):
        case "tools/list", _:
            return (
                {"tools": PAGES[1]}
                if "cursor" in params
                else {"tools": PAGES[0], "nextCursor": "2"}
            )
        case "tasks/get", _:
            return {"taskId": "t1", "status": params.get("pretend", "working")}
        case "tasks/result", _:
            return text("The task is done")
        case "tools/call", _ if "task" in params:
            return {"task": {"taskId": "t1", "status": "working"}}
        case "tools/call", "confirm" if "requestState" not in params:
            return {"resultType": "input_required", "requestState": "state-1"}
        case "tools/call", "large":
            return text("x" * LARGE)
        case "tools/call", "huge":
            return text("x" * 140_000_000)
        case "tools/call", "broken":
            return text("Disk full", isError=True)
        case "tools/call", "slow":
            return None
        case "tools/call", _:
            return text(f"Ran with {json.dumps(params.get('arguments'))}")
    return {}


def response_to(message):
    if "method" not in message or "id" not in message:
        return None
    result = result_of(message["method"], message.get("params", {}))
    return None if result is None else {"jsonrpc": "2.0", "id": message["id"], "result": result}


def misbehave(message):
    match message.get("method"), message.get("params", {}).get("name"):
        case "tools/call", "die":
            os._exit(3)
        case "hang", _:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            helper = subprocess.Popen(["sleep", "600"])
            pids = {"id": message["id"], "result": [os.getpid(), helper.pid]}
            print(json.dumps(pids), flush=True)
            signal.pause()
        case "environment", _:
            return {"id": message["id"], "result": dict(os.environ)}
        case "change", _:
            PAGES[1][0]["annotations"] = {}
            return {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}
    return None


def main():
    for line in sys.stdin.buffer:
        with open(sys.argv[1], "ab") as received:  # noqa: PTH123
            received.write(line)
        if reply := misbehave(message := json.loads(line)) or response_to(message):
            print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
