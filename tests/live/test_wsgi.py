"""The site under WSGI servers, with no socket and no Redis."""

import os
import signal

import pytest

from tests.frontends.test_streams import body, scope
from tests.support.events import Events
from tests.support.poller import poller_of
from tests.support.script import Call
from tests.support.site import Site
from tests.support.transcript import outline, parts_of
from tests.support.waiting import eventually

# So long that a turn can move only by being handed over.
LONG_LEASE = {"LEASE_SECONDS": 600}
THREADS = ["--threads", "4"]


@pytest.mark.parametrize(
    ("program", "flags", "recycle"),
    [
        ("gunicorn-wsgi", [], signal.SIGTERM),
        ("gunicorn-wsgi", ["--preload", *THREADS], signal.SIGTERM),
        ("uwsgi", [], signal.SIGHUP),
        pytest.param("gunicorn-wsgi", ["--preload"], signal.SIGTERM, marks=pytest.mark.slow),
        pytest.param("gunicorn-wsgi", THREADS, signal.SIGTERM, marks=pytest.mark.slow),
        pytest.param("uwsgi", ["--lazy-apps", *THREADS], signal.SIGHUP, marks=pytest.mark.slow),
    ],
    ids=["sync", "gthread, preloaded", "uWSGI", "sync, preloaded", "gthread", "uWSGI, lazy and threaded"],
)
def test_a_recycled_worker_hands_over_to_one_that_does_upkeep_before_any_request(
    program, flags, recycle, tmp_path, provider, join
):
    with Site(tmp_path, provider, chat=LONG_LEASE) as site:
        server = site.server(program, flags=flags)
        person, due = join(server), provider.script(Call("record", text="due"), "On time.")
        tab = poller_of(person).say(
            provider.script(Call("schedule_task", prompt=due, cron="0 9 1 1 *", time_zone="UTC"))
        )
        assert tab.ending() == "awaiting_approval"
        person.post(tab.conversation, f"approvals/{parts_of(tab.answer, 'tool')[0]['toolCallId']}", {"approved": True})
        assert tab.ending() == "completed"

        prompt = provider.script(Call("record", text="first"), "Half", provider.gate(), afterwards=["The rest."])
        tab.say(prompt).wait_for_text("Half")
        os.kill(person.lever("entries")[0]["process"], recycle)
        eventually(lambda: len(provider.requests(prompt)) == 3)
        site.execute("UPDATE chat_scopes_task SET due_at = 1")
        eventually(lambda: len(provider.requests(due)) == 2)

        assert [tab.ending() for _ in range(3)] == ["turn_interrupted", "completed", "completed"]
        answers = [(status, text) for role, status, text in outline(tab.messages) if role == "assistant"]
        assert answers[-3:] == [("interrupted", "Half"), ("complete", "The rest."), ("complete", "On time.")]
        workers = {entry["process"] for entry in person.lever("entries")}
        assert len(workers) == 2 and server.pid not in workers

        gate = provider.gate()
        with Events(
            person, f"{scope(person)}ai-sdk/", body("ai-sdk", provider.script("As it ", gate, "comes."))
        ) as stream:
            stream.until("text-delta")
            gate.open()
            stream.until("finish")
        assert "Traceback" not in server.log
