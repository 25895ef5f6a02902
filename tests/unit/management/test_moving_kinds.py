"""`chat_scopes_move_kind` takes all that is stored under a kind's old name to its new one."""

from io import StringIO

import pytest
from django.apps import apps
from django.core.management import CommandError, call_command

from chat_scopes import service
from chat_scopes.models import Conversation, StoredFile, Usage
from chat_scopes.policy.users import CheckedUser
from chat_scopes.service import inbox
from chat_scopes.service.client_threads import Prompt, Thread
from chat_scopes.testing import ScriptedModel


def move(old, new):
    call_command("chat_scopes_move_kind", old, new, stdout=(said := StringIO()))
    return said.getvalue()


@pytest.fixture
def rename(settings):
    def rename(old, new):
        scopes = {new if name == old else name: kind for name, kind in settings.CHAT_SCOPES["SCOPES"].items()}
        settings.CHAT_SCOPES = settings.CHAT_SCOPES | {"SCOPES": scopes}

    return rename


def test_every_table_with_a_kind_is_moved(chat, user, project, rename):
    chat.model = ScriptedModel("Hello.")
    chat.ask("hi")
    StoredFile.objects.create(owner=user, kind="project", scope_key=project.pk, size=1)
    other = Conversation.objects.create(owner=user, kind="topic", scope_key="lamps")
    rename("project", "venture")
    assert f"Conversations: 1. Files: 1. Usage rows: {Usage.objects.count()}." in move("project", "venture")
    other.refresh_from_db()
    assert other.kind == "topic"
    tables = [table for table in apps.get_app_config("chat_scopes").get_models() if hasattr(table, "kind")]
    for table in tables:
        assert set(table.objects.values_list("kind", flat=True)) - {"topic"} == {"venture"}
    assert len(inbox.about(user, "venture", project.pk).results) == 1
    assert service.replay(user, chat.conversation_id).results[1].text == "Hello."


def test_a_client_that_makes_up_its_ids_finds_its_chat_and_its_prompts(threads, parrot, user, project, rename):
    def send(kind, prompt_id="first"):
        thread = Thread(CheckedUser(user), kind, str(project.pk), "main")
        thread.send(Prompt(id=prompt_id, text="hi"))
        service.wait(user, thread.conversation.uuid, timeout=30)
        return thread.conversation

    first = send("project")
    for old, new in (("project", "venture"), ("venture", "deal")):
        rename(old, new)
        move(old, new)
        assert send(new) == first and len(parrot.contexts) == 1
    rename("deal", "project")  # The old name is free for a chat of its own.
    assert send("project", "second") != first


@pytest.mark.parametrize(
    ("old", "new", "sentence"),
    [
        ("venture", "deal", "SCOPES has no kind 'deal'"),
        ("project", "project", "the same"),
        ("ventrue", "project", "these kinds: project, venture"),
        ("project", "topic", "another model"),
        ("venture", "notebook", "another model"),
    ],
)
def test_a_mistake_moves_nothing(user, old, new, sentence):
    for kind in ("project", "venture"):
        Conversation.objects.create(owner=user, kind=kind, scope_key="7")
    with pytest.raises(CommandError, match=sentence):
        move(old, new)
    assert sorted(Conversation.objects.values_list("kind", flat=True)) == ["project", "venture"]
