"""Many tasks that fall due at once."""

import asyncio
import threading
from datetime import timedelta

import pytest
from django.db import OperationalError
from django.utils import timezone

from chat_scopes import service
from chat_scopes.conf import conf
from chat_scopes.models import Conversation, Task, Turn
from chat_scopes.runtime import process
from chat_scopes.store import leases
from chat_scopes.upkeep import due_tasks, rounds
from tests.site.workshop.models import Project
from tests.support.waiting import PATIENCE, eventually


@pytest.fixture
def due(configure, project, parrot):
    """Tasks in conversations of their own. In a test's transaction their turns stay live."""
    configure(access=lambda user: Project.objects.all())

    def due(owner, number):
        for _ in range(number):
            conversation = Conversation.objects.create(owner=owner, kind="project", scope_key=project.pk)
            Task.objects.create(
                conversation=conversation, owner=owner, prompt="check", time_zone="UTC", run_at=1, due_at=1
            )

    return due


def running():
    return Turn.objects.filter(scheduled=True, live_for__isnull=False)


def test_no_more_run_at_once_than_the_setting_says_and_the_rest_follow(due, configure, user, stranger):
    configure(MAX_RUNNING_TASKS=3, MAX_RUNNING_TURNS=100)
    due(user, 2), due(stranger, 3)
    eventually(lambda: due_tasks.fire_all(0.2) and running().count() >= 3)
    assert (due_tasks.fire_all(0.2), running().count()) == (2, 3)
    running().update(live_for=None)
    due_tasks.fire_all(PATIENCE)
    assert Turn.objects.count() == 5 and not Task.objects.filter(due_at__isnull=False).exists()


def test_a_users_tasks_leave_room_for_their_own_turns_and_for_others_tasks(due, user, stranger, project):
    due(user, 20), due(stranger, 1)
    due_tasks.fire_all(PATIENCE)
    assert [running().filter(actor=owner).count() for owner in (user, stranger)] == [5, 1]
    assert service.send(user, "hi", scope=project).workflow_id


def test_no_task_starts_while_a_person_waits_for_a_worker(due, user, stranger, project):
    due(stranger, 1)
    service.send(user, "hi", scope=project)
    Turn.objects.update(created_at=timezone.now() - timedelta(seconds=2))
    assert (due_tasks.fire_all(PATIENCE), running().count()) == (1, 0)
    Turn.objects.update(status="running")
    assert (due_tasks.fire_all(PATIENCE), running().count()) == (1, 1)


def test_a_dead_turn_is_recovered_while_a_task_is_being_fired(threads, due, configure, user, stranger, project):
    firing, released = threading.Event(), threading.Event()

    def access(whose):
        if whose == stranger:
            firing.set()
            released.wait(2 * PATIENCE)
        return Project.objects.all()

    configure(access=access, UPKEEP=True)
    conversation = service.send(user, "hi", scope=project).conversation_id
    service.wait(user, conversation)
    due(stranger, 1)
    rounds.start()
    try:
        assert firing.wait(PATIENCE)
        dead = Turn.objects.get()
        Turn.objects.update(status="running", live_for=dead.conversation_id, lease_until=dead.created_at)
        eventually(lambda: Turn.objects.filter(trigger="continuation", status="completed").exists())
        assert not Turn.objects.filter(scheduled=True).exists()
    finally:
        released.set()
    eventually(lambda: Turn.objects.filter(scheduled=True, status="completed").exists())


def test_a_task_whose_access_fails_in_the_database_holds_up_no_other(due, configure, user, stranger):
    def access(whose):
        if whose == user:
            raise OperationalError("statement timeout")
        return Project.objects.all()

    configure(access=access)
    due(stranger, 1)
    Task.objects.update(due_at=2)
    due(user, 1)
    for _round in range(2):
        with pytest.raises(OperationalError):
            due_tasks.fire_all(PATIENCE)
    assert running().get().actor == stranger
    assert not Task.objects.filter(paused=True).exists()


def test_the_command_comes_back_for_the_tasks_that_had_to_wait(threads, due, configure, user):
    async def agent(context):
        await asyncio.sleep(0.1)
        yield "Done."

    configure(agent=agent, MAX_RUNNING_TURNS=2)
    due(user, 4)
    assert rounds.run() == (0, 4)
    assert Turn.objects.count() == 4


def test_a_process_that_stops_fires_no_more_and_hands_over_what_it_began(threads, due, configure, user):
    def access(whose):
        process.current().runner.stop(wait=False)
        return Project.objects.all()

    configure(access=access)
    due(user, 3)
    due_tasks.fire_all(PATIENCE)
    assert Turn.objects.count() == 1
    eventually(lambda: leases.expired().exists())
    assert Turn.objects.get().lease_until < Turn.objects.get().created_at + timedelta(seconds=conf().LEASE_SECONDS / 2)
