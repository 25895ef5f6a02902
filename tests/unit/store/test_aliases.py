"""A site with more than one database."""

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.db import connections, transaction
from django.test.utils import CaptureQueriesContext

from chat_scopes import service
from chat_scopes.checks import check_database
from chat_scopes.models import Conversation, Message, Turn
from chat_scopes.service import export, inbox, schedules
from chat_scopes.testing import ChatClient, ScriptedModel, call
from chat_scopes.upkeep import rounds
from tests.site.workshop.models import Entry, Topic
from tests.unit.conftest import ask, texts

pytestmark = pytest.mark.django_db(databases=["default", "other"], transaction=True)


class Router:
    """Sends the apps that it names to the database "other"."""

    def __init__(self, reads=(), writes=()):
        self.reads, self.writes = reads, writes

    def db_for_read(self, model, **hints):
        return "other" if model._meta.app_label in self.reads else "default"

    def db_for_write(self, model, **hints):
        return "other" if model._meta.app_label in self.writes else "default"

    def allow_relation(self, *objects, **hints):
        return True


@pytest.fixture
def topic_chat(settings, configure, parrot):
    def topic_chat(router):
        settings.DATABASE_ROUTERS = [router]
        configure(model="workshop.Topic", access=lambda user: Topic.objects.all(), info=None, search=[])
        return ChatClient(User.objects.create(username="alice"), Topic.objects.create(slug="lamps"), kind="project")

    return topic_chat


def test_deleting_a_copy_of_a_scope_or_a_user_deletes_no_conversation(chat, parrot, project, user):
    chat.ask("hi")
    for live in (project, user):
        copy = type(live).objects.get(pk=live.pk)
        copy.save(using="other")
        copy.delete()
    assert texts(chat) == ["hi", "hi #1"]
    project.delete()
    assert not Conversation.objects.exists()


def test_conversations_go_only_once_a_scope_in_another_database_is_really_gone(topic_chat):
    chat = topic_chat(Router(["workshop"], ["workshop"]))
    chat.ask("hi")
    with transaction.atomic(using="other"):
        Topic.objects.all().delete()
        transaction.set_rollback(True, using="other")
    assert texts(chat) == ["hi", "hi #1"]
    Topic.objects.all().delete()
    assert not Conversation.objects.exists()


def test_nothing_of_the_chat_is_read_from_a_replica(chat, settings):
    settings.DATABASE_ROUTERS = [Router(reads=["chat_scopes"])]
    chat.model = ScriptedModel(call("publish", text="a"), "Done.", "Again.", "Checked.")
    with CaptureQueriesContext(connections["other"]) as replica:
        chat.ask("hi")
        assert chat.decide(True).text == "Done." and chat.retry().text == "Again."
        task = schedules.create_task(chat.user, chat.conversation_id, "check", cron="0 9 * * *")
        assert chat._answer(lambda: schedules.run_task(chat.user, task.id)).text == "Checked."
        assert inbox.about(chat.user, "project", chat.scope.pk, query="again").results
        assert "Checked." in "".join(export.export(chat.user, chat.conversation_id, "json").pieces)
        assert rounds.run() == (0, 0)
        service.delete(chat.user, chat.conversation_id)
    assert (replica.captured_queries, Entry.objects.count(), check_database()) == ([], 1, [])


@pytest.mark.parametrize("model", list(apps.get_app_config("chat_scopes").get_models()))
def test_every_table_is_read_where_it_is_written(model, settings):
    settings.DATABASE_ROUTERS = [Router(reads=["chat_scopes"])]
    assert model.objects.all().db == model._base_manager.all().db == "default"


def test_the_tables_may_live_in_another_database(threads, topic_chat):
    labels = ["chat_scopes", "auth"]
    chat = topic_chat(Router(labels, labels))
    with transaction.atomic(using="other"):
        service.send(chat.user, "undone", scope=chat.scope, kind="project")
        assert Turn.objects.get().status == "pending"
        transaction.set_rollback(True, using="other")
    assert ask(chat.user, chat.scope, kind="project").text == "hi #1"
    assert (Message.objects.using("other").count(), Message.objects.using("default").count()) == (2, 0)


def test_a_router_that_parts_the_chat_from_its_users_is_an_error(settings):
    settings.DATABASE_ROUTERS = [Router(writes=["chat_scopes"])]
    assert [found.id for found in check_database()] == ["chat_scopes.E011"]
