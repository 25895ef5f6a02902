import re
import traceback
from uuid import UUID

import pytest
from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import Permission
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from django.utils.formats import localize

from chat_scopes import service
from chat_scopes.admin import ChatAdminMixin
from chat_scopes.models import AnswerRating, Conversation, Turn
from chat_scopes.service import schedules
from chat_scopes.testing import ChatClient, ScriptedModel, call
from chat_scopes.values.tracebacks import last_exception
from tests.site.workshop.models import Project

LIST = "/admin/chat_scopes/conversation/"
TURNS = "/admin/chat_scopes/turn/"
RATINGS = "/admin/chat_scopes/answerrating/"


@pytest.fixture
def staff(client, stranger):
    def sign_in(*codenames):
        stranger.is_staff = True
        stranger.save()
        stranger.user_permissions.set(Permission.objects.filter(codename__in=codenames))
        client.force_login(stranger)
        return client

    return sign_in


def test_the_transcript_is_rendered_with_jobs_usage_and_causes(chat, staff):
    chat.model = ScriptedModel(
        ["**bold** <script>a</script>", call("echo", value="<script>b")], ValueError("<script>c")
    )
    with pytest.raises(AssertionError):
        chat.ask("<script>d")
    page = f"{LIST}{Conversation.objects.get().pk}/change/"
    assert staff().get(page).status_code == staff("change_conversation").get(page).status_code == 403
    assert staff("change_conversation").get(LIST).status_code == 403
    html = staff("view_conversation").get(page).content.decode()
    assert "<strong>bold</strong>" in html and "<code>echo</code>: done" in html and "Tokens in all" in html
    assert all(f"&lt;script&gt;{letter}" in html and f"<script>{letter}" not in html for letter in "abcd")


def test_nothing_can_be_added_or_changed(chat, parrot, admin_client):
    chat.ask("hi")
    pk = Conversation.objects.get().pk
    for page in ("add/", f"{pk}/change/"):
        assert admin_client.post(LIST + page, {"post": "yes", "title": "x"}).status_code == 403


@pytest.mark.parametrize("in_bulk", [False, True])
def test_deleting_a_conversation_needs_the_permission(in_bulk, chat, parrot, staff):
    chat.ask("hi")
    schedules.create_task(chat.user, chat.conversation_id, "check", cron="0 9 * * *")
    service.send(chat.user, "still running", conversation_id=chat.conversation_id)
    pk = Conversation.objects.get().pk
    page, form = (
        (LIST, {"action": "delete_selected", "_selected_action": pk}) if in_bulk else (f"{LIST}{pk}/delete/", {})
    )
    for lacking in (["view_conversation", "change_conversation"], ["delete_conversation"]):
        staff(*lacking).post(page, {**form, "post": "yes"})
        assert Conversation.objects.exists()
    client = staff("view_conversation", "delete_conversation")
    assert "Scheduled tasks: 1" in (client.post(page, form) if in_bulk else client.get(page)).content.decode()
    assert client.post(page, {**form, "post": "yes"}).status_code == 302
    assert not Conversation.objects.exists() and not Turn.objects.exists()


def test_only_the_mixin_counts_the_conversations_that_go_with_an_object(chat, parrot, project, rf, admin_user):
    chat.ask("hi")
    service.send(chat.user, "another", scope=project)
    request = rf.get("/")
    request.user = admin_user
    assert "chat" not in str(admin.ModelAdmin(Project, admin.site).get_deleted_objects([project], request)[1])
    model_admin = type("Copilot", (ChatAdminMixin, admin.ModelAdmin), {})(Project, admin.site)
    counts = model_admin.get_deleted_objects([project], request)[1]
    assert counts["related chat conversations, with their scheduled tasks"] == 2
    assert list(model_admin.get_deleted_objects([Project.objects.create(name="New")], request)[1]) == ["projects"]


def test_titles_are_shown_only_to_staff_who_may_view_conversations(chat, parrot, staff):
    chat.ask("hi")
    service.rename(chat.user, chat.conversation_id, "SECRET")
    schedules.create_task(chat.user, chat.conversation_id, "check", cron="0 9 * * *")
    client = staff("delete_user", "view_task")
    deletion, tasks = f"/admin/auth/user/{chat.user.pk}/delete/", "/admin/chat_scopes/task/"
    for page, shown in ((deletion, "Are you sure"), (tasks, str(chat.conversation_id)), (tasks, ">check</a>")):
        html = client.get(page).content.decode()
        assert shown in html and "SECRET" not in html
    assert b"SECRET" in staff("view_conversation").get(LIST).content


def test_a_scope_key_is_not_looked_for_in_ids(user, admin_client):
    wanted = Conversation.objects.create(owner=user, kind="project", scope_key="11", uuid=UUID(int=0))
    other = Conversation.objects.create(owner=user, kind="project", scope_key="2", uuid=UUID("ab11" * 8))
    for query, found in (("11", wanted), (other.uuid, other), ("ab11ab11", other)):
        assert list(admin_client.get(f"{LIST}?q={query}").context["cl"].result_list) == [found]


def test_a_user_with_conversations_can_still_be_deleted(chat, parrot, admin_client):
    chat.ask("hi")
    schedules.create_task(chat.user, chat.conversation_id, "check", cron="0 9 * * *")
    assert admin_client.post(f"/admin/auth/user/{chat.user.pk}/delete/", {"post": "yes"}).status_code == 302
    assert not Conversation.objects.exists()


def test_unlocking_needs_the_change_permission(user, project, staff):
    service.send(user, "hi", scope=project)
    action = {"action": "force_unlock", "_selected_action": Conversation.objects.get().pk}
    staff("view_conversation").post(LIST, action)
    assert Turn.objects.get().status == "pending"
    staff("view_conversation", "change_conversation").post(LIST, action)
    assert Turn.objects.values_list("status", "stop_reason").get() == ("stopped", "admin: bruno")


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("q=alice", 2),
        ("q=bruno", 0),
        ("q=lamp", 1),
        ("kind=project", 2),
        ("kind=topic", 0),
        ("state=streaming", 1),
        ("state=failed", 0),
    ],
)
def test_conversations_are_found(query, found, chat, parrot, admin_client):
    chat.ask("The lamp")
    service.send(chat.user, "hi", scope=chat.scope)
    assert admin_client.get(f"{LIST}?{query}").context["cl"].result_count == found


@pytest.mark.parametrize("table", ["conversation", "usage", "task", "turn", "answerrating"])
def test_a_list_costs_the_same_queries_for_any_number_of_rows(table, user, project, admin_client):
    counts = []
    for _ in range(3):
        chat = ChatClient(user, project, model=ScriptedModel("Yes."))
        answer = chat.ask("hi")
        service.rate(user, chat.conversation_id, answer.id, "up")
        schedules.create_task(user, chat.conversation_id, "check", cron="0 9 * * *")
        with CaptureQueriesContext(connection) as queries:
            assert admin_client.get(f"/admin/chat_scopes/{table}/").status_code == 200
        counts.append(len(queries))
    assert len(set(counts)) == 1


def test_a_failure_is_found_after_a_later_answer_and_by_the_ids_in_the_log(chat, parrot, admin_client, monkeypatch):
    ChatClient(chat.user, chat.scope).ask("fine")
    parrot.fails = True
    with pytest.raises(AssertionError):
        chat.ask("hi")
    parrot.fails = False
    chat.ask("again")
    turn = Turn.objects.get(status="failed")
    job = turn.jobs.create(conversation=turn.conversation, type="model")
    for query in ("state=failed", f"q={turn.uuid}", f"q=failed: workflow_id={turn.uuid.hex}", f"q={job.uuid}"):
        (found,) = admin_client.get(f"{LIST}?{query}").context["cl"].result_list
        assert (found, found.failures) == (turn.conversation, 1)

    monkeypatch.setattr("chat_scopes.admin.conversations.TURNS_SHOWN", 1)
    listed = admin_client.get(f"{TURNS}?q={turn.uuid}").text
    assert "RuntimeError: PRIVATE-CAUSE" in listed and "Traceback" not in listed
    page = admin_client.get(re.search(rf'href="({LIST}\d[^"]+)"', listed)[1])
    assert page.context["turns"] == [(turn, "RuntimeError: PRIVATE-CAUSE")]


def test_a_traceback_is_cut_down_to_its_last_exception():
    def formatted(error):
        try:
            raise error from KeyError("earlier")
        except Exception:
            return traceback.format_exc()

    assert last_exception(formatted(ValueError("two\n  lines"))) == "ValueError: two\n  lines"
    with pytest.raises(OSError, match="full") as member:
        raise OSError("full")
    assert last_exception(formatted(ExceptionGroup("tasks", [member.value]))) == "OSError: full"
    assert last_exception("The lease ran out.") == "The lease ran out."


def test_a_rated_answer_shows_with_its_prompt_comment_and_date(chat, admin_client):
    chat.model = ScriptedModel("Hello.", call("publish", text="a"), "<i>Published", "Better.")
    chat.ask("hi")
    chat.ask("<b>Publish it")
    service.rate(chat.user, chat.conversation_id, chat.decide(True).id, "down", comment="<u>Slow")
    chat.retry()
    date = localize(timezone.localtime(AnswerRating.objects.get().rated_at))
    listed = admin_client.get(RATINGS).text
    page = admin_client.get(re.search(rf'href="({LIST}\d[^"]+)"', listed)[1]).text
    for html in (listed, page.partition('id="feedback"')[2]):
        assert all(text in html for text in ("&lt;b&gt;Publish it", "&lt;i&gt;Published", "&lt;u&gt;Slow", date))


def test_turns_and_ratings_are_for_those_who_may_open_conversations(chat, parrot, staff, monkeypatch):
    answer = chat.ask("hi")
    service.rate(chat.user, chat.conversation_id, answer.id, "up")
    for page in (TURNS, RATINGS):
        assert staff("view_usage", "view_turn").get(page).status_code == 403
        assert staff("view_conversation").get(page).context["cl"].result_count == 1
    client = staff("view_conversation")
    assert client.get(f"{TURNS}?history__contains=a").status_code == 400
    assert client.get(f"{TURNS}{Turn.objects.get().pk}/change/").status_code == 404
    pages = admin.site.get_model_admin(Conversation)
    monkeypatch.setattr(pages, "get_queryset", lambda request: Conversation.objects.filter(kind="topic"))
    assert [client.get(page).context["cl"].result_count for page in (TURNS, RATINGS)] == [0, 0]


def test_a_deletion_names_a_conversation_by_its_title_but_logs_only_its_id(chat, parrot, admin_client):
    chat.ask("hi")
    service.rename(chat.user, chat.conversation_id, "Lamp")
    page = f"{LIST}{Conversation.objects.get().pk}/delete/"
    asked, done = admin_client.get(page).text, admin_client.post(page, {"post": "yes"}, follow=True).text
    assert 'conversation "Lamp"?' in asked and "Lamp (alice)" in asked and "“Lamp” was deleted" in done
    assert str(chat.conversation_id) not in asked + done
    assert LogEntry.objects.get().object_repr == str(chat.conversation_id)
