"""Listing, exporting, erasing and ageing out. `tests/live/test_erasure.py` scans each database afterwards."""

import asyncio
import json
import threading
from datetime import timedelta
from io import BytesIO, StringIO
from zipfile import ZipFile

import pytest
from django.apps import apps
from django.contrib.auth.models import AnonymousUser
from django.core.files.storage import FileSystemStorage
from django.core.management import CommandError, call_command
from django.utils import timezone
from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel

from chat_scopes import File, TokenUsage, service
from chat_scopes.models import Conversation, HandOver, StoredFile, Task, Turn, Usage
from chat_scopes.service import schedules
from chat_scopes.store import database, sign_outs, user_rows
from chat_scopes.testing import ChatClient
from chat_scopes.upkeep import rounds
from tests.site.workshop.models import Project
from tests.support.waiting import eventually
from tests.unit.conftest import ask, refusal

NOTHING_PERSONAL = {
    "DayTotal": "sums for each account and model, with no user",
    "Discard": "random names in the file storage, with their owner's key until they are deleted",
    "FileFolder": "paths on the server",
    "Probe": "which process the smoke test waits for",
}


@pytest.fixture
def media(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "media"
    return lambda: [path for path in settings.MEDIA_ROOT.rglob("*") if path.is_file()]


@pytest.fixture
def history(threads, user, stranger, project, configure, media):
    """Alice has a row in every table that holds personal data, and Bruno has a chat about the same object."""

    async def agent(context):
        yield f"Re: {context.prompt}"
        yield File(name="reply.txt", data=f"For {context.user}".encode())
        yield TokenUsage(model="scripted", input_tokens=10, output_tokens=5)

    configure(
        agent=agent, attachments=True, ACCOUNT=lambda user, scope: "acme", share_with=lambda scope, user: scope.members
    )
    project.members.add(stranger)
    ask(stranger, project, "BRUNO")
    service.share(stranger, Conversation.objects.get().uuid, user, "reader")
    sent = service.upload(user, "Übersicht.txt", b"sent bytes", scope=project)
    service.upload(user, "unsent.txt", b"unsent bytes", scope=project)
    answer = ask(user, project, "first wording", files=[sent.id], context={"tab": "billing"})
    conversation = Conversation.objects.get(owner=user)
    service.rate(user, conversation.uuid, answer.id, "down", comment="too curt")
    service.edit(user, conversation.uuid, service.replay(user, conversation.uuid).results[0].id, "second wording")
    last = service.wait(user, conversation.uuid)
    schedules.create_task(user, conversation.uuid, "yearly check", cron="0 9 1 1 *")
    conversation.summaries.create(message_id=last.id, actor=user, text="PRIVATE summary")
    conversation.turns.update(history="PRIVATE history", error_cause="PRIVATE traceback")
    sign_outs.note(user.pk)
    HandOver.objects.create(conversation=conversation, requested_by=user)
    return conversation


def unpacked(source):
    with ZipFile(source) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_every_table_is_exported_or_named_as_holding_nothing_personal():
    tables = {model.__name__ for model in apps.get_app_config("chat_scopes").get_models() if not model._meta.proxy}
    assert tables - NOTHING_PERSONAL.keys() == {table.__name__ for table in user_rows.OWNER_OF}


def test_the_export_has_every_row_of_every_such_table_and_erasure_leaves_none(history, user):
    def rows(table):
        return user_rows.held(table, user)

    service.export_user(user, target := BytesIO(), internal=True)
    exported = []
    for name, content in unpacked(target).items():
        for document in {"json": [content], "jsonl": content.splitlines()}.get(name.rpartition(".")[2], []):
            json.loads(document, object_hook=lambda row: exported.append(row))
    for table in user_rows.OWNER_OF:
        columns = {field.attname for field in table._meta.concrete_fields}
        columns -= {"folded_text", "folded_lookups", "cards_edition", "forms"}
        assert sum(columns <= row.keys() for row in exported) == rows(table).count() > 0, table
    service.erase_user(user)
    assert not [table for table in user_rows.OWNER_OF if rows(table).exists()]


def test_an_inactive_user_without_access_gets_every_branch_and_nothing_private(history, user, project, tmp_path):
    project.members.remove(user)
    user.is_active = False
    user.save()
    call_command("chat_scopes_export_user", "alice", archive := tmp_path / "alice.zip", stdout=StringIO())
    contents = unpacked(archive)
    conversation = json.loads(contents[f"conversations/{history.uuid}.json"])
    first, rated, second, _ = conversation["messages"]
    assert (first["text"], first["position"], first["page"]) == ("first wording", None, {"tab": "billing"})
    (given,) = conversation["ratings"]
    assert rated["parent_id"] == first["id"]
    assert (given["message_id"], given["rating"], given["comment"]) == (rated["id"], "down", "too curt")
    assert (second["text"], second["position"]) == ("second wording", 0)
    assert [task["prompt"] for task in conversation["tasks"]] == ["yearly check"]
    files = {file["name"]: contents[file["path"]] for file in json.loads(contents["files.json"])}
    assert files == {"Übersicht.txt": b"sent bytes", "unsent.txt": b"unsent bytes", "reply.txt": b"For alice"}
    assert [json.loads(line)["input_tokens"] for line in contents["usage.jsonl"].splitlines()] == [10, 10]
    assert not any(word in content for content in contents.values() for word in (b"PRIVATE", b"BRUNO", b"bruno"))
    assert archive.stat().st_mode & 0o077 == 0
    with pytest.raises(CommandError, match="File exists"):
        call_command("chat_scopes_export_user", "alice", archive)


def test_a_storage_that_fails_is_never_taken_for_success(history, user, settings, media, tmp_path, monkeypatch):
    def fail(*args):
        raise OSError("The storage is down.")

    (settings.MEDIA_ROOT / StoredFile.objects.get(name="unsent.txt").forms["original"]["name"]).unlink()
    call_command("chat_scopes_export_user", "alice", tmp_path / "a.zip", verbosity=0, stderr=(warning := StringIO()))
    assert "has lost: 1" in warning.getvalue()
    with monkeypatch.context() as outage:
        outage.setattr(FileSystemStorage, "open", fail)
        outage.setattr(FileSystemStorage, "delete", fail)
        with pytest.raises(OSError, match="down"):
            call_command("chat_scopes_export_user", "alice", tmp_path / "b.zip")
        assert not (tmp_path / "b.zip").exists()
        with pytest.raises(CommandError, match="yet to delete: 4"):
            call_command("chat_scopes_erase_user", "--pk", str(user.pk), "--noinput", verbosity=0)
    rounds.clean_up()
    assert {path.read_bytes() for path in media()} == {b"For bruno"}


def test_nothing_is_erased_without_a_yes_or_a_saved_user(chat, parrot, monkeypatch):
    chat.ask("hi")
    monkeypatch.setattr("sys.stdin", StringIO("no\n"))
    for _answer in ("no", "end of input"):
        with pytest.raises(CommandError, match="Nothing was erased"):
            call_command("chat_scopes_erase_user", "alice")
    with pytest.raises(CommandError, match="No user has the pk 'alice'"):
        call_command("chat_scopes_erase_user", "--pk", "alice")
    with pytest.raises(ValueError, match="no primary key"):
        service.erase_user(AnonymousUser())
    assert Conversation.objects.exists()
    monkeypatch.setattr("sys.stdin", StringIO("Yes\n"))
    call_command("chat_scopes_erase_user", "alice", verbosity=0)
    assert not Conversation.objects.exists()


def test_a_request_that_ends_after_the_erasure_is_charged_to_the_account_alone(threads, user, project, configure):
    erased = threading.Event()

    async def title(messages, info):
        await asyncio.to_thread(erased.wait, 60)
        return ModelResponse([TextPart("A late title")])

    async def answer(messages, info):
        yield "Done."

    configure(agent=Agent(FunctionModel(title, stream_function=answer)), ACCOUNT=lambda user, scope: "acme")
    ask(user, project)
    service.erase_user(user)
    erased.set()
    eventually(lambda: Usage.objects.count() == 2)
    assert set(Usage.objects.values_list("user", "account", "scope_key")) == {(None, "acme", "")}


def test_a_users_conversations_are_listed_for_one_object_or_for_all(user, stranger, project, parrot):
    other = Project.objects.create(name="Harbour")
    other.members.add(user, stranger)
    chats = [ChatClient(*pair) for pair in ((user, project), (user, other), (stranger, other))]
    for chat, prompt in zip(chats, ("lamp", "quay", "quay"), strict=True):
        chat.ask(prompt)

    def listed(**options):
        return [entry.conversation_id for entry in service.list_conversations(user, **options).results]

    assert listed() == listed(kind="project") == [chats[1].conversation_id, chats[0].conversation_id]
    assert listed(scope=other) == listed(query="quay") == [chats[1].conversation_id]
    assert refusal(service.list_conversations, stranger, scope=project) == "access_denied"


def test_retention_deletes_idle_conversations_a_bounded_number_at_a_time(user, project, configure, monkeypatch):
    def idle(days):
        when = timezone.now() - timedelta(days=days)
        return Conversation.objects.create(owner=user, kind="project", scope_key=project.pk, updated_at=when)

    recent, scheduled, running, *old = (idle(days) for days in (29, 99, 98, 31, 32, 33, 34, 35))
    Task.objects.create(conversation=scheduled, owner=user, prompt="x", time_zone="UTC", due_at=2**50)
    lease = timezone.now() + timedelta(hours=1)
    Turn.objects.create(conversation=running, actor=user, live_for=running, opened_version=1, lease_until=lease)
    monkeypatch.setattr(database, "BATCH", 2)
    monkeypatch.setattr(rounds, "RETENTION_PER_ROUND", 3)
    rounds.clean_up()
    assert Conversation.objects.count() == 8

    configure(RETENTION_DAYS=30)
    rounds.clean_up()
    assert set(Conversation.objects.all()) == {recent, scheduled, running, *old[3:]}
    call_command("chat_scopes_upkeep", stdout=(output := StringIO()))
    assert set(Conversation.objects.all()) == {recent, scheduled, running} and "pruned: 2" in output.getvalue()
