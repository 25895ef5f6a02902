"""Servers that fork: Celery's prefork pool, with beat, and gunicorn with `--preload`."""

import os
import re
import signal

import pytest

from tests.support.script import Call, Pause
from tests.support.services import Redis
from tests.support.site import Site
from tests.support.transcript import outline, parts_of
from tests.support.waiting import eventually

# So long that nothing here can be owed to recovery, or to a turn that upkeep sent again.
LONG_LEASE = {"LEASE_SECONDS": 600}


def schedule(person, provider, prompt):
    """Have the agent schedule a yearly task, and return its conversation."""
    tab = person.tab()
    tab.say(provider.script(Call("schedule_task", prompt=prompt, cron="0 9 1 1 *", time_zone="UTC"))).ending()
    person.post(tab.conversation, f"approvals/{parts_of(tab.answer, 'tool')[0]['toolCallId']}", {"approved": True})
    assert tab.ending() == "completed"
    return tab


class TestPrefork:
    @pytest.fixture(scope="class")
    @classmethod
    def site(cls, tmp_path_factory, provider, postgresql):
        """Each task has a child of its own, and limits that no turn could keep. Only beat does upkeep."""
        limits = {"CELERY_WORKER_MAX_TASKS_PER_CHILD": 1, "CELERY_TASK_SOFT_TIME_LIMIT": 1, "CELERY_TASK_TIME_LIMIT": 2}
        options = {"database": postgresql, "chat": LONG_LEASE | {"UPKEEP": False}, "settings": limits}
        with Redis() as own, Site(tmp_path_factory.mktemp("prefork"), provider, broker=own, **options) as site:
            site.worker(2, pool="prefork", wait=False), site.server(wait=False)
            yield site

    @pytest.fixture
    def server(self, site):
        site.processes[0].start()
        return site.processes[1].start()

    def test_a_turn_outlasts_the_workers_limits_and_the_queued_one_follows_in_a_new_child(self, alice, provider):
        gate = provider.gate()
        tab = alice.tab().say(provider.script(Call("record", text="first"), "Slow", gate, Pause(2.5), " but whole."))
        tab.wait_for_text("Slow")
        tab.say(provider.script(Call("record", text="second"), "Next.")).sync()
        gate.open()
        assert [tab.ending(), tab.ending()] == ["completed"] * 2
        answers = [text for role, _, text in outline(alice.stored(tab.conversation)) if role == "assistant"]
        assert answers == ["Slow but whole.", "Next."]
        assert len({entry["process"] for entry in alice.lever("entries")}) == 2

    def test_beat_fires_a_due_task(self, site, alice, provider):
        tab = schedule(alice, provider, provider.script("On time."))
        site.execute("UPDATE chat_scopes_task SET due_at = 1")
        limits = {"soft_time_limit": 60, "time_limit": 90}  # A slow round would not keep the worker's own.
        upkeep = {"task": "chat_scopes.upkeep", "schedule": 1, "options": limits}
        site.beat(settings={"CELERY_BEAT_SCHEDULE": {"chat upkeep": upkeep}})
        assert (tab.ending(timeout=120), tab.text) == ("completed", "On time.")


def test_gunicorns_preloading_master_leaves_upkeep_and_turns_to_its_workers(tmp_path, provider, join):
    with Site(tmp_path, provider, chat=LONG_LEASE) as site:
        master = site.server("gunicorn", flags=["--preload"])
        person, gate = join(master), provider.gate()
        prompt = provider.script(Call("record", text="due"), "Half", gate, afterwards=["The rest."])
        tab = schedule(person, provider, prompt)
        site.execute("UPDATE chat_scopes_task SET due_at = 1")
        tab.wait_for_text("Half")
        worker = int(re.search(r"Booting worker with pid: (\d+)", master.log)[1])
        assert person.lever("entries") == [{"text": "due", "process": worker}]

        os.kill(worker, signal.SIGTERM)  # Its successor is forked later, and recovers the turn with no request.
        eventually(lambda: len(provider.requests(prompt)) == 3)
        answers = outline(person.settled(tab.conversation))[-2:]
        assert answers == [("assistant", "interrupted", "Half"), ("assistant", "complete", "The rest.")]
