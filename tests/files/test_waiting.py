"""Waits for a reader are bounded, and a wait for the storage holds up nobody who has no files."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.files.storage import FileSystemStorage

from chat_scopes import File, Refused, service
from chat_scopes.files import reader_process
from tests.site.workshop.models import Project
from tests.support.waiting import PATIENCE, eventually
from tests.unit.conftest import ask


class Line:
    """Real readers. One that is given a pipe for its file hangs until its client goes."""

    def __init__(self, folder, pool):
        self.readers, self.folder, self.pool, self.clients = reader_process.Readers(), folder, pool, []

    def send(self, user, *, hangs=False):
        self.clients.append(gone := threading.Event())
        (folder := self.folder / str(len(self.clients))).mkdir()
        os.mkfifo(folder / "original") if hangs else (folder / "original").write_text("hello")
        asked = threading.Event()
        result = self.pool.submit(self.readers.read, folder, "a.txt", user, lambda: asked.set() or gone.is_set())
        eventually(lambda: asked.is_set() or result.done())
        result.hang_up, result.folder = gone.set, folder
        return result


@pytest.fixture
def line(tmp_path):
    with ThreadPoolExecutor(10) as pool:
        yield (line := Line(tmp_path, pool))
        for gone in line.clients:
            gone.set()


def status(result):
    error = result.exception(PATIENCE)
    return error.status if isinstance(error, Refused) else result.result().media_type


def test_the_line_is_bounded_for_a_user_and_keeps_room_for_others(line, configure, monkeypatch):
    configure(MAX_FILES_PER_MESSAGE=2)
    monkeypatch.setattr(reader_process, "MAX_PROCESSES", 1)
    monkeypatch.setattr(reader_process, "MAX_WAITING", 6)
    first = line.send("alice", hangs=True)
    hers = [line.send("alice", hangs=True) for _ in range(3)]
    his = [line.send("bruno") for _ in range(2)]
    assert (status(hers[2]), status(his[1])) == ("rate_limited", "rate_limited")
    first.hang_up()
    assert status(his[0]) == "text/plain" and not hers[0].done()


def test_a_wait_ends(line, configure):
    line.send("alice", hangs=True)
    configure(MAX_READER_SECONDS=0.05)
    assert "Attach “a.txt” again" in str(line.send("alice").exception(PATIENCE))


def test_a_file_whose_client_has_gone_is_not_read(line):
    running, waiting = line.send("alice", hangs=True), line.send("alice")
    for upload in (waiting, running):
        upload.hang_up()
        assert status(upload) == "conflict"
    assert os.listdir(waiting.folder) == ["original"] and status(line.send("alice")) == "text/plain"


@pytest.mark.parametrize("work", ["_open", "_save"])
def test_a_slow_storage_takes_no_tool_thread(threads, user, stranger, project, upload, configure, monkeypatch, work):
    async def agent(context):
        yield f"{await Project.objects.acount()} project"
        if context.files:
            yield File(name="given.txt", data="given")

    def slowly(*arguments):
        waiting.append(arguments)
        assert go_on.wait(PATIENCE)
        return usual(*arguments)

    configure(agent=agent, TOOL_THREADS=1)
    project.members.add(stranger)
    ids, waiting, go_on, usual = [upload().id for _ in "ab"], [], threading.Event(), getattr(FileSystemStorage, work)
    monkeypatch.setattr(FileSystemStorage, work, slowly)
    hers = service.send(user, "read", scope=project, files=ids)
    try:
        eventually(lambda: len(waiting) == (2 if work == "_open" else 1))  # Her files are opened side by side.
        assert ask(stranger, project).text == "1 project"
    finally:
        go_on.set()
    assert service.wait(user, hers.conversation_id).status == "complete"
