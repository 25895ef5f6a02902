"""Alice owns a conversation about a project. Bruno writes in it, and Carla reads it."""

from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pytest
from django.contrib.auth.models import User
from django.test import Client, TestCase

from chat_scopes import service
from chat_scopes.testing import ChatClient
from tests.unit import conftest as unit

configure, project, threads, user = unit.configure, unit.project, unit.threads, unit.user


class Teammate(ChatClient):
    def __init__(self, user, project, conversation_id):
        super().__init__(user, project)
        self.conversation_id, self.http = conversation_id, Client()
        self.http.force_login(user)

    def do(self, action, *arguments, **options):
        return action(self.user, self.conversation_id, *arguments, **options)

    def send(self, content, **options):
        """It does not wait for an answer."""
        return service.send(self.user, content, conversation_id=self.conversation_id, **options)

    def note(self, content, **options):
        return self.send(content, to_agent=False, **options)

    def api(self, method, route, body=None):
        route = route.replace("C/", f"conversations/{self.conversation_id}/", 1) if route[:2] == "C/" else route
        route = route.replace("S/", f"project/scopes/{self.scope.pk}/", 1) if route[:2] == "S/" else route
        return getattr(self.http, method.lower())(f"/chat/api/{route}", body, content_type="application/json")


@dataclass
class Team:
    alice: Any
    bruno: Any
    carla: Any


def colleagues(scope, user):
    return User.objects.exclude(username__startswith="outsider")


def on_duty(scope, user):
    return User.objects.filter(username__startswith="boss")


@contextmanager
def received(signal):
    """The fields of each time that the signal is sent within the block, also if that is at commit."""
    sent = []

    def receiver(**fields):
        sent.append(fields)

    signal.connect(receiver)
    with TestCase.captureOnCommitCallbacks(execute=True):
        yield sent
    signal.disconnect(receiver)


@pytest.fixture
def bosses(team, project):
    """Two who are on duty, reach the project and are no members."""
    first = User.objects.create(username="boss1", first_name="Maria", last_name="Meier")
    second = User.objects.create(username="boss2")
    User.objects.create(username="boss of another project")
    project.members.add(first, second)
    return [Teammate(boss, project, team.alice.conversation_id) for boss in (first, second)]


@pytest.fixture
def team(user, project, configure):
    configure(share_with=colleagues, attachments=True, MAX_READS_PER_SECOND=1000)
    bruno = User.objects.create(username="bruno", first_name="Bruno", last_name="Brandt")
    carla = User.objects.create(username="carla")
    project.members.add(bruno, carla)
    conversation_id = service.send(user, "Welcome", scope=project, to_agent=False).conversation_id
    service.share(user, conversation_id, bruno, "writer")
    service.share(user, conversation_id, "carla", "reader")
    return Team(*(Teammate(person, project, conversation_id) for person in (user, bruno, carla)))
