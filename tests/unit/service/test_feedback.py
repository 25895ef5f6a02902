import json

import pytest

from chat_scopes import service
from chat_scopes.models import Conversation
from chat_scopes.signals import feedback_changed
from chat_scopes.testing import ChatClient, ScriptedModel, call
from tests.unit.conftest import refusal

LIST = "/admin/chat_scopes/conversation/"


@pytest.fixture
def heard():
    heard = []

    def receiver(user, rating, comment, **kwargs):
        heard.append((user.get_username(), rating, comment))

    feedback_changed.connect(receiver)
    yield heard
    feedback_changed.disconnect(receiver)


def rate(chat, message, rating, comment=""):
    service.rate(chat.user, chat.conversation_id, message.id, rating, comment=comment)


def test_a_rating_is_set_replaced_and_removed(chat, parrot, client, heard, django_capture_on_commit_callbacks):
    answer = chat.ask("hi")
    url = f"/chat/api/conversations/{chat.conversation_id}/messages/{answer.id}/feedback/"
    client.force_login(chat.user)
    updated_at = Conversation.objects.get().updated_at
    with django_capture_on_commit_callbacks(execute=True):
        for body in ({"rating": "up"}, {"rating": "up", "comment": None}, {"rating": "down", "comment": " No\0 "}):
            assert client.put(url, body, "application/json").status_code == 204
        assert client.put(url, {"rating": "sideways"}, "application/json").json()["field"] == "rating"
        assert chat.messages[1].feedback.model_dump() == {"rating": "down", "comment": "No\ufffd"}
        assert client.delete(url).status_code == client.delete(url).status_code == 204
    assert chat.messages[1].feedback is None and Conversation.objects.get().updated_at == updated_at
    assert heard == [("alice", "up", ""), ("alice", "down", "No\ufffd"), ("alice", None, "")]


def test_only_the_owner_rates_and_only_an_ended_answer(chat, parrot, stranger, project):
    answer, elsewhere = chat.ask("hi"), ChatClient(chat.user, project).ask("hi")
    assert refusal(service.rate, stranger, chat.conversation_id, answer.id, "up") == "access_denied"
    assert refusal(rate, chat, elsewhere, "up") == "access_denied"
    assert refusal(rate, chat, chat.messages[0], "up") == "conflict"
    assert refusal(rate, chat, answer, "sideways") == "invalid_message"
    assert refusal(rate, chat, answer, "up", "x" * 2001) == "too_large"
    service.send(chat.user, "more", conversation_id=chat.conversation_id)
    assert refusal(rate, chat, chat.messages[-1], "up") == "conflict"
    project.members.clear()
    assert refusal(rate, chat, answer, "up") == "access_denied"


def test_the_admin_filters_shows_and_exports_ratings_of_every_branch(chat, project, admin_client):
    chat.model = ScriptedModel("Hello.", ["One moment.", call("publish", text="a")], "Done.", "Better.", "Unrated.")
    chat.ask("hi")
    chat.ask("publish\u2028it")
    rate(chat, chat.decide(True), "down", "<script>slow")
    rate(chat, chat.retry(), "up")
    ChatClient(chat.user, project, model=chat.model).ask("hi")
    rated, unrated = Conversation.objects.order_by("pk")

    def export(query, *conversations):
        form = {"action": "export_feedback", "_selected_action": [row.pk for row in conversations]}
        return admin_client.post(LIST + query, form, follow=True)

    assert list(admin_client.get(LIST + "?feedback=down").context["cl"].result_list) == [rated]
    assert "&lt;script&gt;slow" in admin_client.get(f"{LIST}{rated.pk}/change/").text
    bad, good = map(json.loads, export("", rated, unrated).getvalue().decode().splitlines())
    assert (bad["prompt"], bad["answer"], bad["comment"]) == ("publish\u2028it", "One moment.\n\nDone.", "<script>slow")
    assert bad["toolCalls"] == [{"name": "publish", "input": {"text": "a"}, "output": "published a", "state": "done"}]
    assert bad["history"] == [{"role": "user", "text": "hi"}, {"role": "assistant", "text": "Hello."}]
    assert (good["rating"], good["answer"], good["toolCalls"]) == ("up", "Better.", []) and "scripted" in good["model"]
    assert json.loads(export("?feedback=down", rated).getvalue()) == bad
    assert "has a rated answer" in export("", unrated).text
