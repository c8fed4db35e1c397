"""Reads a shell command without running it, and says what it would do.

It works from an allow-list: syntax, programs and flags that are not listed are never read-only.
"""

from .effects import EffectKind, FilePath, ShellEffect, ShellReading
from .report import with_links
from .script import read_command
from .table import ProgramEntry, shipped_programs

__all__ = [
    "EffectKind",
    "FilePath",
    "ProgramEntry",
    "ShellEffect",
    "ShellReading",
    "read_command",
    "shipped_programs",
    "with_links",
]
