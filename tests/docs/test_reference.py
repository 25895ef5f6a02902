"""The reference pages list what the code has, no more and no less."""

import ast
import dataclasses
import inspect
import re
import tomllib
from importlib import import_module
from typing import get_args

import pytest
from celery import current_app
from django.core.management import get_commands

from chat_scopes import TurnContext, checks
from chat_scopes.admin import mixin
from chat_scopes.backends.pydantic_ai.state import FORMAT
from chat_scopes.conf import KindSettings, Settings
from chat_scopes.data import wiring_checks
from chat_scopes.models import Usage
from chat_scopes.runtime import pools
from chat_scopes.transports import frames
from chat_scopes.transports.rest.endpoint import HTTP_STATUS
from chat_scopes.values import shapes
from chat_scopes.values.errors import RefusalCode
from tests.docs.manual import ROOT, code_in, document, first_column, rows

PUBLIC = ["chat_scopes", *(f"chat_scopes.{name}" for name in ("service", "routing", "toolsets", "testing", "signals"))]


@pytest.mark.parametrize(
    ("model", "headings"), [(KindSettings, ["A kind"]), (Settings, ["The site", "Processes", "Limits", "Files"])]
)
def test_every_setting_is_listed_once_with_its_default(model, headings):
    listed = [
        (key.strip("`"), default if default == "required" else ast.literal_eval(default.strip("`")))
        for heading in headings
        for key, default, *_ in rows("settings.md", heading)
    ]
    actual = [(key, "required" if field.is_required() else field.default) for key, field in model.model_fields.items()]
    assert sorted(listed) == sorted(actual)


def test_every_system_check_is_listed():
    source = "".join(map(inspect.getsource, (checks, mixin, wiring_checks)))
    ids = set(re.findall(r"chat_scopes\.([EW]\d{3})", source))
    assert first_column("settings.md", "System checks") == sorted(ids)


def without_annotations(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters]))


@pytest.mark.parametrize("name", PUBLIC)
def test_the_api_page_has_a_modules_names_and_signatures(name):
    module, listed = import_module(name), []
    for first, *middle, _use in rows("api.md", f"`{name}`"):
        for entry in code_in(first):
            listed.append(own := entry.partition("(")[0])
            if "(" in entry:
                assert entry == own + without_annotations(getattr(module, own))
        for twin in code_in("".join(middle)):
            listed.append(twin)
            assert without_annotations(getattr(module, twin)) == without_annotations(getattr(module, own))
    assert sorted(listed) == sorted(module.__all__)


def test_the_api_page_has_the_other_names():
    other = {what: code_in(names) for what, names in rows("api.md", "Other names")}
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    import_module("chat_scopes.tasks")
    tasks = sorted(name for name in current_app.tasks if name.startswith("chat_scopes."))
    usage = {field.name for field in Usage._meta.fields} - {"id", "job_uuid"}
    assert other["Commands"] == sorted(name for name, app in get_commands().items() if app == "chat_scopes")
    assert other["Extras"] == sorted(extras)
    assert other["Celery tasks"] == tasks
    assert set(other["Fields of `chat_scopes.models.Usage`, for reading"]) == usage


def test_the_stored_format_is_the_promised_one():
    assert f"`{FORMAT}`" in (ROOT / "docs/api.md").read_text()


def test_the_turn_context_is_listed():
    assert first_column("agents.md", "TurnContext") == [field.name for field in dataclasses.fields(TurnContext)]


def test_the_thread_counts_are_the_pools():
    counts = [int(row[0].split()[0]) for row in rows("deployment.md", "The database")]
    assert counts[:4] == [Settings().TOOL_THREADS, *[Settings().SERVICE_THREADS] * 2, pools.STORE_THREADS]


def keys(shape):
    return {field.alias for field in shape.model_fields.values() if not field.exclude}


def types(shape):
    return get_args(shape.model_fields["type"].annotation)


def test_every_frame_is_listed_with_its_keys():
    actual = {
        type: keys(frame) - keys(frames.Frame) - {"type"}
        for frame in get_args(frames.ServerFrame)
        for type in types(frame)
    }
    assert {row[0].strip("`"): set(code_in(row[1])) for row in rows("protocol.md", "Server frames")} == actual
    assert first_column("protocol.md", "Client frames") == list(types(shapes.ScopedChatMessage))


def test_every_key_of_a_message_and_of_a_tool_part_is_listed():
    assert set(first_column("protocol.md", "Messages")) == keys(shapes.ChatMessage) | {"text", "tool", "source", "file"}
    tool = dict(rows("protocol.md", "Messages"))["`tool`"]
    assert {"type", *code_in(tool)} == shapes.ToolPart.__annotations__.keys() - {"metadata"}  # It is never sent.


def test_every_error_is_listed_with_its_http_status():
    listed = {code.strip("`"): status for code, status, _ in rows("protocol.md", "Errors")}
    assert listed.keys() == {*get_args(RefusalCode), *get_args(shapes.TurnErrorCode)}
    assert {code: int(status) for code, status in listed.items() if status}.items() <= HTTP_STATUS.items()


def test_every_route_is_listed():
    listed = [route.replace(" C/", " conversations/{conversationId}/") for route in first_column("protocol.md", "REST")]
    paths = document("openapi.json")["paths"]
    assert sorted(listed) == sorted(f"{method.upper()} {path[1:]}" for path in paths for method in paths[path])
