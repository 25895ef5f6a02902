"""What the smoke test says of parts that are broken or absent. `tests/docs/test_deployment.py` has a healthy site."""

from io import StringIO

import pytest
from celery import Celery
from django.core.management import CommandError, call_command
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from pydantic_ai.models import override_allow_model_requests
from pydantic_ai.models.test import TestModel

from chat_scopes.management import smoke_test
from chat_scopes.models import Probe
from chat_scopes.testing import ScriptedModel
from chat_scopes.upkeep import rounds
from tests.support.process import Port
from tests.support.script import Fail


def report(*arguments):
    """The command's lines by part, and its error if it failed."""
    output, error = StringIO(), None
    try:
        call_command("chat_scopes_smoke_test", *arguments, stdout=output)
    except CommandError as failure:
        error = str(failure)
    lines = output.getvalue().splitlines()
    return {line[8:].partition(":")[0]: line for line in lines}, error


@pytest.fixture
def dead_port():
    port = Port()
    yield port.number
    port.release()


def test_a_small_site_passes_and_says_what_it_left_out(threads, local_provider, configure):
    configure(UPKEEP=True)
    rounds.start()
    lines, error = report()
    verdicts = {part: line.split()[0] for part, line in lines.items()}
    assert error is None and verdicts["model of project"] == verdicts["upkeep"] == "ok"
    assert verdicts["model of notebook"] == verdicts["channel layer"] == verdicts["worker"] == "skipped"


def test_each_broken_part_is_named_with_its_cause(threads, local_provider, configure, settings, dead_port, monkeypatch):
    prompt = local_provider.script(title=[Fail(401, "Incorrect API key provided")])
    monkeypatch.setattr(smoke_test, "PROMPT", prompt)
    configure(UPKEEP=True, RUNNER="celery")
    hosts = [f"redis://127.0.0.1:{dead_port}"]
    settings.CHANNEL_LAYERS = {
        "default": {"BACKEND": "channels_redis.core.RedisChannelLayer", "CONFIG": {"hosts": hosts}}
    }
    monkeypatch.setattr("celery.current_app", Celery(broker="memory://", set_as_current=False, fixups=[]))
    with override_allow_model_requests(False):  # A request that is cancelled as it connects can leave its socket open.
        lines, error = report("--timeout=0.1")
    assert error == "Failed: model of project, channel layer, worker, upkeep."
    assert "No worker ran" in lines["worker"] and "with_chat()" in lines["upkeep"]
    assert not Probe.objects.exists()

    configure(RUNNER="inline")  # With nothing left that never answers, the other two can have all the time they need.
    rounds.start()
    lines, _ = report()
    assert "Incorrect API key" in lines["model of project"]
    assert "ConnectionError" in lines["channel layer"]


def test_each_offered_model_is_asked(threads, configure):
    configure(UPKEEP=True, models={name: {"LLM": TestModel(model_name=name)} for name in ("small", "large")})
    rounds.start()
    assert "small and large answered" in report()[0]["model of project"]


def test_a_missing_migration_is_named_and_llm_for_gets_a_user(threads, user, project, configure):
    asked = []
    configure(llm_for=lambda scope, user: asked.append((scope, user)) or ScriptedModel("OK"))
    recorder = MigrationRecorder(connection)
    newest = max(name for app, name in recorder.applied_migrations() if app == "chat_scopes")
    recorder.record_unapplied("chat_scopes", newest)
    try:
        (without, _), (lines, error) = report(), report("--user=alice")
    finally:
        recorder.record_applied("chat_scopes", newest)
    assert error == "Failed: database." and newest in lines["database"]
    assert "--user" in without["model of project"]
    assert lines["model of project"].startswith("ok") and asked == [(project, user)]
    assert report("--user=nobody") == ({}, "No user has the username 'nobody'.")
