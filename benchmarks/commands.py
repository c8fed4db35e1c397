"""How many of an agent's shell commands need no person under `coding`, and what judging costs.

python -m benchmarks.commands COMMANDS.jsonl.gz [FOLDER]

Each line of the file is a JSON object with a `command` that was run in FOLDER (/testbed).
It exits 1 if a figure misses its target.
"""

import gzip
import json
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from hgateway_routing.calls.posted import PostedCall
from hgateway_routing.rules.agents import Agent, Policy
from hgateway_routing.rules.shell import read_command
from hgateway_sdk._shared import CallBody, is_refusal
from hgateway_server.config.document import Document
from hgateway_server.config.load import file_policy
from hgateway_server.config.settings import Settings

LEAST_READ_ONLY, LEAST_UNASKED, MOST_SECONDS = 0.455, 0.67, 0.001


def coding() -> Policy:
    with TemporaryDirectory() as folder:
        (path := Path(folder, "hgateway.yml")).write_text("include: [coding]")
        return file_policy(Settings.model_construct(), Document(path), None)


def asking_rules(policy: Policy, body: CallBody) -> list[str]:
    """Judge a call as the gateway does, and name the rules that would have a person asked."""
    call = PostedCall(policy, Agent("coder"), body, "calls")
    if (terms := call.outright()) and not is_refusal(terms.decision):
        return []
    return [each.rule.name + " (in doubt)" * bool(each.doubt) for each in call.matches] or ["none"]


def main(file: str, folder: str = "/testbed") -> None:
    with gzip.open(file, "rt", encoding="utf-8") as lines:
        commands = [json.loads(line)["command"] for line in lines]
    policy, where = coding(), {"cwd": folder, "workspace": folder}
    bodies = [CallBody(tool="shell", args={"command": e}, attempt="1", **where) for e in commands]
    read_only = sum(read_command(each, folder).read_only for each in commands) / len(commands)

    start = time.process_time()
    asked = [asking_rules(policy, body) for body in bodies]
    seconds = (time.process_time() - start) / len(commands)

    unasked = asked.count([]) / len(commands)
    print(f"{len(commands):,} commands, judged in {seconds * 1000:.2f} ms of CPU each")
    print(f"{read_only:6.1%}  read-only\n{unasked:6.1%}  need no person\nThe others match:")
    for name, count in Counter(name for names in asked for name in names).most_common():
        print(f"{count / len(commands):6.1%}  {name}")
    if read_only < LEAST_READ_ONLY or unasked < LEAST_UNASKED or seconds >= MOST_SECONDS:
        sys.exit("A figure misses its target.")


if __name__ == "__main__":
    main(*sys.argv[1:])
