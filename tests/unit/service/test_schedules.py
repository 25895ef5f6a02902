from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from chat_scopes import Refused, service
from chat_scopes.models import Task
from chat_scopes.service import maintenance, schedules
from chat_scopes.testing import ScriptedModel, call
from tests.unit.conftest import texts, tools

PARIS = ZoneInfo("Europe/Paris")


def ms(text):
    return int(datetime.fromisoformat(text).timestamp() * 1000)


def fire(chat):
    """Let the task come due, as after a long downtime."""
    Task.objects.filter(paused=False).update(due_at=1)
    return chat._answer(lambda: (maintenance.run(), maintenance.run()))


@pytest.fixture
def task(chat, parrot):
    chat.ask("hi")
    return schedules.create_task(chat.user, chat.conversation_id, "check", cron="0 9 * * 1-5")


def test_a_due_task_fires_once_as_a_scheduled_turn(chat, parrot, task):
    fire(chat)
    assert texts(chat)[2:] == ["check", "check #2"] and chat.messages[2].scheduled and parrot.contexts[-1].scheduled
    assert [run.status for run in schedules.task_runs(chat.user, task.id).results] == ["completed"]
    assert service.get_task(chat.user, task.id).next_runs == task.next_runs


def test_a_one_time_task_is_spent_and_stays_so(chat, task):
    schedules.update_task(chat.user, task.id, run_at="2099-01-01T09:00")
    Task.objects.update(run_at=1)
    fire(chat)
    schedules.update_task(chat.user, task.id, paused=True)
    assert schedules.update_task(chat.user, task.id, paused=False).next_runs == []


def test_lost_access_pauses_a_task_with_its_reason(chat, project, task):
    project.members.clear()
    Task.objects.update(due_at=1)
    maintenance.run()
    project.members.add(chat.user)
    paused = service.get_task(chat.user, task.id)
    assert paused.paused and "access" in paused.pause_reason and len(chat.messages) == 2
    assert schedules.update_task(chat.user, task.id, paused=False) == task


def test_repeated_failure_pauses_a_task(chat, parrot, task):
    parrot.fails = True
    for _ in range(3):
        assert not service.get_task(chat.user, task.id).paused
        with pytest.raises(AssertionError):
            fire(chat)
    assert "3 failed runs" in service.get_task(chat.user, task.id).pause_reason


def test_a_task_over_budget_waits_until_it_lifts(chat, configure, task):
    configure(BUDGET=lambda user, scope: datetime(2099, 1, 1, tzinfo=PARIS))
    fire(chat)
    assert len(chat.messages) == 2 and Task.objects.get().due_at == ms("2099-01-01T00:00+01:00")


def test_a_due_task_waits_for_a_pending_approval(chat):
    chat.model = ScriptedModel(call("publish", text="a"), "Done.", "Checked.")
    chat.ask("hi")
    schedules.create_task(chat.user, chat.conversation_id, "check", cron="0 9 * * *")
    assert fire(chat).status == "awaiting_approval"
    chat.decide(True)
    assert fire(chat).text == "Checked."


def test_tasks_are_limited_and_private(chat, configure, stranger, task):
    configure(MAX_TASKS=1)
    with pytest.raises(Refused, match="1 scheduled tasks"):
        schedules.create_task(chat.user, chat.conversation_id, "more", cron="0 8 * * *")
    for action in (
        service.get_task,
        schedules.update_task,
        schedules.delete_task,
        schedules.run_task,
        schedules.task_runs,
    ):
        with pytest.raises(Refused, match="no access"):
            action(stranger, task.id)


def test_the_toolset_checks_first_asks_for_approval_and_cannot_multiply(chat):
    schedule = call("schedule_task", prompt="check", cron="0 9 * * 1-5", time_zone="Europe/Paris")
    chat.model = ScriptedModel(
        call("schedule_task", prompt="check", cron="soon"), schedule, "Set.", schedule, "Checked."
    )
    assert [part["state"] for part in tools(chat.ask("hi"))] == ["failed", "awaiting_approval"]
    assert not Task.objects.exists()
    chat.decide(True)
    created = Task.objects.get()
    assert tools(chat.messages[1])[1]["output"]["link"] == f"/tasks/{created.uuid}"
    assert [part["state"] for part in tools(fire(chat))] == ["failed"] and Task.objects.count() == 1
    chat.model.steps = [call("list_tasks"), call("cancel_task", task_id=str(created.uuid)), "Gone."]
    assert tools(chat.ask("stop it"))[0]["output"][0]["schedule"] == "At 09:00 on Monday through Friday (Europe/Paris)"
    assert not Task.objects.exists()


def test_a_run_that_a_stop_left_in_the_queue_is_answered_when_the_task_is_next_due(chat, task):
    service.send(chat.user, "busy", conversation_id=chat.conversation_id)
    Task.objects.update(due_at=1)
    maintenance.run()
    service.force_unlock(chat.user, chat.conversation_id)
    assert chat.messages[-1].status == "queued"
    assert fire(chat).text == "check #2" and texts(chat).count("check") == 1
