"""An answer as the asking code gets it, from a gateway or from a test's script."""

import logging
from collections.abc import Callable
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

from ._content_base import HitlContent, TResp, content_to_wire
from ._errors import ContentChanged, InvalidResponse
from ._features import RunFeatures
from ._wire import Resolution, content_digest

log = logging.getLogger("hgateway_sdk")


@dataclass(frozen=True)
class Answer:
    """A response, and the digest of the content it was given for, if that is known."""

    response: object
    resolution: Resolution
    digest: str | None = None

    def read(
        self, hitl_key: str, content: HitlContent[TResp], *, strict: bool
    ) -> tuple[TResp, Resolution]:
        """The response as it applies to the content that the node has built this time."""
        remedy = "build the content from state alone, so that it is the same on every replay"
        try:
            # A copy, because LangGraph saves the original again if the node pauses once more.
            response = content.validate_response(deepcopy(self.response))
        except InvalidResponse as error:
            raise ContentChanged(
                f"the answer to {hitl_key!r} does not fit its content any more ({error}); {remedy}"
            ) from None
        if self.digest in (None, content_digest(content_to_wire(content))):
            return response, self.resolution
        problem = f"the content of {hitl_key!r} differs from what was answered; {remedy}"
        if strict:
            raise ContentChanged(problem)
        log.warning("content_changed: %s", problem)
        return response, replace(self.resolution, content_changed=True)


# Set by `hgateway_sdk.testing` to answer in place of a gateway.
Script = Callable[[str, HitlContent[Any], RunFeatures], Answer]
scripted: ContextVar[Script | None] = ContextVar("hgateway_script", default=None)
