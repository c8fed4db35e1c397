import argparse
import os
import platform
from pathlib import Path

import uvloop

from . import (
    archive,
    bursts,
    calls,
    console,
    cpu,
    fairness,
    figures,
    hook,
    loads,
    overload,
    races,
    relays,
    sessions,
    working_day,
)

parser = argparse.ArgumentParser(description="Measure the gateway. A full run takes a while.")
parser.add_argument("--peer", type=Path, default=".bench/peer/bin/awaithumans")
parser.add_argument("--fastmcp", type=Path, default=".bench/fastmcp/bin/python")
parser.add_argument("--baseline", type=Path, help="another hgateway's bin folder, for `cpu`")
parser.add_argument("--rounds", type=int, default=5)
parser.add_argument("--open", type=int, default=100_000, help="requests to hold open")
parser.add_argument("--calls", type=int, default=1_000_000, help="calls to make, for `archive`")
parser.add_argument("--due", type=int, default=10_000, help="deadlines to fall due at once")
parser.add_argument("only", nargs="*", help="the parts to run, as docs/speed.md names them")
options = parser.parse_args()

parts = {
    "registrations": lambda: races.registrations(options.peer.absolute(), options.rounds),
    "wake_ups": lambda: races.wake_ups(options.peer.absolute(), options.rounds),
    "resumes": lambda: races.resumes(options.rounds),
    "crowd": lambda: loads.crowd(options.open, options.rounds),
    "deadlines": lambda: loads.deadlines(options.due),
    "calls": lambda: calls.figures(options.rounds),
    "sessions": lambda: sessions.figures(options.rounds),
    "archive": lambda: archive.figures(options.calls, options.rounds),
    "working_day": working_day.figures,
    "fairness": lambda: fairness.figures(options.rounds),
    "console": lambda: console.figures(options.open, options.rounds),
    "mcp": lambda: relays.figures(options.fastmcp.absolute(), options.rounds),
    "cpu": lambda: cpu.figures(options.baseline, options.rounds),
    "hook": lambda: hook.figures(options.rounds),
    "bursts": bursts.figures,
    "overload": overload.figures,
}
if unknown := set(options.only) - set(parts):
    parser.error(f"there is no part called {unknown.pop()}")

Path(".bench").mkdir(exist_ok=True)
measured = []
for name in options.only or parts:
    print(f"Measuring {name}...", flush=True)
    found = uvloop.run(parts[name]())
    print(
        *(f"  {each.measure}: {', '.join(map(str, each.samples))}" for each in found),
        sep="\n",
        flush=True,
    )
    measured += found

print(f"\n{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
print(figures.table(measured))
if not options.only:
    figures.plot(measured[:4], ".bench/speed.png")
    print("\nThe plot is in .bench/speed.png")
