"""`make chaos`. It exits 0 only if every count of faults is 0."""

import argparse
import logging
import shutil
import sys
import tempfile
import time
from pathlib import Path

import uvloop

from .processes import graph_server
from .run import NO_DISK, Plan, chaos
from .serve import GUARDS


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chaos", description=__doc__)
    for name in ("requests", "seed", "threads", "patience"):
        parser.add_argument(f"--{name}", type=int, default=getattr(Plan, name))
    parser.add_argument("--without", nargs="+", default=(), choices=[*GUARDS, NO_DISK])
    plan, began = Plan(**vars(parser.parse_args())), time.monotonic()
    # Outages are the point, so the SDK need not warn of each.
    logging.getLogger("hgateway_sdk").setLevel(logging.ERROR)
    folder = Path(tempfile.mkdtemp(prefix="hgateway-chaos-"))
    print(f"{plan}\nLogs are in {folder}, and are kept if the run fails.", flush=True)

    def progress(evidence):
        if len(evidence.endings) % 50 == 0:
            seconds = time.monotonic() - began
            print(f"{seconds:5.0f} s  {len(evidence.accepted)} requests accepted", flush=True)

    with graph_server(folder) as server:
        verdict, injected = uvloop.run(chaos(plan, server, folder, progress))
    tables = {
        "Injected": dict(sorted(injected.items())),
        "Seen": {**verdict.seen, "seconds": round(time.monotonic() - began)},
        "Must be 0": verdict.counts,
    }
    for title, counts in tables.items():
        print(f"\n{title}", *(f"{count:8,}  {name}" for name, count in counts.items()), sep="\n")
    faults = [f"{kind}: {each}" for kind, found in verdict.faults.items() for each in found]
    if faults:
        (folder / "faults.txt").write_text("\n".join(faults))
        sys.exit(f"\nFAILED. Each fault is in {folder / 'faults.txt'}.")
    shutil.rmtree(folder)


main()
