"""Reads a shell command without running it, and says what it would do.

It works from an allow-list: syntax, programs and flags that are not listed are never read-only.
"""

from hgateway_routing.rules.shell.effects import Effect, EffectKind, FilePath, ShellReading
from hgateway_routing.rules.shell.script import read_command
from hgateway_routing.rules.shell.table import Program, shipped_programs

__all__ = [
    "Effect",
    "EffectKind",
    "FilePath",
    "Program",
    "ShellReading",
    "read_command",
    "shipped_programs",
]
