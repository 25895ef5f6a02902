"""In-process tests: a real database and, where a test asks for `threads`, a runtime of its own."""

import sys
from copy import deepcopy
from types import ModuleType

import pytest
from django.db import connections
from django.utils import timezone

from chat_scopes import Refused, service
from chat_scopes.service import stopping
from chat_scopes.testing import ChatClient
from tests.site.settings import merged
from tests.site.workshop.models import Project
from tests.support.isolation import own_runtime
from tests.support.waiting import PATIENCE


@pytest.fixture
def configure(settings, monkeypatch):
    """Change `CHAT_SCOPES`. Lower-case names go to the `project` kind, and functions and agents get dotted paths."""
    hooks = ModuleType("test_hooks")
    monkeypatch.setitem(sys.modules, "test_hooks", hooks)

    def configure(**changes):
        for name, value in changes.items():
            if callable(value) or (name == "agent" and not isinstance(value, str | None)):
                setattr(hooks, name, value)
                changes[name] = f"test_hooks.{name}"
        kind = {name.upper(): changes.pop(name) for name in list(changes) if name.islower()}
        settings.CHAT_SCOPES = merged(deepcopy(settings.CHAT_SCOPES), {**changes, "SCOPES": {"project": kind}})

    return configure


@pytest.fixture
def user(db, django_user_model):
    return django_user_model.objects.create(username="alice")


@pytest.fixture
def stranger(db, django_user_model):
    return django_user_model.objects.create(username="bruno")


@pytest.fixture
def project(user):
    project = Project.objects.create(name="Lighthouse")
    project.members.add(user)
    return project


@pytest.fixture
def threads(transactional_db):
    """Commit for real, so that turns run on the threads of a runtime that ends before the tables are emptied."""
    with own_runtime() as runtime:
        yield runtime
    connections.close_all()


@pytest.fixture
def patient_stops(monkeypatch):
    """However slow the runner is, a stop waits for it to store the turn's text and usage."""
    monkeypatch.setattr(stopping, "GRACE_SECONDS", PATIENCE)


@pytest.fixture
def same_day(settings):
    """Around midnight, move the site to a zone where no day ends or is settled during the test."""
    if timezone.localtime().hour in (23, 0):
        settings.TIME_ZONE = "Asia/Tokyo"


@pytest.fixture
def parrot(configure):
    """A generator agent that repeats the prompt, fails on request, and keeps the contexts that it was given."""
    contexts = []

    async def agent(context):
        contexts.append(context)
        if parrot.fails:
            raise RuntimeError("PRIVATE-CAUSE")
        yield f"{context.prompt} #{len(contexts)}"

    parrot = type("Parrot", (), {"contexts": contexts, "fails": False})
    configure(agent=agent)
    return parrot


@pytest.fixture
def chat(user, project):
    return ChatClient(user, project)


def texts(chat):
    return [message.text for message in chat.messages]


def refusal(call, *args, **kwargs):
    with pytest.raises(Refused) as caught:
        call(*args, **kwargs)
    return caught.value.status


def tools(message):
    return [part for part in message.parts if part["type"] == "tool"]


def ask(user, scope, content="hi", **options):
    """A whole turn on the runtime's threads."""
    receipt = service.send(user, content, scope=scope, **options)
    return service.wait(user, receipt.conversation_id, timeout=30)
