"""An answer as the asking code gets it, from a gateway or from a test's script."""

import logging
from collections.abc import Callable
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Self

from ._content_base import HitlContent, TResp, content_to_wire
from ._errors import ContentChanged, InvalidResponse
from ._features import RunFeatures
from ._protocol.coverage import bound_content_digest, state_digest
from ._wire import Envelope, Resolution, content_digest

log = logging.getLogger("hgateway_sdk")

_REMEDY = "build the content from state alone, so that it is the same on every replay"


@dataclass(frozen=True)
class Answer:
    """A response and who gave it. With no `envelope`, what it was given for is taken on trust."""

    response: object
    resolution: Resolution
    envelope: Envelope | None = None

    @classmethod
    def of(cls, envelope: Envelope) -> Self:
        resolution = replace(envelope.resolution, hitl_instance_id=envelope.hitl_instance_id)
        return cls(envelope.response, resolution, envelope)

    @property
    def overrules(self) -> bool:
        return self.envelope is not None and self.envelope.overrules

    def is_for(self, content: HitlContent[Any]) -> bool:
        given_for = self.envelope and self.envelope.content_digest
        return given_for in (None, content_digest(content_to_wire(content)))

    def covers(self, content: HitlContent[Any], masked_state: Callable[[], Any]) -> bool:
        """Whether nothing has changed, or only what those who answered have left free."""
        if self.envelope is None or (covers := self.envelope.covers) is None:
            return self.is_for(content)
        if bound_content_digest(content_to_wire(content), covers.free) != covers.content_digest:
            return False
        try:
            content.validate_response(self.response)
        except InvalidResponse:
            return False
        fields = covers.state_fields
        return not fields or state_digest(masked_state(), fields) == covers.state_digest

    def read(
        self, hitl_key: str, content: HitlContent[TResp], *, strict: bool
    ) -> tuple[TResp, Resolution]:
        """Validate the response against the content that the node has built this time."""
        try:
            # A copy, because LangGraph saves the original again if the node pauses once more.
            response = content.validate_response(deepcopy(self.response))
        except InvalidResponse as error:
            raise ContentChanged(
                f"the answer to {hitl_key!r} does not fit its content any more ({error}); {_REMEDY}"
            ) from None
        if is_changed := not self.is_for(content):
            if strict:
                raise changed(hitl_key)
            log.warning("content_changed: %s", changed(hitl_key))
        return response, replace(self.resolution, content_changed=is_changed)


def changed(hitl_key: str) -> ContentChanged:
    return ContentChanged(f"the content of {hitl_key!r} differs from what was answered; {_REMEDY}")


# Set by `hgateway_sdk.testing` to answer in place of a gateway.
Script = Callable[[str, HitlContent[Any], RunFeatures], Answer]
scripted: ContextVar[Script | None] = ContextVar("hgateway_script", default=None)
