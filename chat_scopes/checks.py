"""A system check, with a hint, for each wiring mistake."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from difflib import get_close_matches
from importlib.util import find_spec
from inspect import isasyncgenfunction
from typing import Any

from django.apps import apps
from django.conf import settings
from django.contrib.auth import get_user_model
from django.contrib.staticfiles import finders
from django.core.checks import CheckMessage, Error, Warning
from django.core.exceptions import FieldError, ImproperlyConfigured
from django.db import router
from django.template.loader import get_template
from django.urls import NoReverseMatch
from django.utils.module_loading import import_string
from pydantic import BaseModel, ValidationError

from chat_scopes.backends import wiring
from chat_scopes.conf import (
    DeleteSettings,
    KindSettings,
    ModelChoice,
    Price,
    SaveSettings,
    Settings,
    TableSettings,
    ToolSettings,
    conf,
)
from chat_scopes.data.wiring_checks import check_tables
from chat_scopes.files.uploads import has_readers
from chat_scopes.policy.hooks import hook
from chat_scopes.policy.scopes import Kind, ModelKind, all_kinds
from chat_scopes.rendering.cards import is_address
from chat_scopes.rendering.links import is_prefix
from chat_scopes.runtime.referrals import asks_by_itself
from chat_scopes.values.addresses import address

ACCESS_HINT = (
    "Name a function (user) -> QuerySet of the objects that the user may chat about, or (user) -> bool in a kind "
    "without MODEL. There is no open default."
)
EXTRAS = {("RUNNER", "celery"): ["celery"], ("RENDERER", "python-markdown"): ["markdown", "bleach"]}


def check_settings(**kwargs: Any) -> list[CheckMessage]:
    try:
        options = conf()
    except ValidationError as error:
        return [_invalid(problem) for problem in error.errors()]
    found: list[CheckMessage] = []
    if not options.SCOPES:
        hint = 'Add CHAT_SCOPES = {"SCOPES": {"ticket": {"MODEL": ..., "ACCESS": ..., "AGENT": ...}}}.'
        found.append(Warning("No model is wired.", hint, id="chat_scopes.W001"))
    found.extend(_paths("CHAT_SCOPES", options, ("AUTHENTICATE", "TURN_WRAPPER", "THREAD_WRAPPER", "BUDGET")))
    found.extend(_paths("CHAT_SCOPES", options, ("ACCOUNT", "ADMIN_ACCOUNTS")))
    if options.limits_account_cost and not options.ACCOUNT:
        hint = "A limit for accounts needs a function (user, scope) -> str that names the account."
        found.append(Error("CHAT_SCOPES['ACCOUNT'] is missing.", hint, id="chat_scopes.E002"))
    for kind in all_kinds():
        found.extend(_kind(kind))
    for prefix in options.LINK_PREFIXES:
        if not is_prefix(prefix):
            hint = 'Give the start of a path on this site, such as "/tickets/", with no host, query or wildcard.'
            found.append(Error(f"LINK_PREFIXES has a bad prefix: {prefix!r}.", hint, id="chat_scopes.E003"))
    found.extend(_files(options))
    found.extend(_task_backend(options))
    found.extend(_card_stylesheet(options.CARD_STYLESHEET))
    for (name, value), modules in EXTRAS.items():
        if getattr(options, name) == value and not all(map(find_spec, modules)):
            hint = f"Install chat_scopes with its [{value}] extra."
            found.append(Error(f"{name} is {value!r}, which is not installed.", hint, id="chat_scopes.E009"))
    return found


def check_server(**kwargs: Any) -> list[CheckMessage]:
    found: list[CheckMessage] = []
    if settings.DEBUG and apps.is_installed("daphne") and not _routes_sockets():
        hint = (
            'Set ASGI_APPLICATION = "mysite.asgi.application", and wrap that application in chat_scopes.routing.'
            'with_chat. To go without sockets, take "daphne" out of INSTALLED_APPS.'
        )
        found.append(Warning("daphne is installed, but does not seem to route sockets.", hint, id="chat_scopes.W003"))
    try:
        address("home")
    except (NoReverseMatch, AttributeError):
        hint = 'Add path("chat/", include("chat_scopes.urls")) to urlpatterns.'
        found.append(Warning("The chat's URLs are not included.", hint, id="chat_scopes.W004"))
    return found


def check_database(**kwargs: Any) -> list[CheckMessage]:
    models = [*apps.get_app_config("chat_scopes").get_models(), get_user_model()]
    aliases = sorted({router.db_for_write(model) for model in models})
    if len(aliases) == 1:
        return []
    hint = "Have your router write all of this app's models, and the user model, to one database."
    return [Error(f"The chat's tables are split between {', '.join(aliases)}.", hint, id="chat_scopes.E011")]


def _task_backend(options: Settings) -> Iterator[CheckMessage]:
    try:
        if options.RUNNER == "tasks":
            import_string("chat_scopes.runtime.django_task.run_turn")
    except (ImportError, ImproperlyConfigured) as error:
        hint = "Install the backend that TASKS names. Django 5.2 also needs the package django-tasks."
        yield Error(f"RUNNER is 'tasks', which cannot be loaded: {error}", hint, id="chat_scopes.E009")


def _files(options: Settings) -> Iterator[CheckMessage]:
    takes_files = any(kind.ATTACHMENTS for kind in options.SCOPES.values())
    if takes_files and not has_readers():
        hint = "Install chat_scopes with its [files] extra."
        yield Error("ATTACHMENTS is on, and the file readers are not installed.", hint, id="chat_scopes.E009")
    storage = settings.STORAGES.get(options.FILE_STORAGE)
    if storage is None and (takes_files or "FILE_STORAGE" in options.model_fields_set):
        hint = _suggest(options.FILE_STORAGE, settings.STORAGES)
        yield Error(f"FILE_STORAGE names no entry of STORAGES: {options.FILE_STORAGE!r}.", hint, id="chat_scopes.E003")


def _routes_sockets() -> bool:
    """Search the module's source. Importing it would start upkeep in every management command."""
    path = getattr(settings, "ASGI_APPLICATION", None) or ""
    try:
        spec = find_spec(path.rpartition(".")[0])
    except (ImportError, ValueError):
        return False
    source = getattr(spec and spec.loader, "get_source", lambda name: "")(spec and spec.name)
    return source is None or bool(re.search("with_chat|websocket", source))


def _invalid(problem: Any) -> Error:
    where = "CHAT_SCOPES" + "".join(f"[{key!r}]" for key in problem["loc"])
    name = str(problem["loc"][-1]) if problem["loc"] else ""
    if problem["loc"][:1] == ("PRICES",):
        hint = f"Give each model its dollars for a million tokens, as a dictionary of {', '.join(Price.model_fields)}."
        return Error(f"{where}: {problem['msg']}.", hint, id="chat_scopes.E003")
    if problem["type"] == "extra_forbidden":
        known = _section(problem["loc"][:-1]).model_fields
        return Error(f"{where} is not a setting.", _suggest(name.upper(), known), id="chat_scopes.E001")
    if problem["type"] == "missing":
        return Error(f"{where} is missing.", ACCESS_HINT if name == "ACCESS" else None, id="chat_scopes.E002")
    return Error(f"{where} has a bad value.", f"{problem['msg']}.", id="chat_scopes.E003")


def _section(keys: tuple[str, ...]) -> type[BaseModel]:
    """The class that describes the dictionary at these keys of `CHAT_SCOPES`."""
    match keys:
        case ("SCOPES", _):
            return KindSettings
        case ("SCOPES", _, "TOOLS", _):
            return ToolSettings
        case ("SCOPES", _, "MODELS", _):
            return ModelChoice
        case ("SCOPES", _, "DATA", _):
            return TableSettings
        case ("SCOPES", _, "DATA", _, action):
            return DeleteSettings if action == "DELETE" else SaveSettings
    return Settings


def _kind(kind: Kind) -> Iterator[CheckMessage]:
    where, options = f"CHAT_SCOPES['SCOPES'][{kind.name!r}]", kind.settings
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,50}", kind.name):
        hint = "It appears in URLs: use up to 50 ASCII letters, digits, hyphens and underscores."
        yield Error(f"{where} has a bad name.", hint, id="chat_scopes.E003")
    yield from _paths(where, options, ("ACCESS", "AGENT", "INFO", "LLM_FOR", "TOOL_VIEW", "SHARE_WITH", "HAND_OVER_TO"))
    yield from _paths(
        where, options, [name for name in ("STARTERS", "MODELS") if isinstance(getattr(options, name), str)]
    )
    if options.MODELS and options.LLM_FOR:
        hint = "Keep one. MODELS may be a function (scope, user), which offers each user their own."
        yield Error(f"{where} has both MODELS and LLM_FOR.", hint, id="chat_scopes.E006")
    yield from _templates(where, options)
    yield from _approvers(where, kind)
    yield from check_tables(f"{where}['DATA']", options.DATA)
    for name, table in options.DATA.items():
        place = f"{where}['DATA'][{name!r}]"
        yield from _paths(place, table, ("ACCESS",))
        for action in ("CHANGE", "ADD", "DELETE"):
            if rule := getattr(table, action):
                yield from _paths(f"{place}[{action!r}]", rule, ("ACCESS",))
    has_fields = options.FIELDS is not None or options.MODEL is None
    by_fields = options.LLM or options.FIELDS is not None or options.INSTRUCTIONS
    if by_fields if options.AGENT else not ((options.LLM or options.LLM_FOR or options.MODELS) and has_fields):
        hint = (
            "Give AGENT alone; or LLM with FIELDS, the only fields that the model may see, and optional INSTRUCTIONS."
        )
        yield Error(f"{where} must have one agent.", hint, id="chat_scopes.E006")
    if isinstance(kind, ModelKind):
        yield from _model(where, kind)
    elif needing := [name for name in ("FIELDS", "SEARCH", "INFO") if getattr(options, name)]:
        hint = 'Name the model as "app_label.ModelName". A kind without one is a chat about no object.'
        yield Error(f"{where}['MODEL'] is missing, which {needing[0]} needs.", hint, id="chat_scopes.E002")


def _model(where: str, kind: ModelKind) -> Iterator[CheckMessage]:
    options = kind.settings
    try:
        model = kind.model
    except (LookupError, ValueError):
        hint = _suggest(options.MODEL or "", [model._meta.label for model in apps.get_models()])
        yield Error(f"{where}['MODEL'] names no installed model: {options.MODEL!r}.", hint, id="chat_scopes.E004")
        return
    if model._meta.is_composite_pk:
        hint = "Wire a model whose primary key is one column."
        yield Error(f"{where}['MODEL'] has a composite primary key.", hint, id="chat_scopes.E004")
    names = [field.name for field in model._meta.get_fields() if hasattr(model, field.name)]
    for name in options.FIELDS or ():
        if not hasattr(model, name) or callable(getattr(model, name)):
            yield Error(f"{where}['FIELDS'] names no field: {name!r}.", _suggest(name, names), id="chat_scopes.E008")
    for name in options.SEARCH:
        try:
            model._base_manager.filter(**{f"{name}__icontains": "x"})
        except FieldError:
            yield Error(f"{where}['SEARCH'] cannot search {name!r}.", _suggest(name, names), id="chat_scopes.E008")


def _templates(where: str, options: KindSettings) -> Iterator[CheckMessage]:
    for name, tool in options.TOOLS.items():
        try:
            if tool.TEMPLATE is not None:
                get_template(tool.TEMPLATE)
        except Exception as error:
            hint = 'Name a template that exists and compiles, such as "desk/ticket_card.html".'
            problem = f"{where}['TOOLS'][{name!r}]['TEMPLATE'] cannot be loaded. {type(error).__name__}: {error}"
            yield Error(problem, hint, id="chat_scopes.E012")


def _approvers(where: str, kind: Kind) -> Iterator[CheckMessage]:
    agent = None
    with suppress(ImportError):  # Another check reports that.
        agent = hook(kind.settings.AGENT)
    for name, tool in kind.settings.TOOLS.items():
        place = f"{where}['TOOLS'][{name!r}]"
        yield from _paths(place, tool, ("APPROVERS",))
        if tool.APPROVERS and not (asks_by_itself(kind.name, name) or wiring.can_hold_for_approval(agent, name)):
            hint = (
                "In a graph, list the tool in HumanInTheLoopMiddleware(interrupt_on=...). If your own code always asks "
                "first, as a generator does with an ApprovalRequest, silence this check."
            )
            yield Error(f"{place}['APPROVERS'] cannot be enforced for this agent.", hint, id="chat_scopes.E021")


def _card_stylesheet(path: str | None) -> Iterator[CheckMessage]:
    """Only a warning: a server may have the collected files without their sources."""
    if path and not is_address(path) and (".." in path or not finders.find(path)):
        hint = 'Name a static file, such as "desk/cards.css", or give an address that starts with "/" or "https://".'
        yield Warning(f"CARD_STYLESHEET names no static file: {path!r}.", hint, id="chat_scopes.W005")


def _paths(where: str, options: Any, names: Iterable[str]) -> Iterator[CheckMessage]:
    for name in names:
        if (path := getattr(options, name)) is None:
            continue
        try:
            found = import_string(path)
        except ImportError as error:
            hint = 'Give a dotted path, such as "desk.chat.tickets_for".'
            yield Error(f"{where}[{name!r}] cannot be imported: {error}", hint, id="chat_scopes.E005")
            continue
        if name == "AGENT" and wiring.is_graph(found):
            if problem := wiring.problem_with_graph(found):
                yield Error(f"{where}['AGENT'] is a graph that a chat cannot run.", problem, id="chat_scopes.E007")
        elif name == "AGENT" and not (isasyncgenfunction(found) or hasattr(found, "iter")):
            hint = (
                "Name a pydantic_ai.Agent, a LangGraph graph after its compile(), "
                "or an `async def` function that takes a TurnContext and yields."
            )
            yield Error(f"{where}['AGENT'] is not an agent.", hint, id="chat_scopes.E007")
        elif name != "AGENT" and not callable(found):
            yield Error(f"{where}[{name!r}] is not callable.", "Name a function.", id="chat_scopes.E007")


def _suggest(name: str, known: Iterable[str]) -> str:
    close = get_close_matches(name, list(known), 1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from {', '.join(sorted(known))}."
