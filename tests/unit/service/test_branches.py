from functools import partial

import pytest

from chat_scopes import service
from tests.unit.conftest import texts


def edit(chat, index, content):
    return chat._answer(lambda: service.edit(chat.user, chat.conversation_id, chat.messages[index].id, content))


def test_an_edit_opens_a_branch_that_alone_reaches_the_model(chat, parrot):
    for prompt in "abc":
        chat.ask(prompt)
    edit(chat, 2, "B")
    assert texts(chat) == ["a", "a #1", "B", "B #4"]
    assert [entry.text for entry in parrot.contexts[-1].history] == ["a", "a #1"]
    old, new = chat.messages[2].versions
    service.select(chat.user, chat.conversation_id, old)
    assert texts(chat) == ["a", "a #1", "b", "b #2", "c", "c #3"]
    assert chat.messages[2].versions == [old, new]


def test_a_failed_retry_gives_back_the_answer_and_keeps_the_queue(chat, parrot):
    chat.ask("a")
    parrot.fails = True

    def retry_and_queue():
        service.retry(chat.user, chat.conversation_id)
        service.send(chat.user, "b", conversation_id=chat.conversation_id)

    with pytest.raises(AssertionError, match="PRIVATE-CAUSE"):
        chat._answer(retry_and_queue)
    parrot.fails = False
    chat._answer(lambda: None)
    assert texts(chat) == ["a", "a #1", "b", "b #3"]


def test_withdrawing_an_old_version_shows_its_edit_again(chat, parrot):
    chat.ask("start")
    args = chat.user, chat.conversation_id
    send = partial(service.send, chat.user, conversation_id=chat.conversation_id)
    chat._answer(lambda: [send("a"), send("b"), send("c"), service.force_unlock(*args)])
    old = chat.messages[-1].id
    edit(chat, -1, "C")
    service.select(*args, old)
    service.withdraw(*args, old)
    assert texts(chat)[-3:] == ["b", "C", "b\n\nC #2"] and not chat.messages[-2].versions[1:]
    assert chat.retry().text == "b\n\nC #3"
