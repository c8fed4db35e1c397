"""What all stored records share. `records.py` says how they may change."""

from collections.abc import Iterable
from operator import not_
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field

Response = dict[str, Any]


def stored_as(name: str) -> Any:
    """Give a field another name in Redis, the audit and the admin API."""
    return Field(alias=name)


class Record(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="allow", serialize_by_alias=True, validate_by_name=True
    )

    def but(self, **changes: Any) -> Self:
        """Return a copy with these fields changed."""
        if not changes.keys() <= (fields := self.__pydantic_fields__.keys()):
            raise TypeError(f"{type(self).__name__} has no {changes.keys() - fields}")
        copy = self.__copy__()
        vars(copy).update(changes)
        copy.__pydantic_fields_set__.update(changes)
        return copy


class Owner(Record):
    """The person whose personal key an agent runs with."""

    id: str
    email: str

    @property
    def address(self) -> str:
        return f"@{self.id.lower()}"

    def is_among(self, plain_names: Iterable[str]) -> bool:
        return not {self.id.lower(), self.email}.isdisjoint(plain_names)


def scope_of(agent: str, owner: Owner | None) -> str:
    """Name whom requests, queues and limits belong to: an agent, or one person's use of it."""
    return f"{agent}@{owner.id}" if owner else agent


def agent_in(scope: str) -> str:
    return scope.partition("@")[0]


class Responder(Record):
    id: str
    name: str
    email: str | None = Field(default=None, exclude_if=not_)
    verified_by: str | None = Field(default=None, exclude_if=not_)
    """How an operator's name is known to be theirs."""
    covers: str | None = Field(default=None, exclude_if=not_)
    """The absent approver in whose place they answer."""

    @property
    def ids(self) -> set[str]:
        """The ids of the people whose one vote this is: the responder, and whoever they cover."""
        return {self.id, self.covers or self.id}
