"""django-softdelete sends Django's deletion signals for a row that stays."""

from tests.hosts.newcomer import WIRING
from tests.hosts.project import ROOT, Project

MODELS = """
# mysite/settings.py
INSTALLED_APPS += ["softdelete", "desk"]
AUTH_USER_MODEL = "desk.Member"

# desk/__init__.py

# desk/models.py
from django.contrib.auth.models import AbstractUser
from django.db import models
from softdelete.models import SoftDeleteObject

class Member(SoftDeleteObject, AbstractUser):
    pass

class Queue(SoftDeleteObject):
    pass

class Ticket(SoftDeleteObject):
    owner = models.ForeignKey(Member, models.CASCADE)
    queue = models.ForeignKey(Queue, models.CASCADE)
    title = description = "Printer on fire"
"""
STORY = """
from datetime import timedelta
from django.core.management import call_command
from chat_scopes import Refused, service
from chat_scopes.upkeep import orphans
from chat_scopes.testing import ChatClient, ScriptedModel

call_command("makemigrations", "desk", verbosity=0)
call_command("migrate", verbosity=0)
orphans.GRACE = timedelta(0)
ada, queue = Member.objects.create(username="ada"), Queue.objects.create()
ticket = Ticket.objects.create(owner=ada, queue=queue)
chat = ChatClient(ada, ticket, model=ScriptedModel("Hello."))
chat.ask("hi")

def read():
    try:
        return service.replay(ada, chat.conversation_id).results[1].text
    except Refused:
        return f"hidden:{Conversation.objects.count()}"

for deleted in (ticket, queue, ada):
    deleted.delete()
    call_command("chat_scopes_upkeep", verbosity=0)
    print(read())
    type(deleted).objects.get(pk=deleted.pk).undelete()
    print(read())
ticket.hard_delete()
print(read())
"""


def test_conversations_come_back_with_their_object_or_their_owner(tmp_path, provider):
    project = Project(tmp_path, provider, PYTHONPATH=str(ROOT))
    project.run("-m", "django", "startproject", "mysite", ".")
    project.append(MODELS, WIRING)
    assert project.shell(STORY).split() == ["hidden:1", "Hello."] * 3 + ["hidden:0"]
