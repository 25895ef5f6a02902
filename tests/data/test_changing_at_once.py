"""Batches beside other writers and crashes, on each of the three databases."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.contenttypes.models import ContentType
from django.db import OperationalError, connection, connections, models, transaction

from chat_scopes import service
from chat_scopes.data.changing import batches, saving
from chat_scopes.models import Turn
from chat_scopes.store import endings
from tests.data import changing
from tests.data.changing import HERE, Clerk, add, change, data, delete, stored
from tests.site.depot.models import Shipment
from tests.support.site import Site

NO_WAITING = {
    "sqlite": "PRAGMA busy_timeout = 0",
    "postgresql": "SET lock_timeout = 1",
    "mysql": "SET innodb_lock_wait_timeout = 0",
}


@pytest.fixture(scope="module", params=["sqlite", "postgresql", "mariadb"])
def as_default(request, tmp_path_factory, provider, django_db_blocker):
    """Make a new database this process's default one. Each test commits, and has a clerk of its own."""
    server = None if request.param == "sqlite" else request.getfixturevalue(request.param)
    entry = Site(tmp_path_factory.mktemp("site"), provider, database=server).settings["DATABASES"]["default"]
    usual = connections.settings["default"], connections["default"]
    connections.settings["default"] = connections.configure_settings({"default": entry | {"OPTIONS": {}}})["default"]
    del connections["default"]
    ContentType.objects.clear_cache()
    with django_db_blocker.unblock():
        yield
        connection.close()
    connections.settings["default"], connections["default"] = usual
    ContentType.objects.clear_cache()


@pytest.fixture
def clerk(as_default, settings):
    return Clerk(settings)


@pytest.fixture
def elsewhere():
    """Runs work on another thread, with a connection of its own."""

    def closing(work):
        try:
            return work()
        finally:
            connections.close_all()

    with ThreadPoolExecutor(2) as pool:
        yield lambda work: pool.submit(closing, work)


def end_as_crashed(clerk):
    """What recovery does when it finds that a turn's lease has run out."""
    turn = Turn.objects.get(live_for__uuid=clerk.chat.conversation_id)
    endings.end(
        turn, endings.Ending(status=Turn.Status.INTERRUPTED, error_code="turn_interrupted"), {turn.actor_id: None}
    )


def test_a_batch_is_saved_and_undone(clerk):
    before = stored(clerk.first)
    values = {"labels": [clerk.blue.pk], "booked": "2026-05-01 10:00", "price": 3, "urgent": False}
    clerk.propose(change(clerk.first, **values), add("shipment", client=clerk.client.pk))
    assert clerk.call["undoable"] and clerk.approve()["undoable"] and stored(clerk.first)["price"] == 3
    assert clerk.undo() is None and stored(clerk.first) == before and clerk.client.shipments.count() == 2
    clerk.save(delete(clerk.first))
    clerk.wire(data(shipment={"CHANGE": {"ACCESS": f"{HERE}.calm_shipments_for"}}))
    assert [clerk.propose(change(clerk.second, urgent=new, note="x"))["undoable"] for new in (False, True)] == [
        True,
        False,
    ]


def test_nobody_can_write_a_row_between_its_check_and_its_save(clerk, elsewhere, monkeypatch):
    def write():
        connection.cursor().execute(NO_WAITING[connection.vendor])
        Shipment.objects.filter(pk=clerk.second.pk).update(note="theirs")

    def plan_all(*args, real=saving.plan_all):
        tries.append(elsewhere(write).exception(20))
        return real(*args)

    tries = []
    monkeypatch.setattr(saving, "plan_all", plan_all)
    clerk.save(change(clerk.second, note="mine"))
    assert clerk.undo() is None and [type(error) for error in tries] == [OperationalError] * 2


def test_a_write_that_commits_while_the_batch_waits_for_its_lock_is_seen(clerk, elsewhere, monkeypatch):
    has_written, batch_begins = threading.Event(), threading.Event()

    def write():
        with transaction.atomic():
            Shipment.objects.filter(pk=clerk.second.pk).update(note="theirs")
            has_written.set()
            batch_begins.wait(20)

    def locking_rows(*args, real=saving.locking_rows):
        elsewhere(write)
        has_written.wait(20)
        batch_begins.set()
        return real(*args)

    clerk.propose(change(clerk.second, note="mine"))
    monkeypatch.setattr(saving, "locking_rows", locking_rows)
    assert clerk.approve()["changeState"] == "not_saved" and stored(clerk.second)["note"] == "theirs"
    assert "someone has changed" in clerk.told


def test_of_two_undos_at_once_one_counts(clerk, elsewhere, monkeypatch):
    call, together = clerk.save(change(clerk.second, note="mine")), threading.Barrier(2)

    def locking_rows(*args, real=saving.locking_rows):
        together.wait(20)
        return real(*args)

    monkeypatch.setattr(saving, "locking_rows", locking_rows)
    undos = [elsewhere(lambda: clerk.undo(call)) for _ in range(2)]
    assert sorted(undo.result(20) is None for undo in undos) == [False, True] and stored(clerk.second)["note"] == ""


def test_a_runner_that_was_taken_for_dead_saves_nothing(clerk, monkeypatch):
    def locking_rows(*args, real=saving.locking_rows):
        end_as_crashed(clerk)
        return real(*args)

    clerk.propose(add("shipment", client=clerk.client.pk))
    monkeypatch.setattr(saving, "locking_rows", locking_rows)
    call = clerk.approve()
    assert (call["state"], call["changeState"], clerk.client.shipments.count()) == ("interrupted", "proposed", 2)
    clerk.chat.ask("And?")
    assert "none of these changes was saved: add shipment.]" in changing.contexts[-1].history[-1].text


def test_a_batch_that_was_saved_just_before_a_crash_is_known_to_be_and_can_be_undone(clerk, monkeypatch):
    def apply(*args, real=batches.apply):
        result = real(*args)
        end_as_crashed(clerk)
        return result

    clerk.propose(add("shipment", client=clerk.client.pk))
    monkeypatch.setattr(batches, "apply", apply)
    call = clerk.approve()
    assert (call["state"], call["changeState"], clerk.client.shipments.count()) == ("interrupted", "saved", 3)
    clerk.chat.continue_answer(repeat=True)
    assert "all of these changes were saved" in changing.contexts[-1].prompt
    assert clerk.undo() is None and clerk.client.shipments.count() == 2


def test_a_batch_counts_as_saved_if_only_a_callback_after_its_commit_fails(clerk, monkeypatch):
    def save(self, **options):
        models.Model.save(self, **options)
        transaction.on_commit(lambda: 1 / 0)

    monkeypatch.setattr(Shipment, "save", save)
    assert clerk.save(change(clerk.second, note="mine"))["state"] == "done"
    service.undo(clerk.user, clerk.chat.conversation_id, clerk.call["toolCallId"])
    assert stored(clerk.second)["note"] == ""
