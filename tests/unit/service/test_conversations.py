import asyncio
import json
import threading
from uuid import uuid4

import pytest
from asgiref.sync import async_to_sync
from django.contrib.auth.models import AnonymousUser, Permission
from django.core import serializers
from django.db import connection, transaction
from django.db.models.signals import post_save

from chat_scopes import service, signals
from chat_scopes.models import Conversation, Message, Turn
from chat_scopes.service import export, inbox, picker
from chat_scopes.store import turns
from chat_scopes.testing import ChatClient
from tests.site.workshop.models import Project, Topic
from tests.support.waiting import eventually
from tests.unit.conftest import ask, refusal, texts

CALLS = {
    "send": lambda user, cid: service.send(user, "hi", conversation_id=cid),
    "edit": lambda user, cid: service.edit(user, cid, 1, "hi"),
    "select": lambda user, cid: service.select(user, cid, 1),
    "decide": lambda user, cid: service.decide(user, cid, uuid4(), True),
    "rename": lambda user, cid: service.rename(user, cid, "Mine"),
    **{name: getattr(service, name) for name in ("retry", "replay", "describe", "clear", "wait")},
}
OWNERSHIP_ONLY = {name: getattr(service, name) for name in ("owning_turn", "force_unlock", "delete")}


@pytest.fixture
def held(configure):
    """An agent that writes, then waits until the test lets it go."""
    release = threading.Event()

    async def agent(context):
        yield "so far"
        while not release.is_set():  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        yield f", then {context.prompt}"

    configure(agent=agent)
    return release


@pytest.mark.parametrize("name", CALLS | OWNERSHIP_ONLY)
def test_only_the_owner_reaches_a_conversation(name, chat, parrot, project, stranger):
    chat.ask("mine")
    project.members.add(stranger)
    call = (CALLS | OWNERSHIP_ONLY)[name]
    for who, conversation in [
        (stranger, chat.conversation_id),
        (AnonymousUser(), chat.conversation_id),
        (chat.user, "x"),
    ]:
        assert refusal(call, who, conversation) == "access_denied"
    assert texts(chat) == ["mine", "mine #1"]


@pytest.mark.parametrize("name", CALLS)
def test_lost_access_shuts_all_but_stopping_and_deleting(name, chat, parrot, project):
    chat.ask("mine")
    project.members.clear()
    assert refusal(CALLS[name], chat.user, chat.conversation_id) == "access_denied"
    assert [call(chat.user, chat.conversation_id) for call in OWNERSHIP_ONLY.values()] == [None, False, None]
    assert not Conversation.objects.exists()


def test_a_revoked_permission_holds_for_a_user_object_that_cached_it(user):
    topic = Topic.objects.create(slug="lamps")
    user.user_permissions.add(Permission.objects.get(codename="view_topic"))
    assert user.has_perm("workshop.view_topic") and picker.scope(user, "topic", "lamps").id == "lamps"
    user.user_permissions.clear()
    assert refusal(service.send, user, "hi", scope=topic) == "access_denied"


def test_a_turn_starts_at_commit_and_never_after_a_rollback(threads, user, project, parrot):
    with transaction.atomic():
        service.send(user, "undone", scope=project)
        transaction.set_rollback(True)
    with transaction.atomic():
        receipt = service.send(user, "kept", scope=project)
        assert Turn.objects.get().status == "pending"
    assert service.wait(user, receipt.conversation_id).text == "kept #1"


def test_a_signal_handler_starts_a_turn(threads, user, project, parrot):
    receipts = []

    def saved(instance, **kwargs):
        receipts.append(service.send(user, f"Review {instance}", scope=instance))

    post_save.connect(saved, sender=Project)
    project.save()
    post_save.disconnect(saved, sender=Project)
    assert service.wait(user, receipts[0].conversation_id).text == "Review Lighthouse #1"


def test_async_code_queues_stops_and_retries(threads, user, project, held):
    async def story():
        first = await service.asend(user, "one", scope=project)
        conversation = first.conversation_id
        second = await service.asend(user, "two", conversation_id=conversation)
        assert second.message.status == "queued"
        assert second.workflow_id == first.workflow_id == await service.aowning_turn(user, conversation)
        assert await service.aforce_unlock(user, conversation, reason="enough")
        assert await service.aowning_turn(user, conversation) is None
        await service.asend(user, "three", conversation_id=conversation)
        held.set()
        return await service.await_turn(user, conversation)

    assert async_to_sync(story)().text == "so far, then two\n\nthree"
    assert Turn.objects.first().stop_reason == "enough"


@pytest.mark.usefixtures("patient_stops")
def test_a_stop_inside_a_transaction_keeps_the_text_and_a_later_send_is_answered(threads, user, project, held):
    conversation = service.send(user, "one", scope=project).conversation_id
    eventually(lambda: service.replay(user, conversation).results[-1].text)
    with transaction.atomic():
        assert service.force_unlock(user, conversation)
        service.send(user, "two", conversation_id=conversation)
    held.set()
    service.wait(user, conversation)
    stored = [(message.status, message.text) for message in service.replay(user, conversation).results]
    assert stored[1::2] == [("stopped", "so far"), ("complete", "so far, then two")]


def test_waiting_has_an_end(threads, user, project, held):
    with pytest.raises(TimeoutError):
        service.wait(user, service.send(user, "one", scope=project).conversation_id, timeout=0.05)


def test_waiting_never_returns_an_answer_that_has_only_begun(chat, parrot):
    chat.ask("first")
    late = ["second"]

    def send_meanwhile(execute, sql, *rest):
        if "chat_scopes_message" in sql and late:
            service.send(chat.user, late.pop(), conversation_id=chat.conversation_id)
        return execute(sql, *rest)

    with connection.execute_wrapper(send_meanwhile), pytest.raises(TimeoutError):
        service.wait(chat.user, chat.conversation_id, timeout=0)


def test_no_runner_takes_a_turn_that_is_being_stopped_before_its_start(user, project, configure):
    conversation_id, claims = service.send(user, "hi", scope=project).conversation_id, []

    def access(user):  # It is asked after the stop is flagged, and before the turn is ended.
        claims.append(turns.claim_pending(Turn.objects.get().pk))
        return Project.objects.all()

    configure(access=access)
    assert service.force_unlock(user, conversation_id)
    assert (claims, Turn.objects.get().status) == ([None], "stopped")


def test_waiting_inside_a_transaction_is_an_error_not_a_hang(user, project):
    with pytest.raises(transaction.TransactionManagementError, match="starts at commit"):
        service.wait(user, service.send(user, "one", scope=project).conversation_id)


def test_signals_tell_of_a_turn_and_a_failing_receiver_does_no_harm(threads, user, project, parrot):
    heard = []

    def receiver(signal, sender, **fields):
        heard.append(fields)
        raise RuntimeError

    signals.turn_started.connect(receiver)
    signals.turn_ended.connect(receiver)
    answer = ask(user, project)
    eventually(lambda: len(heard) == 2)
    signals.turn_started.disconnect(receiver)
    signals.turn_ended.disconnect(receiver)
    ids = {"conversation_id": Conversation.objects.get().uuid, "workflow_id": answer.workflow_id}
    assert heard == [ids, {**ids, "status": "completed", "error": None}]


@pytest.mark.parametrize("gone", ["project", "user"])
def test_conversations_go_with_their_scope_or_owner(gone, chat, parrot, request):
    chat.ask("hi")
    request.getfixturevalue(gone).delete()
    assert not (Conversation.objects.exists() or Message.objects.exists() or Turn.objects.exists())


def test_a_title_is_the_start_of_the_prompt_until_the_user_sets_one(chat, parrot):
    chat.ask("Why does the **lamp** flicker?\nIt is new.")
    assert service.describe(chat.user, chat.conversation_id).title == "Why does the lamp flicker?"
    service.clear(chat.user, chat.conversation_id)
    assert service.describe(chat.user, chat.conversation_id).title is None
    service.rename(chat.user, chat.conversation_id, " My\n lamp ")
    service.clear(chat.user, chat.conversation_id)
    chat.ask("again")
    assert service.describe(chat.user, chat.conversation_id).title == "My lamp"
    assert parrot.contexts[-1].history == ()


def test_search_reads_titles_and_current_text_in_any_script(user, project, parrot):
    for prompt in ("first\nПривет, 100% sure", "second\nsomething_else"):
        ChatClient(user, project).ask(prompt)

    def found(query):
        return [row.title for row in inbox.about(user, "project", project.pk, query=query).results]

    assert found("привет") == found("0%") == found("SURE first") == ["first"]
    assert (found("_"), found("%%"), found(" ")) == (["second"], [], ["second", "first"])


def test_scopes_are_searched_by_what_the_picker_shows(user, project, configure):
    configure(search=[])
    assert [scope.id for scope in picker.scopes(user, "project", query="lightH").results] == [project.pk]
    assert picker.scopes(user, "project", query=project.secret).results == []


def test_a_union_is_an_access_rule_too(user, project, configure):
    configure(access=lambda user: Project.objects.filter(members=user).union(Project.objects.filter(name="Open")))
    Project.objects.create(name="Shut")
    assert [scope.title for scope in picker.scopes(user, "project").results] == ["Lighthouse"]


def test_an_export_keeps_hostile_text_as_text(chat, configure):
    async def agent(context):
        yield "```python\nunclosed"

    configure(agent=agent)
    chat.ask("``` <b>")
    service.rename(chat.user, chat.conversation_id, '../"x"; <i>\\é')
    file = export.export(chat.user, chat.conversation_id, "markdown")
    assert file.filename == "x i é.md"
    assert "".join(file.pieces) == (
        '# ../"x"; \\<i\\>\\\\é\n\nAbout: Lighthouse\n\n'
        "## You\n\n````text\n``` <b>\n````\n\n## Assistant\n\n```python\nunclosed\n```\n"
    )
    data = json.loads("".join(export.export(chat.user, chat.conversation_id, "json").pieces))
    assert [message["parts"] for message in data["messages"]] == [[{"type": "text", "text": t}] for t in texts(chat)]


def test_rows_survive_a_dump_and_a_load(chat, parrot):
    chat.ask('"quoted"')
    before = chat.messages
    dump = serializers.serialize("json", [*Conversation.objects.all(), *Turn.objects.all(), *Message.objects.all()])
    Conversation.objects.all().delete()
    for row in serializers.deserialize("json", dump):
        row.save()
    assert chat.messages == before
