"""Turns that begin in a short-lived process, and turns on a worker of Django's tasks framework."""

import sys

from tests.site import settings as defaults
from tests.support.process import Process, output_of
from tests.support.script import Call
from tests.support.services import Redis
from tests.support.site import Site
from tests.support.waiting import eventually

# So long that nothing here can be owed to recovery, or to a turn that upkeep sent again.
LONG_LEASE = {"LEASE_SECONDS": 600}


def test_the_answer_is_written_before_a_forked_child_a_pool_or_an_rq_job_ends(tmp_path, provider):
    chat = {"SCOPES": {"notebook": {"AGENT": "tests.site.workshop.jobs.echo"}}}
    with Redis() as redis, Site(tmp_path, provider, chat=chat) as site:
        output_of([sys.executable, "-m", "tests.site.workshop.jobs", redis.url], 180, **site.options())
        answers = site.execute("SELECT text, status FROM chat_scopes_message WHERE role = 'assistant' ORDER BY id")
    assert answers == [(prompt, "complete") for prompt in ("fork", "pool", "rq-spawn", "rq", "rq-atomic")]


def test_a_worker_of_djangos_tasks_runs_turns_and_finishes_them_when_it_is_stopped(tmp_path, provider, join):
    settings = {
        "INSTALLED_APPS": [*defaults.INSTALLED_APPS, "django_tasks_db"],
        "TASKS": {"chat_scopes": {"BACKEND": "django_tasks_db.DatabaseBackend", "QUEUES": ["turns"]}},
    }
    with Site(tmp_path, provider, chat=LONG_LEASE | {"RUNNER": "tasks"}, settings=settings) as site:
        command = "-m django db_worker --backend chat_scopes --queue-name turns --interval 0.1 --no-reload"
        worker = site.adopt(
            Process([sys.executable, *command.split()], site.next_log("tasks"), **site.options()), False
        )
        alice, first, second = join(site.server()), provider.gate(), provider.gate()

        tab = alice.tab().say(provider.script(Call("record", text="x"), "One", first))
        tab.wait_for_text("One")
        tab.say(provider.script("Two", second, " and three.")).sync()
        first.open()
        assert tab.ending() == "completed"
        second.wait_for_arrival()
        worker.child.terminate()
        second.open()
        assert (tab.ending(), tab.text) == ("completed", "Two and three.")
        assert alice.lever("entries") == [{"text": "x", "process": worker.pid}]
        eventually(lambda: not worker.running)
        assert site.execute("SELECT status FROM django_tasks_database_dbtaskresult") == [("SUCCESSFUL",)] * 2
