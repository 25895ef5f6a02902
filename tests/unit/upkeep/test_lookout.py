"""What upkeep costs while there is nothing to do, and how soon it notices that there is. The clock is the test's."""

from types import SimpleNamespace

import pytest
from django.db import connection

from chat_scopes import service
from chat_scopes.models import Conversation, Probe, Task, Turn
from chat_scopes.runtime import process
from chat_scopes.upkeep import pending_work, rounds
from chat_scopes.values.timing import now_ms

SECONDS = {"recovery": process.RECOVERY_SECONDS, "tasks": process.TASKS_SECONDS, "cleanup": process.CLEANUP_SECONDS}


@pytest.fixture
def let_pass(db, monkeypatch):
    """Run upkeep's jobs as their threads would in this many seconds, and return the statements that they made."""
    jobs, clock = {}, SimpleNamespace(now=0)
    monkeypatch.setattr(process.current(), "start", lambda **given: jobs.update(given))
    monkeypatch.setattr(pending_work, "time", SimpleNamespace(monotonic=lambda: clock.now))
    rounds.start()

    def let_pass(seconds):
        statements = []
        with connection.execute_wrapper(lambda execute, sql, *rest: statements.append(sql) or execute(sql, *rest)):
            for _ in range(int(seconds / process.RECOVERY_SECONDS)):
                clock.now += process.RECOVERY_SECONDS
                for name, job in jobs.items():
                    if clock.now % SECONDS[name] == 0:
                        job()
        return statements

    return let_pass


def add_task(user, project, due_at):
    conversation = Conversation.objects.create(owner=user, kind="project", scope_key=project.pk)
    Task.objects.create(
        conversation=conversation, owner=user, prompt="check", time_zone="UTC", run_at=due_at, due_at=due_at
    )


def test_a_quiet_site_costs_at_most_thirty_statements_a_minute(let_pass, user, project):
    add_task(user, project, now_ms() + 3_600_000)
    let_pass(300)  # The first cleanup also sums up the past days.
    assert 5 * 24 < len(let_pass(300)) <= 5 * 30


def test_a_quiet_site_notices_a_task_and_the_smoke_test_within_three_seconds(let_pass, user, project, parrot):
    let_pass(0.5)
    add_task(user, project, 1)
    Probe.objects.create(target=Probe.Target.UPKEEP)
    let_pass(3)
    assert Turn.objects.get().scheduled and not Probe.objects.exists()


def test_a_live_turn_that_is_given_up_is_recovered_in_the_next_round(let_pass, user, project, parrot):
    service.send(user, "hi", scope=project)
    assert len(let_pass(10)) == 20
    Turn.objects.update(status="running", lease_until=Turn.objects.get().created_at)
    let_pass(0.5)
    assert Turn.objects.filter(trigger="continuation").exists()
