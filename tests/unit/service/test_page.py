"""What a host's page adds to a chat: a prompt's context, starters, a label, and a chat about no object."""

import json
from functools import reduce

import pytest
from asgiref.sync import async_to_sync
from django.core.files.base import ContentFile
from django.utils import translation
from django.utils.translation import gettext_lazy

from chat_scopes import service
from chat_scopes.checks import check_settings
from chat_scopes.models import Conversation
from chat_scopes.policy.revocations import Viewer, check
from chat_scopes.service import export, inbox, picker, schedules
from chat_scopes.testing import ChatClient, ScriptedModel
from tests.frontends.test_streams import body
from tests.site.workshop.models import Project
from tests.unit.conftest import refusal


@pytest.fixture
def general(configure, parrot):
    """Turns the `project` kind into a chat about no object, for users whose name is in the returned set."""
    allowed = {"alice"}
    configure(model=None, info=None, search=[], label="Assistant", access=lambda user: user.username in allowed)
    return allowed


def test_a_retry_and_an_edit_have_the_context_of_their_prompt(chat, parrot):
    chat.ask("first", context={"clause": 1})
    chat.ask("second", context={"clause": 2})
    chat.retry()
    chat._answer(lambda: service.edit(chat.user, chat.conversation_id, chat.messages[-2].id, "changed"))
    chat.ask("with none")
    assert [context.page for context in parrot.contexts] == [{"clause": 1}, *[{"clause": 2}] * 3, {}]


def test_queued_prompts_share_a_turn_only_if_they_share_a_context(chat, parrot):
    chat.ask("first")
    sent = {"a": {"n": 0}, "b": {"n": 1}, "c": {"n": 1}, "d": {"n": 2}, "e": None, "f": {}}
    where = {"conversation_id": chat.conversation_id}
    chat._answer(lambda: [service.send(chat.user, text, context=page, **where) for text, page in sent.items()])
    turns = [("a", {"n": 0}), ("b\n\nc", {"n": 1}), ("d", {"n": 2}), ("e\n\nf", {})]
    assert [(context.prompt, context.page) for context in parrot.contexts[1:]] == turns
    shown = {message.text: message.context for message in chat.messages[2:] if message.role == "user"}
    assert shown == sent | {"f": None}


def test_a_prompt_does_not_take_over_the_context_of_one_that_waits(chat, parrot):
    chat.ask("first")
    where = {"conversation_id": chat.conversation_id}

    def queue_and_stop():
        service.send(chat.user, "busy", **where)
        service.send(chat.user, "waits", context={"n": 1}, **where)
        service.force_unlock(chat.user, chat.conversation_id)

    chat._answer(queue_and_stop)
    assert chat.messages[-1].status == "queued"
    chat.ask("new", context={"n": 2})
    assert [context.page for context in parrot.contexts[-2:]] == [{"n": 1}, {"n": 2}]
    assert parrot.contexts[-1].prompt == "new"


def test_a_context_is_measured_in_bytes_and_made_storable(chat, parrot):
    chat.ask("fits", context={"a": "é" * 8188})
    assert refusal(chat.ask, "too big", context={"a": "é" * 8189}) == "too_large"
    assert refusal(chat.ask, "a list", context=[1]) == "invalid_message"
    assert refusal(chat.ask, "deep", context=reduce(lambda inner, _: {"a": inner}, range(900), {})) == "invalid_message"
    chat.ask("odd", context={"\0": ["\ud800", float("nan")]})
    assert parrot.contexts[-1].page == {"\ufffd": ["\ufffd", None]} and len(chat.messages) == 4


def test_an_llm_kind_gives_the_context_to_the_model_as_the_users_data(user, project, configure):
    configure(agent=None, llm="test", fields=["name"])
    model = ScriptedModel("One.", "Two.")
    chat = ChatClient(user, project, model=model)
    chat.ask("explain this", context={"clause": "Größe"})
    chat.ask("shorter")
    first, _, second = model.requests[-1]
    assert first.parts[-1].content.startswith("explain this") and '{"clause": "Größe"}' in first.parts[-1].content
    assert second.parts[-1].content == "shorter" and "Größe" not in model.requests[0][0].instructions
    assert chat.messages[0].text == "explain this"


def test_a_chat_about_no_object_is_listed_exported_and_scheduled(general, user, parrot, client, admin_client):
    assert check_settings() == []
    chat = ChatClient(user)
    chat.ask("hello")
    assert parrot.contexts[0].scope is service.check_access(parrot.contexts[0]) is None

    (entry,) = inbox.entries(user).results
    assert (entry.scope_id, entry.scope_title) == ("-", "Assistant")
    assert service.describe(user, chat.conversation_id).scope_id == "-"
    exported = json.loads("".join(export.export(user, chat.conversation_id, "json").pieces))
    assert exported["scope"] == {"kind": "project", "id": "-", "title": "Assistant"}
    task = schedules.create_task(user, chat.conversation_id, "check", cron="0 9 * * *")
    assert chat._answer(lambda: schedules.run_task(user, task.id)).text == "check #2"
    assert [own.scope_title for own in schedules.list_own_tasks(user).results] == ["Assistant"]

    client.force_login(user)
    assert [scope["id"] for scope in client.get("/chat/api/project/scopes/").json()["results"]] == ["-"]
    assert len(client.get("/chat/api/project/scopes/-/conversations/").json()["results"]) == 1
    assert client.get("/chat/api/project/scopes/1/").status_code == 404
    assert 'kind_label">Assistant<' in admin_client.get("/admin/chat_scopes/conversation/").text


@pytest.mark.parametrize("protocol", ["ai-sdk", "ag-ui"])
def test_a_chat_about_no_object_takes_files_and_other_frontends(
    threads, general, configure, user, client, async_client, settings, tmp_path, protocol
):
    async def stream():
        response = await async_client.post(f"{route}{protocol}/", body(protocol, "Hi"), "application/json")
        return b"".join([piece async for piece in response])

    configure(attachments=True)
    settings.MEDIA_ROOT, route = tmp_path, "/chat/api/project/scopes/-/"
    client.force_login(user)
    async_client.force_login(user)
    file = client.post(f"{route}files/", {"file": ContentFile(b"Notes", "notes.txt")}).json()
    sent = client.post(f"{route}messages/", {"content": "Read", "files": [file["id"]]}, "application/json").json()
    assert service.wait(user, sent["conversationId"], timeout=30).text == "Read #1"
    assert b"".join(client.get(file["url"])) == b"Notes"
    assert b"Hi #2" in async_to_sync(stream)()


def test_access_decides_a_chat_about_no_object(general, user, stranger):
    chat = ChatClient(user)
    chat.ask("hello")
    assert refusal(ChatClient(stranger).ask, "hello") == "access_denied"
    viewers = [Viewer(person.pk, "project", "-") for person in (user, stranger)]
    assert check(viewers).lost == {viewers[1]}
    general.clear()
    assert refusal(service.replay, user, chat.conversation_id) == "access_denied"
    assert inbox.entries(user).results == picker.scopes(user, "project").results == []


def test_a_forgotten_model_opens_nothing(chat, parrot, configure):
    chat.ask("about the project")
    configure(model=None, access=lambda user: Project.objects.all())
    assert refusal(service.replay, chat.user, chat.conversation_id) == "access_denied"
    with pytest.raises(TypeError, match="has no MODEL"):
        ChatClient(chat.user).ask("hello")
    assert Conversation.objects.count() == 1


def test_an_llm_needs_no_fields_without_a_model(general, user, configure):
    configure(agent=None, llm="test", instructions="Be brief.")
    model = ScriptedModel("Hello.")
    assert check_settings() == [] and ChatClient(user, model=model).ask("hi").text == "Hello."
    assert model.requests[0][0].instructions.startswith("Be brief.\n\nToday is ")


def test_labels_and_starters_follow_the_language(general, user, configure):
    configure(label=gettext_lazy("Conversations"), starters=[gettext_lazy("New chat"), "<b>As typed</b>"])
    with translation.override("de"):
        scope = picker.scope(user, "project", "-")
    assert (scope.title, scope.starters) == ("Unterhaltungen", ["Neuer Chat", "<b>As typed</b>"])


def test_starters_may_depend_on_the_object_and_the_user(user, project, configure):
    configure(starters=lambda scope, user: [f"Sum up {scope.name} for {user.username}"])
    assert picker.scope(user, "project", project.pk).starters == ["Sum up Lighthouse for alice"]


@pytest.mark.parametrize("starters", [lambda *_: 1 / 0, lambda *_: "Hello", lambda *_: [{"title": "Hello"}]])
def test_a_chat_opens_without_starters_that_fail(user, project, configure, starters, caplog):
    configure(starters=starters)
    assert picker.scope(user, "project", project.pk).starters == [] and "STARTERS failed" in caplog.text
