import json

import pytest

from chat_scopes import service
from chat_scopes.service import export


@pytest.mark.parametrize("title", ["हिन्दी में बातचीत", "สวัสดีครับ", "தமிழ் உரையாடல்", "می\u200cخواهم", "Cafe\u0301"])
def test_a_file_is_named_by_its_title_in_any_script(chat, parrot, title):
    chat.ask("hi")
    service.rename(chat.user, chat.conversation_id, title)
    assert export.export(chat.user, chat.conversation_id, "markdown").filename == f"{title}.md"


@pytest.mark.parametrize(("title", "name"), [("𠀀" * 200, "𠀀" * 60), ("a\u202egpj", "a gpj"), ("???", "Lighthouse")])
def test_a_file_name_fits_a_file_system_and_hides_nothing(chat, parrot, title, name):
    chat.ask("hi")
    service.rename(chat.user, chat.conversation_id, title)
    assert export.export(chat.user, chat.conversation_id, "json").filename == f"{name}.json"


def test_an_export_names_its_object_and_says_why_an_answer_failed(chat, parrot, project):
    parrot.fails = True
    with pytest.raises(AssertionError):
        chat.ask("hi")
    markdown, data = ("".join(export.export(chat.user, chat.conversation_id, to).pieces) for to in ("markdown", "json"))
    assert "About: Lighthouse" in markdown and f"> {chat.messages[-1].error.message}" in markdown
    assert json.loads(data)["scope"] == {"kind": "project", "id": project.pk, "title": "Lighthouse"}
    assert "PRIVATE-CAUSE" not in markdown + data


def test_large_messages_are_exported_in_small_pieces_and_none_is_missed(chat, parrot, monkeypatch):
    monkeypatch.setattr("chat_scopes.store.transcript.PAGE_CHARACTERS", 1000)
    for size in (1, 2000, 1, 1):
        chat.ask("x" * size)
    pieces = list(export.export(chat.user, chat.conversation_id, "json").pieces)
    assert [piece.count('"position"') for piece in pieces[1:-1]] == [2, 1, 1, 4]
    assert [message["position"] for message in json.loads("".join(pieces))["messages"]] == list(range(8))
