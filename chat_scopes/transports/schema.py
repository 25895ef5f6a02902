"""OpenAPI for the routes and JSON Schema for the frames, made from the types that serve them."""

import re
from types import NoneType
from typing import Any, get_args

from django.conf import settings
from django.http import FileResponse, StreamingHttpResponse
from pydantic import TypeAdapter
from pydantic.alias_generators import to_camel
from pydantic.json_schema import JsonSchemaMode

from chat_scopes.transports.downloads import CsvResponse
from chat_scopes.transports.frames import ServerFrame
from chat_scopes.transports.rest.endpoint import Problem
from chat_scopes.transports.rest.operations import Operation
from chat_scopes.transports.rest.routes import operations
from chat_scopes.transports.sse import EventStream
from chat_scopes.values.shapes import ScopedChatMessage

PATH_VALUE = re.compile(r"<(\w+):(\w+)>")
PATH_TYPES = {"int": {"type": "integer"}, "uuid": {"type": "string", "format": "uuid"}}


class Definitions(dict[str, Any]):
    """Gathers the named schemas of one document."""

    def __init__(self, where: str) -> None:
        self.template = f"#/{where}/{{model}}"

    def of(self, shape: Any, mode: JsonSchemaMode) -> dict[str, Any]:
        schemas, shared = TypeAdapter.json_schemas([(0, mode, TypeAdapter(shape))], ref_template=self.template)
        self.update(shared.get("$defs", {}))
        return schemas[0, mode]


def frames() -> dict[str, Any]:
    named = Definitions("$defs")
    named["ClientFrame"] = named.of(ScopedChatMessage, "validation")
    named["ServerFrame"] = named.of(ServerFrame, "serialization")
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "chat_scopes socket frames",
        "anyOf": [{"$ref": "#/$defs/ClientFrame"}, {"$ref": "#/$defs/ServerFrame"}],
        "$defs": dict(named),
    }


def openapi(base_url: str) -> dict[str, Any]:
    named = Definitions("components/schemas")
    paths: dict[str, dict[str, Any]] = {}
    for operation in operations:
        path = "/" + PATH_VALUE.sub(lambda match: f"{{{to_camel(match[2])}}}", operation.route)
        paths.setdefault(path, {})[operation.method.lower()] = _describe(operation, named)
    session = {"type": "apiKey", "in": "cookie", "name": settings.SESSION_COOKIE_NAME}
    return {
        "openapi": "3.1.0",
        "info": {"title": "chat_scopes", "version": "1"},
        "servers": [{"url": base_url}],
        "security": [{"session": []}],
        "paths": paths,
        "components": {"schemas": dict(named), "securitySchemes": {"session": session}},
    }


def _describe(operation: Operation, named: Definitions) -> dict[str, Any]:
    types = operation.types
    parameters = [
        {
            "name": to_camel(name),
            "in": "path",
            "required": True,
            "schema": PATH_TYPES.get(converter, {"type": "string"}),
        }
        for converter, name in PATH_VALUE.findall(operation.route)
    ]
    query = types["query"].model_json_schema() if "query" in types else {}
    for name, schema in query.get("properties", {}).items():
        parameters.append(
            {"name": name, "in": "query", "required": name in query.get("required", ()), "schema": schema}
        )
    if operation.method != "GET":
        about = "With a cookie login, `csrfToken` from `/session/`."
        parameters.append({"name": "X-CSRFToken", "in": "header", "description": about, "schema": {"type": "string"}})
    success: dict[str, Any] = {"description": "Done."}
    returns = get_args(types["return"]) or (types["return"],)
    responses = {str(operation.status): success}
    if EventStream in returns:
        success["content"] = {"text/event-stream": {}}
        responses |= {"204": {"description": "Nothing is running."}} if NoneType in returns else {}
    elif types["return"] is StreamingHttpResponse:
        success["content"] = {"text/markdown": {}, "application/json": {}}
    elif types["return"] is CsvResponse:
        success["content"] = {"text/csv": {}}
    elif types["return"] is FileResponse:
        success["content"] = {"application/octet-stream": {}, "image/*": {}}
    elif operation.status != 204:
        success |= _json(named.of(types["return"], "serialization"))
    refusal = {"description": "Refused.", **_json(named.of(Problem, "serialization"))}
    body = (
        {"requestBody": {"required": True, **_json(named.of(types["body"], "validation"))}} if "body" in types else {}
    )
    if "upload" in types:
        form = {"type": "object", "required": ["file"], "properties": {"file": {"type": "string", "format": "binary"}}}
        content = {"application/octet-stream": {}, "multipart/form-data": {"schema": form}}
        body = {"requestBody": {"required": True, "content": content}}
        about = "The name of a file that is sent as the body: `attachment; filename*=UTF-8''report.pdf`."
        parameters.append(
            {"name": "Content-Disposition", "in": "header", "description": about, "schema": {"type": "string"}}
        )
    return {
        "operationId": to_camel(operation.function.__name__),
        "summary": operation.function.__doc__,
        "parameters": parameters,
        **body,
        "responses": {**responses, "4XX": refusal, "503": refusal},
    }


def _json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}}
