"""One call on its way to a verdict. Every gate, guard, adapter and relay goes through this."""

import math
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

from pydantic import TypeAdapter, ValidationError

from .._answer import Script, scripted
from .._cascade import Layer, features_for
from .._content_base import content_from_wire
from .._drivers.api import GatewayApi
from .._drivers.explaining import Explainer
from .._errors import ContentChanged, validation_problems
from .._http import ConflictReply
from .._masking.patterns import Masking
from .._masking.state import outgoing_state
from .._registrar import Registrar
from .._spec import feature_to_wire
from .arguments import Arguments, BadArguments
from .content import MOST_DESCRIPTION, CallContent, answered, call_content
from .results import send_result
from .verdict import Verdict, invalid
from .wire import CallStatus, Name

_NAME: TypeAdapter[str] = TypeAdapter(Name)


@dataclass(frozen=True)
class ToolCall:
    """`layers` are its features, after those of `init`."""

    tool: str
    args: Mapping[str, Any]
    layers: tuple[Layer, ...] = ()
    call_id: str | None = None
    session: str | None = None
    server: str | None = None
    description: str | None = None
    annotations: Mapping[str, Any] | None = None
    state: object = None
    attempt: str = field(default_factory=lambda: uuid.uuid4().hex)

    async def verdict(
        self, seconds: float | None = None, explainer: Explainer | None = None
    ) -> Verdict:
        """`pending` once `seconds` have passed. Raises `HGatewayError` if there is no verdict."""
        try:
            if script := scripted.get():
                return self.scripted(script)
            api, until = GatewayApi(), time.monotonic() + (math.inf if seconds is None else seconds)
            asking = Asking(self, await api.registrar(), api)
        except BadArguments as problem:
            return invalid(str(problem))
        if explainer:
            asking.body["delivery"] = {"questions": True}
        # The first reply comes at once, and tells a gateway that restarts from a wrong address.
        status = await asking.post(0, until - time.monotonic())
        with explainer or Explainer() as explaining:
            while status.verdict == "pending" and (left := until - time.monotonic()) > 0:
                explaining.follow(status.id)
                status = await asking.post(left, left)
        return await asking.read(status)

    def scripted(self, script: Script) -> Verdict:
        """Raises `BadArguments`."""
        arguments = Arguments(self.args, Masking())
        wire = call_content(self.tool, arguments.shown, self.description)
        content = content_from_wire(wire, CallContent)
        answer = script(self.tool, content, features_for(content, *self.layers))
        response, resolution = answer.read(self.tool, content, strict=False)
        status = answered("", arguments.shown, response, resolution, resolution.responders)
        return _verdict(status, arguments)


class OutgoingCall:
    """A call as the gate may see it. Raises `BadArguments` when made."""

    def __init__(self, call: ToolCall, masking: Masking, key: str, *defaults: Layer) -> None:
        try:
            _NAME.validate_python(call.tool)
        except ValidationError as error:
            raise BadArguments(
                f"its name is not valid ({next(validation_problems(error))[1]})"
            ) from None
        self._arguments = Arguments(call.args, masking)
        shown = self._arguments.shown
        about = call.description and call.description[: 3 * MOST_DESCRIPTION]
        optional = {
            "call_id": _text(call.call_id),
            "session": _text(call.session),
            "server": call.server,
            "description": about and _masked_description(about, masking),
            "annotations": call.annotations and dict(call.annotations),
            "state": call.state and outgoing_state(call.state, masking),
            "features": _features(call, shown, (*defaults, *call.layers)),
            "args_digest": self._arguments.digest(key),
        }
        self.body: dict[str, Any] = {"tool": call.tool, "args": shown, "attempt": call.attempt}
        self.body |= {name: value for name, value in optional.items() if value}

    def verdict(self, status: CallStatus) -> Verdict:
        return _verdict(status, self._arguments)


class Asking(OutgoingCall):
    """Over HTTP."""

    def __init__(self, call: ToolCall, registrar: Registrar, api: GatewayApi) -> None:
        super().__init__(call, registrar.masking, registrar.api_key, registrar.features)
        self.api = api

    async def post(self, wait: float, patience: float, body: Any = None) -> CallStatus:
        """`patience` is for a gateway that is busy or restarting."""
        try:
            return await self.api.call(CallStatus, body or self.body, wait, patience)
        except ConflictReply as conflict:
            raise ContentChanged(str(conflict)) from conflict

    async def read(self, status: CallStatus) -> Verdict:
        verdict = self.verdict(status)
        if verdict.allowed:
            return replace(
                verdict, _reporter=partial(send_result, status.id, secrets=verdict._secrets)
            )
        if status.verdict == "allow":
            await send_result(status.id, False, verdict.reason)
        return verdict


def _verdict(status: CallStatus, arguments: Arguments) -> Verdict:
    try:
        args = arguments.approved(status.args) if status.verdict == "allow" else {}
    except BadArguments as problem:
        return invalid(str(problem))
    about = status.code, status.reason, status.resolution, status.id or None
    return Verdict(status.verdict, args, *about, _secrets=arguments.secrets())


def _features(call: ToolCall, shown: dict[str, Any], layers: tuple[Layer, ...]) -> Any:
    if not any(layers):
        return None
    content = content_from_wire(call_content(call.tool, shown, None))
    return feature_to_wire(features_for(content, *layers))


@lru_cache(maxsize=256)
def _masked_description(text: str, masking: Masking) -> Any:
    """It is the same for each of a tool's calls, and often longer than their arguments."""
    return outgoing_state(text, masking)


def _text(label: object) -> str | None:
    return None if label is None else str(label)
