"""The OpenAPI document, generated from the table of routes."""

import re
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from hgateway_routing.delivery.webhooks import Notification, QuestionNotification
from hgateway_routing.people.roles import LEAST_ROLE
from hgateway_sdk._shared import CONTENT_TYPES

from .. import VERSION
from . import admin, agents
from .common import ErrorBody
from .routes import ApiRoute

Json = dict[str, Any]

_REF = "#/components/schemas/{model}"
_GROUPS = (agents.routes, admin.routes)


@cache
def document() -> Json:
    paths: dict[str, Json] = {}
    for group in _GROUPS:
        for route in group.table:
            described: Json = _operation(route) | {"security": [{group.security: []}]}
            paths.setdefault(route.path, {})[route.method.lower()] = described
    bearer = {"type": "http", "scheme": "bearer"}
    outcome = {
        "summary": "An outcome, signed to the Standard Webhooks specification.",
        "requestBody": {"required": True, "content": _content(Notification)},
        "responses": {"2XX": {"description": "Received. Anything else but 410 is retried."}},
    }
    question = {
        "summary": "A person's question, for a webhook that sets `questions: true`.",
        "requestBody": {"required": True, "content": _content(QuestionNotification)},
        "responses": {"2XX": {"description": "Received. 408, 429 and 5XX are retried."}},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "hgateway", "version": VERSION},
        "paths": paths,
        "webhooks": {"outcome": {"post": outcome}, "question": {"post": question}},
        "components": {
            "schemas": _schemas(),
            "securitySchemes": {group.security: bearer for group in _GROUPS},
        },
    }


def _operation(route: ApiRoute) -> Json:
    described: Json = {
        "operationId": route.name,
        "summary": route.handler.__doc__,
        "parameters": [
            {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
            for name in re.findall(r"{(\w+)}", route.path)
        ],
        "responses": {"default": {"description": "An error.", "content": _content(ErrorBody)}},
    }
    if route.needs:
        described["description"] = f"The least role is {LEAST_ROLE[route.needs]}."
    if route.query:
        fields = route.query.model_json_schema()["properties"]
        described["parameters"] += [
            {"name": name, "in": "query", "schema": schema} for name, schema in fields.items()
        ]
    if route.body:
        described["requestBody"] = {"required": route.needs_body, "content": _content(route.body)}
    if route.returns:
        content = _content(route.returns, "x-ndjson" if route.streams else "json")
        described["responses"]["200"] = {"description": "Done.", "content": content}
    if route.may_be_empty:
        described["responses"]["204"] = {"description": "Nothing to return."}
    return described


def _schemas() -> Json:
    routes = [route for group in _GROUPS for route in group.table]
    models = [model for each in routes for model in (each.body, each.returns) if model]
    responses = [content._response_type for content in CONTENT_TYPES.values()]
    models += [ErrorBody, Notification, QuestionNotification]
    types: list[Any] = [*models, *CONTENT_TYPES.values(), *responses]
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


def _content(model: type, kind: str = "json") -> Json:
    return {f"application/{kind}": {"schema": _ref(model)}}


def _ref(model: type) -> Json:
    return {"$ref": _REF.format(model=model.__name__)}
