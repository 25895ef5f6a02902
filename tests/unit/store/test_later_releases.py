"""In a rolling deploy, this release reads rows that a later one has written."""

import json

import pytest

from chat_scopes import service
from chat_scopes.models import Job, Message, Turn
from chat_scopes.service import conversations, export
from chat_scopes.testing import ScriptedModel, call
from tests.unit.conftest import tools

LATER_PART = {"type": "hologram", "secret": "PRIVATE"}


@pytest.fixture
def later(chat):
    """A waiting approval, in an answer that also has a part and a key of a later release."""
    chat.model = ScriptedModel(["One moment.", call("publish", text="a")], "Done.")
    answer = Message.objects.get(pk=chat.ask("hi").id)
    answer.parts = [LATER_PART, *({**part, "glow": "PRIVATE"} for part in answer.parts)]
    answer.save()
    state = json.loads(answer.turn.history)
    Turn.objects.update(history=json.dumps(state | {"parts": state["parts"] + 1, "added_later": 1}))
    return answer


def test_unknown_parts_and_keys_are_left_out_of_every_read(chat, later, admin_client):
    assert [part["type"] for part in chat.messages[1].parts] == ["text", "tool"]
    exports = ["".join(export.export(chat.user, chat.conversation_id, kind).pieces) for kind in ("json", "markdown")]
    admin = admin_client.get(f"/admin/chat_scopes/conversation/{later.conversation_id}/change/").text
    for read in (chat.messages[1].model_dump_json(), admin, *exports):
        assert "One moment." in read and "PRIVATE" not in read


def test_the_conversation_goes_on_and_keeps_what_it_does_not_know(chat, later):
    assert chat.decide(True).text == "Done."
    later.refresh_from_db()
    assert later.parts[0] == LATER_PART and (later.parts[2]["state"], later.parts[2]["glow"]) == ("done", "PRIVATE")


def test_unknown_statuses_are_passed_on(chat, later):
    later.status = later.parts[2]["state"] = "pondering"
    later.save()
    Turn.objects.update(status="pondering", error_code="turn_eclipsed")
    Job.objects.update(type="dream", state="pondering", failure="eclipse")
    answer = service.replay(chat.user, chat.conversation_id).results[1]
    assert (answer.status, tools(answer)[0]["state"]) == ("pondering", "pondering")
    assert json.loads(answer.model_dump_json())["error"]["status"] == "turn_eclipsed"
    assert '"dream"' in conversations.activity(chat.user, chat.conversation_id).model_dump_json()
