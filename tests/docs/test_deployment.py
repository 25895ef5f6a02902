"""The deployment page as printed: nginx, either server, PostgreSQL, Redis and a worker. Only the ports differ."""

import copy
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.docs.manual import blocks
from tests.hosts.newcomer import SAMPLE_DATA, ada_at
from tests.support.nginx import Nginx
from tests.support.process import Process
from tests.support.waiting import eventually

PAGE = "deployment.md"
SERVERS = {line.split()[0]: line for line in blocks(PAGE, "sh", "The server")[0].splitlines()}
IDLE = "Conversation.objects.create(owner=ada, kind='ticket', scope_key='1', updated_at='2001-01-01 00:00Z')"


class Worker(Process):
    def ready(self):
        return "[queues]" in self.log


@pytest.fixture(scope="module")
def production(desk, postgresql, redis):
    project, database = copy.copy(desk), postgresql.create()
    project.env = desk.env | {
        "DJANGO_SETTINGS_MODULE": "mysite.production",
        "ALLOWED_HOSTS": "127.0.0.1",
        "REDIS_URL": redis.url,
        "PGDATABASE": database["NAME"],
        "PGHOST": database["HOST"],
        "PGPORT": str(database["PORT"]),
        "PGUSER": database["USER"],
        "C_FORCE_ROOT": "1",
    }
    project.manage("migrate", "--skip-checks")
    project.shell(SAMPLE_DATA + IDLE)
    return project


@pytest.fixture(scope="module")
def worker(production):
    command = [sys.executable, "-m", *blocks(PAGE, "sh", "Celery")[0].split()]
    with Worker(command, production.folder / "worker.log", cwd=production.folder, env=production.env) as worker:
        yield worker


@pytest.fixture(scope="module", params=SERVERS)
def proxy(request, production, tmp_path_factory):
    with (
        production.server(f"-m {SERVERS[request.param].replace('--port 8000', '--port {port}')}") as server,
        Nginx(tmp_path_factory.mktemp("nginx"), server.port) as nginx,
    ):
        yield nginx


@pytest.fixture
def ada(proxy, worker):
    worker.start()
    with ada_at(proxy) as ada:
        yield ada


def test_a_turn_streams_from_the_worker_through_nginx(ada, provider, worker):
    gate = provider.gate()
    tab = ada.tab(kind="ticket").say(provider.script("Hel", gate, "lo"))
    tab.wait_for_text("Hel")
    gate.open()
    assert (tab.ending(), tab.text) == ("completed", "Hello")
    assert f"turn started conversation_id={tab.conversation} workflow_id=" in worker.log
    assert ada.post(tab.conversation, "clear").status == 204
    with pytest.raises(InvalidStatus, match="403"):
        ada.tab(kind="ticket", headers={"Origin": "http://127.0.0.1"})


def test_the_size_flags_admit_the_longest_message_and_no_larger_frame(ada):
    tab = ada.tab(kind="ticket")
    assert tab.refused("message", content="😀" * 100_001)["status"] == "too_large"
    with suppress(ConnectionClosed):
        tab.socket.send(json.dumps({"type": "ping", "content": "x" * 1_300_000}))
    with pytest.raises(ConnectionClosed):
        tab.read()


def test_the_upkeep_commands_run_and_only_the_second_prunes(production):
    outputs = [production.run(*line.split()[1:]) for line in blocks(PAGE, "sh", "Upkeep")]
    assert [output.split()[-1] for output in outputs] == ["0.", "1."]


def test_the_smoke_test_finds_every_part_working(production, worker):
    worker.start()
    lines = production.run(*blocks(PAGE, "sh", "The smoke test")[0].split()[1:]).splitlines()
    working = {line.split()[1].strip(":") for line in lines if line.startswith("ok")}
    assert working >= {"database", "model", "channel", "worker", "upkeep"}, lines


def test_beat_names_a_task_that_the_worker_has(production):
    code = (
        "from mysite import celery_app as app; app.loader.import_default_modules();"
        "print([app.tasks[entry['task']].apply().state for entry in app.conf.beat_schedule.values()])"
    )
    assert production.shell(code) == "['SUCCESS']"


def test_a_worker_finishes_its_turns_before_it_obeys_sigterm(production, provider, worker):
    worker.start()
    gate = provider.gate()
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(production.manage, "ask", "1", provider.script("Hel", gate, "lo"))
        gate.wait_for_arrival(timeout=120)
        worker.child.terminate()
        eventually(lambda: "Warm shutdown" in worker.log)
        gate.open()
        assert answer.result() == "Hello\n"
    assert worker.child.wait(60) == 0
