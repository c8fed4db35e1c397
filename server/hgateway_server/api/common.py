"""What all HTTP routes share: reading a body, a token or a parameter, and the shape of errors."""

import secrets
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, TypeVar

import structlog
from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError
from aiohttp.typedefs import Handler
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_json
from redis.exceptions import RedisError

from hgateway_routing.errors import (
    Denied,
    QuestionChanged,
    TooManyOpenRequests,
    UnknownRequest,
    UnreadableRecord,
    Unroutable,
)
from hgateway_sdk import InvalidResponse
from hgateway_sdk._protocol import MAX_BODY_BYTES, MAX_CONTENT_BYTES, validation_problems

log = structlog.get_logger()

M = TypeVar("M", bound=BaseModel)

_MOST_DETAILS = 50
_MOST_PART_BYTES = MAX_CONTENT_BYTES * 3 // 2


class Detail(BaseModel):
    field: str
    message: str


class ErrorBody(BaseModel):
    """`request_id` names the HTTP call, and is on the log line about it."""

    code: str
    message: str
    request_id: str
    details: list[Detail] = []


class ApiError(Exception):
    def __init__(
        self, status: int, code: str, message: str, details: Iterable[tuple[str, str]] = ()
    ) -> None:
        super().__init__(message)
        self.status, self.code = status, code
        self.details = [Detail(field=field, message=problem) for field, problem in details]


def reply(body: Any, status: int = 200) -> web.Response:
    return web.Response(body=to_json(body), status=status, content_type="application/json")


def bearer_token(request: web.Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


async def json_body(request: web.Request, *, optional: bool = False) -> Any:
    try:
        body = await request.read()
        # NaN is allowed, because existing clients send it in their state.
        given = {} if optional and not body else from_json(body, allow_inf_nan=True)
    except (ValueError, web.RequestPayloadError, HttpProcessingError) as error:
        message = f"The body is not JSON, or is nested over 200 levels deep: {error}."
        raise ApiError(400, "malformed_json", message) from None
    # Validation keeps an error for every bad item, and a megabyte of those exhausts memory.
    if len(body) > _MOST_PART_BYTES and isinstance(given, dict):
        for part in ("content", "features"):
            if len(to_json(given.get(part))) > _MOST_PART_BYTES:
                raise _invalid({part: f"is over {MAX_CONTENT_BYTES:,} bytes"})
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
        failure, call = _explain(error), secrets.token_hex(8)
        write = log.error if failure.status >= 500 else log.info
        write(
            "http_call_failed",
            call=call,
            route=request.path[:200],
            status=failure.status,
            code=failure.code,
            exc_info=error if failure.status == 500 else None,
        )
        message = str(failure)
        body = ErrorBody(
            code=failure.code, message=message, request_id=call, details=failure.details
        )
        response = reply(body, failure.status)
        if failure.status == 401:
            response.headers["WWW-Authenticate"] = "Bearer"
        return response


def _explain(error: Exception) -> ApiError:
    match error:
        case ApiError():
            return error
        case Unroutable() | InvalidResponse():
            return _invalid(error.problems)
        case UnknownRequest():
            return ApiError(404, "not_found", str(error))
        case Denied():
            return ApiError(409, "conflict", str(error))
        case QuestionChanged():
            return ApiError(409, "content_changed", str(error))
        case TooManyOpenRequests():
            return ApiError(429, "too_many_open_requests", str(error))
        case UnreadableRecord():
            return ApiError(503, "newer_format", str(error))
        case RedisError():
            message = "Redis is unavailable. Send this again shortly: repeats are safe."
            return ApiError(503, "store_unavailable", message)
        case web.HTTPRequestEntityTooLarge():
            message = f"The body is over {MAX_BODY_BYTES:,} bytes. Send less state."
            return ApiError(413, "too_large", message)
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
