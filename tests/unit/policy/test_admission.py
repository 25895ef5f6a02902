"""Every way to start a turn passes `admit`, and the store applies the limits of its grant."""

from contextlib import suppress
from datetime import timedelta

import pytest
from django.utils import timezone

from chat_scopes import Refused, service
from chat_scopes.models import Allowance, Conversation, Task, Turn
from chat_scopes.policy import admission
from chat_scopes.service import schedules
from chat_scopes.testing import ScriptedModel, call
from chat_scopes.upkeep import due_tasks, rounds
from chat_scopes.values.grants import Cause
from tests.unit.conftest import refusal, tools


@pytest.fixture
def starts(chat, monkeypatch):
    """For each cause: what leads up to it, and the step that starts a turn."""
    monkeypatch.setattr(due_tasks, "PENDING", timedelta(hours=1))  # Or a slow test would hold up the task.
    chat.model = ScriptedModel(call("publish", text="a"))
    user, call_id = chat.user, tools(chat.ask("hi"))[0]["toolCallId"]
    uuid, prompt = chat.conversation_id, chat.messages[0].id

    def busy():
        service.send(user, "busy", conversation_id=uuid)

    def dead():
        busy()
        Turn.objects.filter(status="pending").update(status="running", lease_until=timezone.now() - timedelta(days=1))

    def queued():
        busy()
        busy()
        Turn.objects.update(
            lease_until=timezone.now() - timedelta(days=1), created_at=timezone.now() - timedelta(days=1)
        )

    def due():
        busy()
        service.force_unlock(user, uuid)
        schedules.create_task(user, uuid, "check", cron="0 9 * * *")
        Task.objects.update(due_at=1)

    def stopped_with_a_queue():
        busy()
        busy()
        service.force_unlock(user, uuid)

    return {
        Cause.SEND: (None, busy),
        Cause.RETRY: (None, lambda: service.retry(user, uuid)),
        Cause.EDIT: (None, lambda: service.edit(user, uuid, prompt, "hello")),
        Cause.APPROVAL: (None, lambda: service.decide(user, uuid, call_id, True)),
        Cause.DENIAL: (None, lambda: service.decide(user, uuid, call_id, False)),
        Cause.STEER: (stopped_with_a_queue, lambda: service.steer(user, uuid)),
        Cause.SCHEDULE: (due, rounds.run),
        Cause.QUEUE: (queued, rounds.run),
        Cause.RECOVERY: (dead, rounds.run),
    }


def started_by(step):
    before = Turn.objects.count()
    with suppress(Refused):
        step()
    return Turn.objects.count() > before


@pytest.mark.parametrize("cause", [cause for cause in Cause if cause not in (Cause.NOTE, Cause.PICK_UP)])
@pytest.mark.parametrize("obstacle", [None, "inactive", "no access", "budget", "rate", "running"])
def test_what_keeps_each_kind_of_turn_from_starting(cause, obstacle, starts, chat, configure):
    prepare, step = starts[cause]
    if prepare:
        prepare()
    stopped = {
        "inactive": set(Cause),
        "no access": set(Cause),
        "budget": {Cause.SEND, Cause.RETRY, Cause.EDIT, Cause.APPROVAL, Cause.STEER, Cause.SCHEDULE},
        "rate": {Cause.SEND, Cause.RETRY, Cause.EDIT},
        "running": set(Cause) - {Cause.QUEUE, Cause.RECOVERY},
    }
    match obstacle:
        case "inactive":
            type(chat.user).objects.update(is_active=False)
        case "no access":
            chat.scope.members.clear()
        case "budget":
            configure(MAX_TOKENS_PER_DAY=0)
        case "rate":
            Allowance.objects.update(used=60, resets_at=2**60)
        case "running":
            service.send(chat.user, "elsewhere", scope=chat.scope)
            configure(MAX_RUNNING_TURNS=1)
    assert started_by(step) == (cause not in stopped.get(obstacle, ()))


def test_a_turn_that_waited_for_its_runner_is_admitted_again(chat, parrot):
    chat.conversation_id = service.send(chat.user, "hi", scope=chat.scope).conversation_id
    chat.scope.members.clear()
    with pytest.raises(AssertionError, match="no access"):
        chat._answer(lambda: None)
    assert parrot.contexts == []


def test_nobody_is_admitted_to_the_conversation_of_another(chat, parrot, stranger):
    chat.ask("hi")
    chat.scope.members.add(stranger)
    assert refusal(admission.admit, stranger, Conversation.objects.get(), Cause.SEND) == "access_denied"
