"""Conversations go with their object and their owner, in batches."""

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.db import connection, transaction
from django.db.migrations.loader import MigrationLoader
from django.db.models.deletion import Collector
from django.db.models.signals import post_init, pre_delete
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from chat_scopes.models import Conversation, Job, Message, Turn, Usage
from chat_scopes.store import sign_outs
from chat_scopes.store.database import BATCH
from chat_scopes.testing import ScriptedModel
from tests.site.workshop.models import Project


def fill(user, projects, messages=2):
    """A conversation about each of that many new projects."""
    made = Project.objects.bulk_create(Project(name="bulk") for _ in range(projects))
    conversations = Conversation.objects.bulk_create(
        Conversation(owner=user, kind="project", scope_key=project.pk) for project in made
    )
    turns = Turn.objects.bulk_create(
        Turn(conversation=conversation, actor=user, opened_version=1, lease_until=timezone.now())
        for conversation in conversations
        for _ in range(messages // 2)
    )
    Job.objects.bulk_create(Job(conversation=turn.conversation, turn=turn) for turn in turns)
    Message.objects.bulk_create(Message(conversation=turn.conversation, turn=turn, version=1) for turn in turns * 2)
    return made


def left():
    return [table.objects.count() for table in (Conversation, Turn, Job, Message)]


@pytest.fixture
def receive():
    connected = []

    def receive(signal, receiver, sender):
        signal.connect(receiver, sender, weak=False)
        connected.append((signal, receiver, sender))

    yield receive
    for signal, receiver, sender in connected:
        signal.disconnect(receiver, sender)


def test_deleting_many_objects_takes_queries_by_the_batch(user):
    kept, *_others = fill(user, 2001)
    with CaptureQueriesContext(connection) as queries:
        Project.objects.exclude(pk=kept.pk).delete()
    assert len(queries) < 300
    assert left() == [1, 1, 1, 2]


def test_a_deletion_that_failed_costs_no_conversation_later(user, receive):
    *spared, last, other = fill(user, 4)

    def refuse(instance, **kwargs):
        if instance == last:
            raise PermissionError

    receive(pre_delete, refuse, Project)
    with pytest.raises(PermissionError), transaction.atomic():
        Project.objects.exclude(pk=other.pk).delete()
    other.delete()
    assert left()[0] == 3
    with transaction.atomic():
        Project.objects.exclude(pk=last.pk).delete()
        transaction.set_rollback(True)
    spared[0].delete()
    assert left()[0] == 2


def test_a_deletion_inside_another_leaves_none_behind(user, receive):
    first, second, inner = fill(user, 3)
    receive(pre_delete, lambda instance, **kwargs: instance == second and inner.delete(), Project)
    Project.objects.filter(pk__in=[first.pk, second.pk]).delete()
    assert left() == [0] * 4


def test_the_admin_deletes_a_users_rows_a_batch_at_a_time(user, stranger, admin_client, receive):
    fill(user, 2, messages=2000)
    fill(stranger, 1)
    loaded, most = [], []
    for table in (Conversation, Turn, Message):
        receive(post_init, lambda **kwargs: loaded.append(1), table)
    url = f"/admin/auth/user/{user.pk}/delete/"
    assert admin_client.get(url).status_code == 200 and not loaded

    def between_statements(execute, *arguments):
        most.append(len(loaded))
        loaded.clear()
        return execute(*arguments)

    with connection.execute_wrapper(between_statements):
        assert admin_client.post(url, {"post": "yes"}).status_code == 302
    assert max(most) <= BATCH and left() == [1, 1, 1, 2]


def test_a_delete_page_counts_a_users_conversations_and_shows_no_internals(chat, parrot, user, admin_client, receive):
    chat.ask("hi")
    sign_outs.note(user.pk)
    fill(user, 27)
    receive(pre_delete, lambda **kwargs: None, None)  # As a host's change log does. Django then collects every row.
    collector = Collector("default")
    collector.collect([user])
    ours = [(model, row) for model, row in collector.instances_with_model() if model._meta.app_label == "chat_scopes"]
    assert [(model._meta.verbose_name, str(row)) for model, row in ours] == [("chat history", "28 conversations")]
    assert "Chat history: 28 conversations" in admin_client.get(f"/admin/auth/user/{user.pk}/delete/").text

    collector.delete()
    connection.check_constraints()
    assert left() == [0] * 4


def test_a_data_migration_can_still_delete_a_user(user):
    fill(user, 1)
    MigrationLoader(connection).project_state().apps.get_model("auth", "User").objects.all().delete()
    assert left() == [0] * 4 and not User.objects.exists()


def test_a_user_is_deleted_through_a_proxy_that_is_defined_late(chat, parrot):
    chat.ask("hi")
    meta = type("Meta", (), {"proxy": True, "app_label": "auth"})
    try:
        customer = type("Customer", (type(chat.user),), {"Meta": meta, "__module__": __name__})
        customer.objects.get(pk=chat.user.pk).delete()
    finally:
        del apps.all_models["auth"]["customer"]
        apps.clear_cache()
    assert not Conversation.objects.exists()


def test_a_deleted_users_usage_does_not_name_their_object(chat):
    chat.model = ScriptedModel("Hello.")
    chat.ask("hi")
    chat.user.delete()
    assert set(Usage.objects.values_list("user", "scope_key")) == {(None, "")}
