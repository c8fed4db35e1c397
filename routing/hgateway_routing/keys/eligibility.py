"""Who may hold a personal key."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..people.directory import Person

Groups = Mapping[str, frozenset[str] | None]
"""The members of user groups, by name. `None` is a group that Slack does not have."""


@dataclass(frozen=True)
class KeyHolders:
    """An agent's `people`: the full members who may take a key. Names are plain."""

    users: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    everyone: bool = False

    def includes(self, person: Person, groups: Groups) -> bool:
        is_named = not {person.id.lower(), (person.email or "").lower()}.isdisjoint(self.users)
        is_in_group = any(person.id in (groups[name] or ()) for name in self.groups)
        return can_hold_keys(person) and (self.everyone or is_named or is_in_group)


def can_hold_keys(person: Person) -> bool:
    """Say whether this is a colleague whom `call.user` can name."""
    return person.is_active_human and person.is_full_member and bool(person.email)
