"""An error is stored as a code, whatever language its writer was in, and is translated for its reader."""

from importlib import import_module

import pytest
from django.utils import translation

from chat_scopes.models import Task, Turn
from chat_scopes.service import schedules
from chat_scopes.upkeep import rounds
from chat_scopes.values.error_texts import dumps, loads, translate
from tests.unit.conftest import ask


@pytest.mark.parametrize(
    ("stored", "german"),
    [
        ("The answer was interrupted by a restart.", "Die Antwort wurde durch einen Neustart unterbrochen."),
        ("An answer can take at most 0.5 seconds.", "Eine Antwort darf höchstens 0.5 Sekunden dauern."),
        ("Paused after 3 failed runs in a row.", "Nach 3 fehlgeschlagenen Ausführungen in Folge pausiert."),
        (
            "You have used your budget of 10 tokens a day. It lifts at 2030-01-31 00:00 UTC.",
            "Sie haben Ihr Budget von 10 Tokens pro Tag verbraucht. Ab 2030-01-31 00:00 UTC geht es weiter.",
        ),
        ("100% %(unknown)s words", "100% %(unknown)s words"),
    ],
)
def test_a_migrated_sentence_is_translated_with_its_values(stored, german):
    migration = import_module("chat_scopes.migrations.0021_convert_old_rows")
    converted = migration.as_code(stored)
    assert migration.as_code(converted) == converted == dumps(loads(converted))
    assert translate(loads(converted)) == migration.as_english(converted) == stored
    with translation.override("de"):
        assert translate(loads(converted)) == german


def test_a_turn_on_a_german_site_stores_the_code(threads, parrot, settings, user, project):
    settings.LANGUAGE_CODE, parrot.fails = "de", True
    ask(user, project)
    assert Turn.objects.get().error_message.code == "error"


def test_a_task_that_upkeep_paused_tells_each_reader_why(parrot, chat, project):
    chat.ask("hi")
    Task.objects.create(
        conversation=Turn.objects.get().conversation, owner=chat.user, prompt="x", time_zone="UTC", run_at=1, due_at=1
    )
    project.members.clear()
    with translation.override("de"):
        rounds.run()
        assert schedules.describe(Task.objects.get()).pause_reason.startswith("Pausiert, weil")
    assert schedules.describe(Task.objects.get()).pause_reason.startswith("Paused because")
