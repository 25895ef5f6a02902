import runpy
import sys
from importlib.util import find_spec

import pytest
from django.core.management import call_command
from django.db import connection

from chat_scopes.apps import share_sqlite
from chat_scopes.checks import check_database, check_server, check_settings

ACCESS = "tests.site.workshop.access.projects_for"
GOOD = {"MODEL": "workshop.Project", "ACCESS": ACCESS, "AGENT": "tests.site.workshop.generator.answer"}


def wired(**changes):
    return {"SCOPES": {"project": {key: value for key, value in (GOOD | changes).items() if value is not None}}}


@pytest.mark.django_db(databases="__all__")
def test_the_test_site_is_sound_and_fully_migrated():
    assert check_settings() == check_server() == check_database() == []
    call_command("makemigrations", "chat_scopes", check=True, dry_run=True, verbosity=0)


@pytest.mark.parametrize(
    ("value", "code", "hint"),
    [
        ({}, "W001", "SCOPES"),
        (wired() | {"LEASE_SECOND": 3}, "E001", "'LEASE_SECONDS'"),
        (wired(info="x.y"), "E001", "'INFO'"),
        (wired(ACCESS=None), "E002", "no open default"),
        (wired() | {"LEASE_SECONDS": -1}, "E003", "greater than 0"),
        ([], "E003", "dictionary"),
        ({"SCOPES": {"my project": GOOD}}, "E003", "URLs"),
        (wired(MODEL="workshop.Projekt"), "E004", "'workshop.Project'"),
        (wired(MODEL="Project"), "E004", "'workshop.Project'"),
        (wired(ACCESS=ACCESS + "x"), "E005", "dotted path"),
        (wired() | {"TURN_WRAPPER": "nowhere"}, "E005", "dotted path"),
        (wired(AGENT=None), "E006", "LLM with FIELDS"),
        (wired(MODELS={"quick": {"LLM": "test"}}, LLM_FOR=ACCESS), "E006", "Keep one"),
        (wired(MODELS={"quick": {"LLM": "test", "LABLE": "Quick"}}), "E001", "'LABEL'"),
        (wired(MODELS={"quick": {"LLM": 5}}), "E003", "Pydantic AI Model"),
        (wired(MODELS=["test"]), "E003", "dictionary"),
        (wired(MODELS="nowhere"), "E005", "dotted path"),
        (wired(AGENT=None, LLM="test"), "E006", "LLM with FIELDS"),
        (wired(LLM="test"), "E006", "AGENT alone"),
        (wired(AGENT=ACCESS), "E007", "yields"),
        (wired(INFO="tests.unit.test_checks.ACCESS"), "E007", "function"),
        (wired(AGENT=None, LLM="test", FIELDS=["nmae"]), "E008", "'name'"),
        (wired(SEARCH=["nmae"]), "E008", "'name'"),
        (wired(TOOLS={"echo": {"TEMPLAT": "x.html"}}), "E001", "'TEMPLATE'"),
        (wired(TOOLS={"echo": {"LABEL": " "}}), "E003", "not blank"),
        (wired(TOOLS={"echo": {"TEMPLATE": "nowhere.html"}}), "E012", "exists and compiles"),
        (wired() | {"CARD_STYLESHEET": "nowhere.css"}, "W005", "static file"),
        (wired(MODEL=None, SEARCH=["name"]), "E002", "about no object"),
        (wired(LABEL=3), "E003", "text"),
        (wired(STARTERS=["Hello", " "]), "E003", "not blank"),
        (wired(STARTERS="What is new?"), "E005", "dotted path"),
        *[
            (wired() | {"LINK_PREFIXES": ["/", "/help", prefix]}, "E003", '"/tickets/"')
            for prefix in ("", "tickets/", "//tickets/", "https://example.com/", "/a/../", "/a/?b", "/a/*")
        ],
    ],
)
def test_each_mistake_has_a_number_and_a_hint(value, code, hint, settings):
    settings.CHAT_SCOPES = value
    (found,) = check_settings()
    assert found.id == f"chat_scopes.{code}" and hint in found.hint


@pytest.mark.parametrize("own", [{}, {"transaction_mode": None}, {"transaction_mode": "DEFERRED", "timeout": 1}])
def test_sqlite_gets_options_unless_the_host_has_set_them(monkeypatch, own):
    monkeypatch.setitem(connection.settings_dict, "OPTIONS", own)
    share_sqlite()
    assert connection.settings_dict["OPTIONS"] == {"transaction_mode": "IMMEDIATE", "timeout": 20} | own
    assert check_database() == []


def test_a_missing_extra_is_named(settings, monkeypatch):
    monkeypatch.setitem(sys.modules, "celery", None)
    settings.CHAT_SCOPES = wired() | {"RUNNER": "celery"}
    assert [(found.id, "[celery]" in found.hint) for found in check_settings()] == [("chat_scopes.E009", True)]


def test_a_missing_tasks_framework_is_named(settings, monkeypatch):
    for module in ("django.tasks", "django_tasks"):
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, "chat_scopes.runtime.django_task", raising=False)
    settings.CHAT_SCOPES = wired() | {"RUNNER": "tasks"}
    assert [(found.id, "django-tasks" in found.hint) for found in check_settings()] == [("chat_scopes.E009", True)]


def test_another_task_queue_can_import_our_tasks_without_celery(monkeypatch):
    monkeypatch.setitem(sys.modules, "celery", None)
    assert "shared_task" not in runpy.run_path(find_spec("chat_scopes.tasks").origin)
