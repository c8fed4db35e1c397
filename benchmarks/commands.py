"""How many of an agent's shell commands are understood, and how long each takes to read.

python -m benchmarks.commands COMMANDS.jsonl.gz FOLDER

Each line of the file is a JSON object with a `command` that was run in FOLDER.
"""

import gzip
import json
import sys
import time
from collections import Counter
from pathlib import PurePosixPath

from hgateway_routing.rules.shell import EffectKind, ShellReading, read_command, shipped_programs


def stays_inside(reading: ShellReading, folder: str) -> bool:
    paths = map(PurePosixPath, [*reading.reads, *reading.writes])
    return reading.paths_known and all(path.is_relative_to(folder) for path in paths)


def main(file: str, folder: str) -> None:
    with gzip.open(file, "rt", encoding="utf-8") as lines:
        commands = [json.loads(line)["command"] for line in lines]
    start = time.process_time()
    programs = shipped_programs()
    loaded = time.process_time()
    readings = [read_command(command, folder, programs) for command in commands]
    each = (time.process_time() - loaded) / len(commands)

    print(f"{len(commands):,} commands, at {each * 1000:.2f} ms of CPU each")
    print(f"{len(programs)} programs, loaded in {(loaded - start) * 1000:.0f} ms")
    for name, count in {
        "read-only": sum(reading.read_only for reading in readings),
        f"only files, all inside {folder}": sum(stays_inside(r, folder) for r in readings),
        "not understood": sum(not reading.understood for reading in readings),
    }.items():
        print(f"{count / len(commands):6.1%}  {name}")
    doubts = Counter(e.text for r in readings for e in r.effects if e.kind is EffectKind.UNKNOWN)
    for text, count in doubts.most_common(25):
        print(f"{count:6}  {text}")


if __name__ == "__main__":
    main(*sys.argv[1:])
