"""Upkeep deletes the conversations whose object has had no row for a week, and no others."""

from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import call_command
from django.db import connection
from django.db.models import F, Manager
from django.test.utils import CaptureQueriesContext

from chat_scopes.models import Conversation, Message
from chat_scopes.upkeep import orphans
from tests.site.workshop.models import Project
from tests.unit.upkeep.test_cascades import fill


def upkeep(days_later=0):
    Conversation.objects.update(orphaned_at=F("orphaned_at") - timedelta(days=days_later))
    call_command("chat_scopes_upkeep", stdout=(said := StringIO()))
    return said.getvalue()


def sql(statement, *parameters):
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters)


def drop_row(project):
    sql("DELETE FROM workshop_project WHERE id = %s", project.pk)


@pytest.fixture
def lost(user):
    """One of two projects with a conversation. It went by raw SQL, and upkeep has noticed."""
    lost, _kept = fill(user, 2)
    drop_row(lost)
    upkeep()
    return lost


def test_they_go_after_a_week(lost):
    assert "pruned: 0" in upkeep(days_later=6.9)
    assert "pruned: 1" in upkeep(days_later=0.1)
    assert Conversation.objects.get().scope_key != str(lost.pk) and Message.objects.count() == 2


def test_the_week_starts_again_after_the_row_has_been_back(lost):
    lost.save()
    upkeep(days_later=6)
    drop_row(lost)
    upkeep()
    assert "pruned: 0" in upkeep(days_later=6)
    assert "pruned: 1" in upkeep(days_later=1)


def test_a_row_that_came_back_counts_even_if_no_round_has_sampled_it(lost, monkeypatch):
    monkeypatch.setattr(orphans, "CHECKED_PER_ROUND", 0)
    lost.save()
    assert "pruned: 0" in upkeep(days_later=8)
    assert not Conversation.objects.exclude(orphaned_at=None).exists()


@pytest.mark.parametrize("rewiring", [{"kind": "renamed"}, {"kind": "notebook"}, {"scope_key": "-"}])
def test_a_kind_that_is_not_wired_as_it_was_loses_nothing(lost, rewiring):
    Conversation.objects.update(**rewiring)
    upkeep(days_later=8)
    upkeep(days_later=8)
    assert Conversation.objects.count() == 2


def test_rows_that_every_manager_hides_are_not_gone(user, monkeypatch):
    fill(user, 1)
    hide = Manager.get_queryset
    monkeypatch.setattr(
        Manager, "get_queryset", lambda self: hide(self).none() if self.model is Project else hide(self)
    )
    assert not (Project.objects.exists() or Project._base_manager.exists())
    upkeep()
    assert "pruned: 0" in upkeep(days_later=8)


@pytest.mark.django_db(databases=["default", "other"])
def test_a_row_in_a_database_that_only_access_knows_is_not_gone(lost, configure):
    lost.save(using="other")
    configure(access=lambda user: Project.objects.using("other").filter(members=user))
    assert "pruned: 0" in upkeep(days_later=8)


def test_a_query_that_fails_deletes_nothing_and_other_kinds_go_on(lost, user, caplog):
    Conversation.objects.create(owner=user, kind="topic", scope_key="gone")
    upkeep()
    sql("ALTER TABLE workshop_project RENAME TO elsewhere")
    assert "pruned: 1" in upkeep(days_later=8)
    assert [conversation.kind for conversation in Conversation.objects.all()] == ["project"] * 2
    assert "objects of the kind project" in caplog.text


def test_a_round_is_bounded_and_rounds_together_cover_all(user, monkeypatch):
    monkeypatch.setattr(orphans, "CHECKED_PER_ROUND", 10)
    fill(user, 30)
    sql("DELETE FROM workshop_project")
    with CaptureQueriesContext(connection) as queries:
        orphans.sweep()
    unmarked = Conversation.objects.filter(orphaned_at=None)
    assert unmarked.count() == 20 and len(queries) < 20
    assert any(orphans.sweep() == 0 and not unmarked.exists() for _ in range(200))
