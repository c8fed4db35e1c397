"""What a shell command was found to do."""

import posixpath
import re
from dataclasses import dataclass
from enum import StrEnum

from propcache.api import cached_property


class NotUnderstood(Exception):
    """Part of a command is outside the allow-list. The message names that part."""


class EffectKind(StrEnum):
    WRITES = "writes"
    DELETES = "deletes"
    CHANGES = "changes"  # anything but named files: a repository, a cluster, a process
    RUNS_CODE = "runs code"
    NETWORK = "network"
    CREDENTIALS = "credentials"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class FilePath:
    """A normalised path. It is relative only with no `cwd`, and `~` stands for the home folder."""

    text: str
    wildcard: bool = False  # `text` is a pattern, in which `**` is any depth of folders
    recursive: bool = False  # whatever lies below it is included


@dataclass(frozen=True)
class ShellEffect:
    """One thing that a command does beyond reading. `text` quotes the command: escape it."""

    kind: EffectKind
    text: str
    path: FilePath | None = None


@dataclass(frozen=True)
class SimpleCommand:
    """One program's words, and those of them known to be subcommands, such as `("push",)`."""

    words: tuple[str, ...]
    verbs: tuple[str, ...] = ()
    is_script: bool = False  # it runs a file of further shell commands

    def matches(self, program: str, wanted: list[str]) -> bool | None:
        """Whether this is `program`, with the wanted words in order and the flags anywhere.

        None if a wanted flag may be there in another spelling.
        """
        names = [word for word in wanted if not word.startswith("-")]
        rest = iter(self.words[1:])
        if not (
            posixpath.basename(self.words[0]) == program
            and all(verb == name for verb, name in zip(self.verbs, names, strict=False))
            and all(name in rest for name in names)
        ):
            return False
        given = _flags(list(self.words))
        if not (missing := _flags(wanted) - given):
            return True
        return None if all(any(_are_alike(a, b) for b in given) for a in missing) else False


def _are_alike(flag: str, other: str) -> bool:
    """Whether two flags may be one: `-f`, `--forc`, `--force` and `--force-with-lease` may."""
    short, long = sorted((each.lstrip("-").lower() for each in (flag, other)), key=len)
    return bool(short) and long.startswith(short)


def _flags(words: list[str]) -> set[str]:
    long = {word.partition("=")[0] for word in words if word.startswith("--")}
    return long.union(*(word[1:] for word in words if re.match(r"-\w", word)))


@dataclass(frozen=True)
class ShellReading:
    """What a command does. Trust `commands` only if `understood`, and paths if `paths_known`."""

    text: str
    effects: tuple[ShellEffect, ...]
    read_paths: tuple[FilePath, ...] = ()
    invocations: tuple[SimpleCommand, ...] = ()
    spelt_paths: tuple[str, ...] = ()  # with `..` left in, since it may follow a link

    @cached_property
    def kinds(self) -> frozenset[EffectKind]:
        return frozenset(effect.kind for effect in self.effects)

    @property
    def does(self) -> tuple[str, ...]:
        return tuple(sorted(each.value for each in self.kinds))

    @cached_property
    def named_paths(self) -> tuple[str, ...]:
        """The paths that it was seen to read or write. Code that it runs can reach others."""
        return tuple(dict.fromkeys((*self.reads, *self.writes)))

    @property
    def summary(self) -> tuple[str, ...]:
        """The effects in plain words, each said once."""
        return tuple(dict.fromkeys(effect.text for effect in self.effects))

    @property
    def read_only(self) -> bool:
        return not self.effects

    @property
    def only_files(self) -> bool:
        return self.kinds <= {EffectKind.WRITES, EffectKind.DELETES}

    @property
    def understood(self) -> bool:
        return EffectKind.UNKNOWN not in self.kinds

    @cached_property
    def paths_known(self) -> bool:
        """Whether `reads` and `writes` are whole. Code can touch any file, and `~` be anywhere."""
        return self.only_files and not any(path.startswith("~") for path in self.reads)

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(path.text for path in self.read_paths))

    @property
    def writes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.path.text for each in self.effects if each.path))

    @property
    def commands(self) -> tuple[tuple[str, ...], ...]:
        return tuple(each.words for each in self.invocations)

    def runs(self, command: str) -> bool | None:
        """Whether one of the commands is this one, such as "git push". None if it may be.

        Code that names the program, as `uv run git push` does, may run it.
        """
        program, *wanted = command.split() or [""]
        if True in (found := [each.matches(program, wanted) for each in self.invocations]):
            return True
        if None in found:
            return None
        if not (self.understood and program) or any(each.is_script for each in self.invocations):
            return None
        if self.only_files:
            return False
        passed_on = [word for words in self.commands for word in words[1:]]
        if EffectKind.RUNS_CODE in self.kinds:
            passed_on.append(self.text)  # for here-documents and variables
        return (
            None if {program, *wanted} <= {*re.findall(r"[\w.+-]+", " ".join(passed_on))} else False
        )
