from datetime import datetime, timedelta
from functools import partial
from zoneinfo import ZoneInfo

import pytest

from chat_scopes import Refused, service
from chat_scopes.models import Task
from chat_scopes.service import schedules
from chat_scopes.testing import ChatClient, ScriptedModel, call
from chat_scopes.upkeep import due_tasks, rounds
from tests.site.workshop.models import Project
from tests.unit.conftest import refusal, texts, tools

PARIS = ZoneInfo("Europe/Paris")


def ms(text):
    return int(datetime.fromisoformat(text).timestamp() * 1000)


def fire(chat):
    """Let the task come due, as after a long downtime."""
    Task.objects.filter(paused=False).update(due_at=1)
    return chat._answer(lambda: (rounds.run(), rounds.run()))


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
    rounds.run()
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
    assert schedules.update_task(chat.user, task.id, paused=False).pause_reason is None


def test_a_task_over_budget_waits_until_it_lifts(chat, configure, task):
    configure(BUDGET=lambda user, scope: datetime(2099, 1, 1, tzinfo=PARIS))
    fire(chat)
    assert len(chat.messages) == 2 and Task.objects.get().due_at == ms("2099-01-01T00:00+01:00")
    assert "budget" in service.get_task(chat.user, task.id).hold_reason
    assert schedules.update_task(chat.user, task.id, cron="0 8 * * *").hold_reason is None


def test_a_due_task_waits_for_a_pending_approval(chat):
    chat.model = ScriptedModel(call("publish", text="a"), "Done.", "Checked.")
    chat.ask("hi")
    task = schedules.create_task(chat.user, chat.conversation_id, "check", cron="0 9 * * *")
    assert refusal(schedules.run_task, chat.user, task.id) == "conflict"
    assert fire(chat).status == "awaiting_approval"
    assert "approval or answer" in service.get_task(chat.user, task.id).hold_reason
    chat.decide(True)
    assert service.get_task(chat.user, task.id).hold_reason is None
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
    assert tools(chat.ask("stop it"))[0]["output"][0]["schedule"] == "Every weekday at 9 a.m. (Europe/Paris)"
    assert not Task.objects.exists()


def test_a_run_that_a_stop_left_in_the_queue_is_answered_when_the_task_is_next_due(chat, task, monkeypatch):
    monkeypatch.setattr(due_tasks, "PENDING", timedelta(hours=1))  # Or a slow test would hold up the task.
    service.send(chat.user, "busy", conversation_id=chat.conversation_id)
    Task.objects.update(due_at=1)
    rounds.run()
    service.force_unlock(chat.user, chat.conversation_id)
    assert chat.messages[-1].status == "queued"
    assert fire(chat).text == "check #2" and texts(chat).count("check") == 1


def test_pausing_withdraws_a_queued_run_unless_the_change_is_refused(chat, task):
    service.send(chat.user, "busy", conversation_id=chat.conversation_id)
    schedules.run_task(chat.user, task.id)
    assert refusal(schedules.update_task, chat.user, task.id, paused=True, cron="never") == "invalid_message"
    assert texts(chat)[-1] == "check"
    schedules.update_task(chat.user, task.id, paused=True)
    assert "check" not in texts(chat) and schedules.task_runs(chat.user, task.id).results == []


@pytest.mark.parametrize("call_off", [partial(schedules.update_task, paused=True), schedules.delete_task])
def test_a_run_that_waits_for_a_runner_is_called_off_and_the_queue_goes_on(
    chat, task, parrot, call_off, django_capture_on_commit_callbacks
):
    def pause_while_pending():
        schedules.run_task(chat.user, task.id)
        service.send(chat.user, "mine", conversation_id=chat.conversation_id)
        with django_capture_on_commit_callbacks(execute=True):
            call_off(chat.user, task.id)

    assert chat._answer(pause_while_pending).status == "complete"
    assert [context.prompt for context in parrot.contexts] == ["hi", "mine"] and chat.messages[3].status == "stopped"


def test_a_task_that_is_paused_for_failing_does_not_run_once_more(chat, task, parrot, configure):
    configure(MAX_TASK_FAILURES=1)
    parrot.fails = True
    schedules.run_task(chat.user, task.id)
    Task.objects.update(due_at=1)
    schedules.fire(Task.objects.get())
    assert texts(chat).count("check") == 2
    with pytest.raises(AssertionError, match="The turn failed"):
        chat._answer(rounds.run)
    assert Task.objects.get().paused and texts(chat).count("check") == 1


@pytest.mark.parametrize("busy", [False, True])
def test_run_now_is_refused_while_the_last_run_is_under_way(chat, task, busy):
    if busy:
        service.send(chat.user, "busy", conversation_id=chat.conversation_id)
    schedules.run_task(chat.user, task.id)
    assert refusal(schedules.run_task, chat.user, task.id) == "conflict"
    assert texts(chat).count("check") == 1


def test_a_save_from_an_older_revision_is_refused(chat, task):
    schedules.update_task(chat.user, task.id, paused=True)
    newer = schedules.update_task(chat.user, task.id, cron="0 8 * * *", revision=task.revision)
    assert refusal(schedules.update_task, chat.user, task.id, cron="0 7 * * *", revision=task.revision) == "conflict"
    assert service.get_task(chat.user, task.id) == newer


def test_a_zone_that_was_stored_or_is_the_sites_stays_usable(chat, task, settings):
    assert refusal(schedules.update_task, chat.user, task.id, time_zone="EST") == "invalid_message"
    assert schedules.update_task(chat.user, task.id, time_zone="New York").time_zone == "America/New_York"
    Task.objects.update(time_zone="EST")
    assert schedules.update_task(chat.user, task.id, cron="0 8 * * *", time_zone="EST").cron == "0 8 * * *"
    settings.TIME_ZONE = "MST"
    assert schedules.create_task(chat.user, chat.conversation_id, "more", cron="0 8 * * *").time_zone == "MST"


def test_a_task_of_a_lost_scope_uses_no_quota_and_is_listed_without_its_text(chat, configure, project, stranger, task):
    configure(MAX_TASKS=1)
    other = ChatClient(chat.user, Project.objects.create(name="Harbour"))
    other.scope.members.add(chat.user)
    other.ask("hi")
    project.members.clear()
    kept = schedules.create_task(chat.user, other.conversation_id, "more", cron="0 8 * * *")
    assert refusal(schedules.create_task, chat.user, other.conversation_id, "again", cron="0 7 * * *") == "rate_limited"
    rows = [(row.id, row.scope_title, row.task) for row in schedules.list_own_tasks(chat.user).results]
    assert rows == [(kept.id, "Harbour", kept), (task.id, None, None)]
    assert schedules.list_own_tasks(stranger).results == []
    schedules.delete_task(chat.user, task.id)
    assert Task.objects.count() == 1
