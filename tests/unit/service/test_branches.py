import random

import pytest

from chat_scopes import service
from chat_scopes.models import Conversation, Message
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


@pytest.mark.parametrize("seed", range(3))
def test_any_walk_through_the_tree_leaves_one_sound_branch(seed, chat, parrot):
    chance = random.Random(seed)
    chat.ask("start")
    for step in range(25):
        before, move = chat.messages, chance.choice(["ask", "retry", "edit", "visit"])
        if move == "ask":
            chat.ask(f"p{step}")
        elif move == "retry":
            chat.retry()
        elif move == "edit":
            edit(chat, chance.randrange(0, len(before), 2), f"e{step}")
        elif forks := [message for message in before if message.versions]:
            fork = chance.choice(forks)
            service.select(chat.user, chat.conversation_id, chance.choice(fork.versions))
            service.select(chat.user, chat.conversation_id, fork.id)
            assert chat.messages == before
        branch = list(Message.objects.exclude(position=None).order_by("position"))
        assert [m.position for m in branch] == list(range(Conversation.objects.get().length))
        assert [m.parent_id for m in branch] == [None, *(m.pk for m in branch[:-1])]
