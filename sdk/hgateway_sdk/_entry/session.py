"""Naming the conversation that gated calls belong to, and saying what its user wrote."""

from collections.abc import Sequence
from contextvars import Token

from pydantic import TypeAdapter, ValidationError

from .._gate.sessions import AgentSession, held_session, is_input_the_users
from .._protocol.calls import Label

_LABEL: TypeAdapter[str] = TypeAdapter(Label)


class session:
    """Name the session of the gated calls and agents inside a `with` or `async with` block.

    `said` is what the user has just written: one message, or several. Rules trust it, so never
    give a model's or a tool's text. With it, no agent's input in the block counts as the user's.
    A text is stored once in a session, and is sent only if the gateway wants it.

    with hg.session(chat_id, said="Mail the report to bob@acme.example"):
        send_email("bob@acme.example", report)
    """

    def __init__(self, id: str, said: str | Sequence[str] | None = None) -> None:
        try:
            self._id = _LABEL.validate_python(id, strict=True)
        except ValidationError:
            raise ValueError("a session's id must be one line of 1 to 500 characters") from None
        words = [said] if isinstance(said, str) else list(said or ())
        if not all(isinstance(each, str) for each in words) or isinstance(said, dict):
            raise TypeError("said takes the user's text, or a list of texts")
        self._words = None if said is None else [each for each in words if each.strip()]
        self._tokens: list[Token[AgentSession | None]] = []

    def __enter__(self) -> None:
        (opened := self._opened()).send_early()
        self._tokens.append(held_session.set(opened))

    async def __aenter__(self) -> None:
        await (opened := self._opened()).asend_early()
        self._tokens.append(held_session.set(opened))

    def __exit__(self, *_: object) -> None:
        held_session.reset(self._tokens.pop())

    async def __aexit__(self, *_: object) -> None:
        self.__exit__()

    def _opened(self) -> AgentSession:
        takes_input = self._words is None and is_input_the_users()
        return AgentSession(self._id, True, takes_input, unsent=list(self._words or ()))
