"""The OpenAPI document, generated from the models that the routes parse and return."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel, TypeAdapter

from hgateway_routing.delivery.webhooks import Notification
from hgateway_sdk._protocol import CONTENT_TYPES, Claim, Receipt, Registration, Status

from . import bodies as admin
from .agents import Held, Registered, Waiting, Withdrawal
from .common import ErrorBody

Json = dict[str, Any]
Model = type[BaseModel] | None

_REF = "#/components/schemas/{model}"
_REQUEST, _QUEUE = "/api/v1/sdk/hitl/{id}", "/api/v1/sdk/queues/{queue}"
_LISTED = f"{admin.ADMIN_ROOT}/requests"
_ONE = f"{_LISTED}/{{id}}"
_Shown = admin.RequestDetail


@dataclass(frozen=True)
class Operation:
    name: str
    route: str
    summary: str
    returns: Model = None
    body: Model = None
    query: Model = None
    may_be_empty: bool = False
    media_type: str = "application/json"


OPERATIONS = [
    Operation("register", "POST /api/v1/sdk/hitl/register", "Ask.", Registered, Registration),
    Operation("fetch", f"GET {_REQUEST}", "Read, or wait for the outcome.", Status, query=Waiting),
    Operation("withdraw", f"DELETE {_REQUEST}", "Withdraw.", Status, query=Withdrawal),
    Operation("confirm", f"POST {_REQUEST}/delivered", "Confirm an answer.", Status, Receipt),
    Operation("claim", f"POST {_QUEUE}/claim", "Take an answer.", Claim, None, Waiting, True),
    Operation("renew", f"POST {_QUEUE}/renew", "Extend a lease.", body=Held),
    Operation("release", f"POST {_QUEUE}/release", "End a lease.", body=Held),
    Operation("adminList", f"GET {_LISTED}", "List.", admin.RequestPage, query=admin.ListQuery),
    Operation("adminShow", f"GET {_ONE}", "Show.", _Shown),
    Operation("adminAnswer", f"POST {_ONE}/answer", "Answer.", _Shown, admin.AdminAnswer),
    Operation("adminWithdraw", f"POST {_ONE}/withdraw", "Withdraw.", _Shown, admin.AdminWithdrawal),
    Operation("adminRetry", f"POST {_ONE}/retry", "Deliver again.", _Shown, admin.AdminRetry),
    Operation(
        "adminStats",
        f"GET {admin.ADMIN_ROOT}/stats",
        "Count.",
        admin.Statistics,
        None,
        admin.TimeRange,
    ),
    Operation(
        "adminAudit",
        f"GET {admin.ADMIN_ROOT}/audit",
        'Export an event a line. The last line is {"complete": true, "events": N}.',
        admin.AuditEvent,
        query=admin.AuditQuery,
        media_type="application/x-ndjson",
    ),
]


@cache
def document() -> Json:
    paths: dict[str, Json] = {}
    for operation in OPERATIONS:
        method, path = operation.route.split()
        paths.setdefault(path, {})[method.lower()] = _operation(operation, path)
    bearer = {"type": "http", "scheme": "bearer"}
    outcome = {
        "summary": "An outcome, signed to the Standard Webhooks specification.",
        "requestBody": {"required": True, "content": _content(Notification)},
        "responses": {"2XX": {"description": "Received. Anything else but 410 is retried."}},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "hgateway", "version": version("hgateway")},
        "paths": paths,
        "webhooks": {"outcome": {"post": outcome}},
        "components": {
            "schemas": _schemas(),
            "securitySchemes": {"agentKey": bearer, "adminToken": bearer},
        },
    }


def _operation(operation: Operation, path: str) -> Json:
    described: Json = {
        "operationId": operation.name,
        "summary": operation.summary,
        "security": [{"adminToken" if path.startswith(admin.ADMIN_ROOT) else "agentKey": []}],
        "parameters": [
            {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
            for name in re.findall(r"{(\w+)}", path)
        ],
        "responses": {"default": {"description": "An error.", "content": _content(ErrorBody)}},
    }
    if operation.query:
        fields = operation.query.model_json_schema()["properties"]
        described["parameters"] += [
            {"name": name, "in": "query", "schema": schema} for name, schema in fields.items()
        ]
    if operation.body:
        required = any(field.is_required() for field in operation.body.model_fields.values())
        described["requestBody"] = {"required": required, "content": _content(operation.body)}
    if operation.returns:
        content = _content(operation.returns, operation.media_type)
        described["responses"]["200"] = {"description": "Done.", "content": content}
    if operation.may_be_empty or not operation.returns:
        described["responses"]["204"] = {"description": "Nothing to return."}
    return described


def _schemas() -> Json:
    models = [model for each in OPERATIONS for model in (each.body, each.returns) if model]
    responses = [content._response_type for content in CONTENT_TYPES.values()]
    types: list[Any] = [*models, ErrorBody, Notification, *CONTENT_TYPES.values(), *responses]
    _, generated = TypeAdapter.json_schemas(
        [(each, "validation", TypeAdapter(each)) for each in types], ref_template=_REF
    )
    schemas: Json = generated["$defs"]
    # On the wire, content carries the names that its class holds as constants.
    for names, content in CONTENT_TYPES.items():
        schema = schemas[content.__name__]
        for field, name in zip(("type", "sub_type"), names, strict=True):
            schema["properties"][field] = {"const": str(name)}
            schema["required"].append(field)
        schema["description"] += f"\n\nAnswered with {content._response_type.__name__}."
    schemas["Registration"]["properties"]["content"] = {
        "oneOf": [_ref(content) for content in CONTENT_TYPES.values()]
    }
    return schemas


def _content(model: type, media_type: str = "application/json") -> Json:
    return {media_type: {"schema": _ref(model)}}


def _ref(model: type) -> Json:
    return {"$ref": _REF.format(model=model.__name__)}
