import pytest

from chat_scopes import service
from chat_scopes.models import Conversation, Message, Turn
from chat_scopes.runtime import process
from chat_scopes.service import schedules
from chat_scopes.store.endings import Ending
from tests.unit.conftest import refusal, texts


def while_busy(chat, act):
    """Start a turn, queue "a", "b" and "c" behind it, call `act` with their ids, and then let the turns run."""

    def queue():
        send(chat, "busy")
        act({text: send(chat, text, client_id=text).message.id for text in "abc"})

    chat.ask("first")
    chat._answer(queue)


def send(chat, text, **options):
    return service.send(chat.user, text, conversation_id=chat.conversation_id, **options)


def withdraw(chat, message_id):
    service.withdraw(chat.user, chat.conversation_id, message_id)


@pytest.mark.parametrize("withdrawn", ["a", "b", "c", "ac", "ca", "abc"])
def test_the_rest_of_the_queue_is_answered_on_a_sound_branch(chat, parrot, withdrawn):
    while_busy(chat, lambda ids: [withdraw(chat, ids[text]) for text in withdrawn])
    left = [text for text in "abc" if text not in withdrawn]
    assert [context.prompt for context in parrot.contexts] == ["first", "busy"] + ["\n\n".join(left)] * bool(left)
    chat.ask("last")
    chat.retry()
    branch = list(Message.objects.exclude(position=None).order_by("position"))
    assert [message.position for message in branch] == list(range(Conversation.objects.get().length))
    assert [message.parent_id for message in branch] == [None, *(message.pk for message in branch[:-1])]


def test_a_withdrawn_message_leaves_no_text_and_cannot_come_back(chat, parrot):
    def act(ids):
        secret = send(chat, "secret", client_id="once", context={"selected": "secret"}).message.id
        withdraw(chat, secret)
        assert send(chat, "secret", client_id="once").repeated

    while_busy(chat, act)
    assert "secret" not in str(list(Message.objects.values()))
    erased = Message.objects.get(client_id="once").pk
    assert refusal(service.select, chat.user, chat.conversation_id, erased) == "conflict"
    assert refusal(withdraw, chat, erased) == "conflict"


def test_only_a_queued_message_of_ones_own_is_withdrawn_even_without_the_scope(chat, parrot, stranger, project):
    def act(ids):
        assert [refusal(withdraw, chat, message.id) for message in chat.messages[:4]] == ["conflict"] * 4
        assert refusal(withdraw, chat, 10**6) == "access_denied"
        assert refusal(service.withdraw, stranger, chat.conversation_id, ids["a"]) == "access_denied"
        project.members.clear()
        withdraw(chat, ids["a"])
        project.members.add(chat.user)

    while_busy(chat, act)
    assert texts(chat)[4:6] == ["b", "c"]


def test_withdrawing_during_a_stop_does_not_start_the_rest_of_the_queue(user, project, parrot):
    conversation = service.send(user, "busy", scope=project).conversation_id
    first, _second = (service.send(user, text, conversation_id=conversation).message.id for text in "ab")
    Turn.objects.update(stop_version=Conversation.objects.get().version)  # Asked for, and not yet seen by the runner.
    service.withdraw(user, conversation, first)
    process.current().runner.end(Turn.objects.get(), Ending(status=Turn.Status.STOPPED))
    assert [message.status for message in service.replay(user, conversation).results][1:] == ["stopped", "queued"]


def test_deleting_a_task_withdraws_its_queued_run(chat, parrot):
    def act(ids):
        task = schedules.create_task(chat.user, chat.conversation_id, "report", cron="0 9 * * *")
        schedules.run_task(chat.user, task.id)
        send(chat, "d")
        schedules.delete_task(chat.user, task.id)

    while_busy(chat, act)
    assert parrot.contexts[-1].prompt.split() == ["a", "b", "c", "d"]
