"""What all HTTP routes share: reading a body, a token or a parameter, and the shape of errors."""

import asyncio
import secrets
import zlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from itertools import islice
from typing import Any, TypeVar

import structlog
from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError
from aiohttp.typedefs import Handler
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import from_json, to_json
from redis.exceptions import RedisError

from hgateway_routing.errors import RoutingError, Unroutable
from hgateway_routing.store.replication import Unreplicated
from hgateway_sdk import InvalidResponse
from hgateway_sdk._shared import MAX_BODY_BYTES, MAX_CONTENT_BYTES, validation_problems

log = structlog.get_logger()

M = TypeVar("M", bound=BaseModel)

BODY_SECONDS = 15.0

_MOST_DETAILS = 50
_MOST_PART_BYTES = MAX_CONTENT_BYTES * 3 // 2


class Detail(BaseModel):
    field: str
    message: str


class ErrorBody(BaseModel):
    """An error. `request_id` names the HTTP call, and is on the log line about it."""

    code: str
    message: str
    request_id: str
    details: list[Detail] = []
    retry_after: int | None = Field(
        default=None, description="Seconds, as in `Retry-After`. Absent if waiting may not help."
    )
    gateway_only: bool | None = Field(
        default=None, description="As in the reply to a registration that is accepted."
    )


class ApiError(Exception):
    def __init__(
        self,
        status: int,
        code: str,
        message: str,
        details: Iterable[tuple[str, str]] = (),
        retry_after: int | None = None,
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.retry_after = status, code, retry_after
        self.details = [Detail(field=field, message=problem) for field, problem in details]

    @property
    def headers(self) -> dict[str, str]:
        if self.status == 401:
            return {"WWW-Authenticate": "Bearer"}
        return {} if self.retry_after is None else {"Retry-After": str(self.retry_after)}


class Overloaded(ApiError):
    def __init__(self, what: str, retry_after: int) -> None:
        message = f"The gateway has no room for more {what} from this agent. Send it again shortly."
        super().__init__(503, "overloaded", message, retry_after=retry_after)


def reply(body: Any, status: int = 200) -> web.Response:
    return web.Response(body=to_json(body), status=status, content_type="application/json")


def bearer_token(request: web.Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


async def read_body(
    request: web.Request, most: int = MAX_BODY_BYTES, on_large: Callable[[], object] | None = None
) -> bytearray:
    """Read and inflate a body of up to `most` bytes. `on_large` is called as it passes 1 MiB.

    With `request.read()`, a connection would keep its last body for as long as it idles.
    """
    if (request.content_length or 0) > most:
        raise _too_large("The body", most)
    body, sent, inflater = bytearray(), 0, _inflater(request)
    try:
        async with nullcontext() if request.content.is_eof() else asyncio.timeout(BODY_SECONDS):
            while not request.content.at_eof():
                chunk = await request.content.readany()
                sent += len(chunk)
                body += inflater.decompress(chunk, most + 1 - len(body)) if inflater else chunk
                if max(sent, len(body)) > most:
                    raise _too_large("The body", most)
                if on_large and len(body) > MAX_BODY_BYTES:
                    on_large()
                    on_large = None
        if inflater and (inflater.unused_data or not inflater.eof):
            raise zlib.error("it is not one whole compressed stream")
    except TimeoutError:
        message = f"The body did not arrive within {BODY_SECONDS:g} s. Send it again."
        raise ApiError(408, "slow_body", message) from None
    except (web.RequestPayloadError, HttpProcessingError, zlib.error) as error:
        raise ApiError(400, "malformed_json", f"The body cannot be read: {error}.") from None
    return body


def _inflater(request: web.Request) -> "zlib._Decompress | None":
    encoding = request.headers.get("Content-Encoding", "identity").lower()
    if encoding not in ("identity", "gzip", "deflate"):
        message = "The body cannot be read: compress it with gzip or deflate, or not at all."
        raise ApiError(400, "malformed_json", message)
    # With 32 added, zlib takes either header.
    return None if encoding == "identity" else zlib.decompressobj(zlib.MAX_WBITS + 32)


def _too_large(what: str, most: int) -> ApiError:
    return ApiError(
        413, "too_large", f"{what} is over {most:,} bytes. Send less state, or smaller arguments."
    )


def json_in(body: bytearray, *, optional: bool = False) -> Any:
    """Parse a body as JSON, and refuse it if one of its parts is too large."""
    try:
        # NaN is allowed, because existing clients send it in their state.
        given = {} if optional and not body else from_json(body, allow_inf_nan=True)
    except ValueError as error:
        message = f"The body is not JSON, or is nested over 200 levels deep: {error}."
        raise ApiError(400, "malformed_json", message) from None
    # Validation keeps an error for every bad item, and a megabyte of those exhausts memory.
    if len(body) > _MOST_PART_BYTES and isinstance(given, dict):
        for part in ("content", "features"):
            if len(to_json(given.get(part))) > _MOST_PART_BYTES:
                raise _invalid({part: f"is over {MAX_CONTENT_BYTES:,} bytes"})
        rest = {name: part for name, part in given.items() if name != "args"}
        if len(body) > MAX_BODY_BYTES and len(to_json(rest)) > MAX_BODY_BYTES:
            raise _too_large("Besides its args, the body", MAX_BODY_BYTES)
    return given


def parse(model: type[M], given: Any) -> M:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        found = islice(validation_problems(error), _MOST_DETAILS)
        problems = {".".join(map(str, place)) or "body": words for place, words in found}
        raise _invalid(problems) from None


@web.middleware
async def errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Exception as error:
        call = secrets.token_hex(8)
        failure = logged(request, error, call=call)
        return _error_reply(failure, call, getattr(error, "gateway_only", None))


def logged(request: web.Request, error: Exception, **about: str) -> ApiError:
    """Log a failed call, and return what to tell its caller."""
    failure = explain(error)
    # What is shed is counted: a line for each would add to the load. A hang-up is no failure.
    if not isinstance(failure, Overloaded) and (request.transport or failure.status >= 500):
        write = log.error if failure.status >= 500 else log.info
        about |= {"route": request.path[:200], "code": failure.code}
        cause = error if failure.status == 500 else None
        write("http_call_failed", **about, status=failure.status, exc_info=cause)
    # Its frames hold the body, in a cycle that only the collector would free.
    error.__traceback__ = error.__context__ = None
    return failure


def _error_reply(failure: ApiError, call: str, gateway_only: bool | None) -> web.Response:
    body = ErrorBody(
        code=failure.code,
        message=str(failure),
        request_id=call,
        details=failure.details,
        retry_after=failure.retry_after,
        gateway_only=gateway_only,
    )
    response = reply(body.model_dump(exclude_none=True), failure.status)
    response.headers.update(failure.headers)
    if isinstance(failure, Overloaded) or failure.status == 408:
        # An idle connection would still take up a file.
        response.force_close()
    return response


def explain(error: Exception) -> ApiError:
    """Return the status, code and message that an exception is reported as."""
    match error:
        case ApiError():
            return error
        case Unroutable() | InvalidResponse():
            return _invalid(error.problems)
        case RoutingError() if error.code:
            return ApiError(error.status, error.code, str(error), retry_after=error.retry_after)
        case Unreplicated():
            return ApiError(503, "store_unavailable", str(error))
        case RedisError():
            message = (
                "Redis is unavailable. Send this again shortly: repeats are safe. "
                "If it lasts, run `hgateway doctor` where the gateway runs."
            )
            return ApiError(503, "store_unavailable", message)
        case web.HTTPRequestEntityTooLarge():
            return _too_large("The body", MAX_BODY_BYTES)
        case web.HTTPException():
            return ApiError(error.status, error.reason.lower().replace(" ", "_"), error.reason)
        case ConnectionError():
            return ApiError(400, "incomplete_body", "The connection closed before the body ended.")
        case _:
            return ApiError(500, "internal_error", "The gateway failed. Its log has the cause.")


def _invalid(problems: Mapping[str, str]) -> ApiError:
    listed = [(_printable(field), _printable(problem)) for field, problem in problems.items()]
    summary = "; ".join(f"{field}: {problem}" for field, problem in listed[:3])
    return ApiError(422, "invalid_request", summary, listed[:_MOST_DETAILS])


def _printable(text: str) -> str:
    return text[:1000].encode(errors="replace").decode()
