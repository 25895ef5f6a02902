from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.contrib.auth.models import AnonymousUser
from django.db import connection
from django.template import RequestContext, Template
from django.utils import timezone

from chat_scopes import service
from chat_scopes.models import Conversation, Message
from chat_scopes.service import inbox, picker
from chat_scopes.testing import ChatClient, ScriptedModel, call
from tests.site.workshop.models import Project, Topic
from tests.unit.conftest import refusal


@pytest.fixture
def talk(user, project):
    def talk(prompt, answer="ok"):
        chat = ChatClient(user, project, model=ScriptedModel(answer, "Later."))
        chat.ask(prompt)
        return chat

    return talk


def found(user, query="", **options):
    return [entry.conversation_id for entry in inbox.entries(user, query=query, **options).results]


def marks(user):
    return [(entry.unread, entry.waiting) for entry in inbox.entries(user).results]


def test_all_kinds_are_listed_but_no_lost_scope(user, stranger, project, talk):
    topic = Topic.objects.create(slug="tides")
    topic.members.add(user)
    first = talk("lamp").conversation_id
    second = Conversation.objects.create(owner=user, kind="topic", scope_key="tides", title="Lamp").uuid
    Conversation.objects.create(owner=user, kind="unwired", scope_key="1")
    Conversation.objects.create(owner=user, kind="project", scope_key="of-another-model")
    shown = [(entry.kind, entry.scope_id, entry.scope_title) for entry in inbox.entries(user).results]
    assert shown == [("topic", "tides", "tides"), ("project", project.pk, "Lighthouse")]
    assert found(user, kind="topic") == [second] and found(user, kind="project", scope_id=project.pk) == [first]
    assert refusal(inbox.entries, user, scope_id=project.pk) == "invalid_message"

    project.members.set([stranger])
    assert found(user) == found(user, "lamp") == [second] and found(stranger) == []
    assert refusal(inbox.entries, user, kind="project", scope_id=project.pk) == "access_denied"


def test_pages_are_full_however_many_conversations_are_passed_over(user, project, monkeypatch):
    monkeypatch.setattr("chat_scopes.store.listing.BATCH", 40)
    lost, now = Project.objects.create(name="Lost"), timezone.now()
    rows = Conversation.objects.bulk_create(
        Conversation(owner=user, kind="project", scope_key=scope.pk, title=title, updated_at=now)
        for _ in range(60)
        for scope, title in [(project, "Wanted"), (project, "Other"), (lost, "Wanted")]
    )
    first = inbox.entries(user, query="wanted")
    second = inbox.entries(user, query="wanted", before=first.next)
    assert (len(first.results), second.next) == (50, None)
    assert [entry.conversation_id for entry in first.results + second.results] == [row.uuid for row in rows[-3::-3]]


def test_an_answer_is_unread_until_it_is_marked_or_cleared(user, stranger, talk):
    chat = talk("hi")
    assert marks(user) == [(True, False)] and found(user, marked=True) == [chat.conversation_id]
    assert refusal(inbox.mark_read, stranger, chat.conversation_id) == "access_denied"
    inbox.mark_read(user, chat.conversation_id)
    service.rename(user, chat.conversation_id, "Lamp")
    assert marks(user) == [(False, False)] and found(user, marked=True) == []
    chat.ask("again")
    assert marks(user) == [(True, False)]
    service.clear(user, chat.conversation_id)
    assert marks(user) == [(False, False)]


def test_an_approval_waits_until_it_is_decided(user, talk):
    chat = talk("hi", call("publish", text="a"))
    inbox.mark_read(user, chat.conversation_id)
    assert marks(user) == [(False, True)] and found(user, marked=True) == [chat.conversation_id]
    chat.decide(False)
    assert marks(user) == [(True, False)]


def test_a_hit_is_the_message_with_most_words_on_the_current_branch(user, talk):
    chat = talk("Trip\nabout the lamp", "The lamp needs oil.")
    service.rename(user, chat.conversation_id, "Größe")
    prompt, answer = chat.messages

    def hits(query):
        return [(entry.message_id, entry.snippet) for entry in inbox.entries(user, query=query).results]

    assert hits("LAMP") == hits("grösse trip") == [(prompt.id, "Trip about the lamp")]
    assert hits("lamp oil") == [(answer.id, "The lamp needs oil.")]
    assert hits("GRÖSSE") == hits("") == [(None, None)]
    assert hits("lamp wick") == []
    Message.objects.filter(pk=answer.id).update(position=None)
    assert hits("oil") == []


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("## Fix\n\n- **Straße** & `<b>`\n- [more](https://example.com)", "Fix Straße & <b> more"),
        ("[map](https://a.test/strasse)", "map (https://a.test/strasse)"),
        ("**Code**\n```strasse\nx\n```", "Code x"),
        ("| a | b |\n|--|--|\n" + "| x | y |\n" * 500 + "| **Straße** | `z` |", "a b Straße z"),
        ("filler\n\n" * 1000 + "**The\nStraße** [map][1]\n\n[1]: https://a.test", "The Straße map"),
        ("word " * 1000 + "**Straße**", "…word word word word Straße"),
        ("groß " * 100 + "Straße", "…groß groß groß groß Straße"),
        ("漢" * 100 + "Straße" + "字" * 500, "…" + "漢" * 24 + "Straße" + "字" * 135 + "…"),
        ("filler\n\n" * 1000 + "The *Straße* is shut.\n\nEnd.", "The Straße is shut."),
    ],
    ids=[
        "markdown",
        "address",
        "not shown",
        "long table",
        "long, with marks apart",
        "long line",
        "late",
        "no spaces",
        "long",
    ],
)
def test_a_snippet_is_plain_text_that_shows_the_word(user, talk, answer, expected):
    talk("hi", answer)
    assert [entry.snippet for entry in inbox.entries(user, query="STRASSE").results] == [expected]


def test_an_objects_title_is_searched_while_the_user_has_the_object(user, project, talk):
    chat = talk("hi", "Oil.")
    assert found(user, '"lighthouse"') == found(user, "lighthouse oil.") == [chat.conversation_id]
    assert found(user, "lighthouse", kind="project", scope_id=project.pk) == []
    project.members.clear()
    assert found(user, "lighthouse") == []


def test_a_call_is_found_by_its_values_and_not_by_their_names(user, talk):
    chat = talk("hi", call("publish", text="**ORD\u20117**"))
    assert [entry.snippet for entry in inbox.entries(user, query="ord-7").results] == ["**ORD\u20117**"]
    assert found(user, "published") == found(user, "text") == []
    chat.decide(True)
    assert found(user, "published") == [chat.conversation_id]


def test_the_migration_makes_stored_messages_findable(user, talk, monkeypatch):
    migration = import_module("chat_scopes.migrations.0031_fold_messages_again")
    monkeypatch.setattr(migration, "BATCH", 1)
    chat = talk("ERR\u20111", call("echo", value="ORD-7"))
    Message.objects.update(folded_text="err\u20101", folded_lookups="")
    assert found(user, "err-1") == found(user, "ord-7") == []
    migration.fold_again(apps, SimpleNamespace(connection=connection))
    assert found(user, "err-1") == found(user, "ord-7") == [chat.conversation_id]


def test_a_host_page_counts_what_is_unread_or_waiting(user, stranger, project, talk, rf, monkeypatch):
    monkeypatch.setattr(inbox, "PAGE", 1)

    def shown(visitor, arguments=""):
        request = rf.get("/")
        request.user = visitor
        page = Template(f"{{% load chat_scopes %}}{{% scoped_chat_unread {arguments} as count %}}{{{{ count }}}}")
        return page.render(RequestContext(request, {"project": project, "other": other}))

    other = Project.objects.create(name="Pier")
    other.members.add(user)
    Conversation.objects.create(owner=user, kind="project", scope_key=other.pk, unread=True)
    chats = [talk("read"), talk("waits", call("publish", text="a")), talk("unread")]
    for chat in chats[:2]:
        inbox.mark_read(user, chat.conversation_id)
    assert [shown(user, each) for each in ("", "project", "other", 'kind="topic"')] == ["3", "2", "1", "0"]
    assert shown(stranger) == shown(stranger, "project") == shown(AnonymousUser()) == "0"
    project.members.clear()
    assert shown(user) == "1"
    with pytest.raises(LookupError, match="no kind called 'tpoic'"):
        shown(user, 'kind="tpoic"')


@pytest.mark.parametrize("fields", [["name"], []])
def test_the_picker_finds_an_object_by_its_key(user, configure, fields):
    configure(search=fields, info=None)
    for key, name in [(11, "Pier"), (111, "Buoy")]:
        Project.objects.create(pk=key, name=name).members.add(user)
    Project.objects.create(pk=12, name="Shut")

    def titles(query):
        return [scope.title for scope in picker.scopes(user, "project", query=query).results]

    assert titles("#11") == titles("11") == titles("pier #11") == ["Pier"]
    assert titles("#12") == titles("buoy #11") == titles("#") == titles("#" + "9" * 30) == []


def test_an_object_has_the_address_of_its_page_if_the_host_gives_one(user, project, monkeypatch, caplog):
    def url():
        return picker.scope(user, "project", project.pk).url

    assert url() is None
    monkeypatch.setattr(Project, "get_absolute_url", lambda self: f"/projects/{self.pk}/", raising=False)
    assert url() == f"/projects/{project.pk}/"
    monkeypatch.setattr(Project, "get_absolute_url", lambda self: self.missing)
    assert url() is None and "get_absolute_url failed" in caplog.text
