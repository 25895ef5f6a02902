"""Files in an S3 bucket, whose storage has no `.path`, with turns on a Celery worker that shares no disk."""

import base64
import os
import socket
from contextlib import ExitStack
from unittest.mock import patch

import pytest

from tests.support.object_storage import ObjectStorage
from tests.support.pictures import png
from tests.support.script import Call
from tests.support.services import Redis
from tests.support.site import Site
from tests.support.transcript import parts_of
from tests.support.waiting import PATIENCE, eventually

STATIC_STORAGE = "django.contrib.staticfiles.storage.StaticFilesStorage"


@pytest.fixture(scope="module")
def s3():
    with patch.dict(os.environ, ObjectStorage.env), ObjectStorage() as s3:
        yield s3


@pytest.fixture(scope="module")
def site(tmp_path_factory, provider, postgresql, s3):
    settings = {"STORAGES": {"chat": s3.new_bucket(), "staticfiles": {"BACKEND": STATIC_STORAGE}}}
    chat = {"FILE_STORAGE": "chat", "SCOPES": {"project": {"ATTACHMENTS": True}}}
    folder = tmp_path_factory.mktemp("bucket-site")
    with Redis() as redis:
        services = {"database": postgresql, "redis": redis, "broker": redis}
        with Site(folder, provider, chat=chat, settings=settings, env=s3.env, **services) as site:
            yield site


def on_its_own_disk(process, folder):
    """Every place where it could put a file becomes one that no other process knows."""
    folder.mkdir()
    process.stop()
    process.options["cwd"] = folder
    process.options["env"] |= {"TMPDIR": str(folder), "HOME": str(folder)}
    return process.launch()


def test_files_pass_between_web_and_worker_through_the_bucket_alone(site, s3, provider, join, tmp_path):
    before = s3.names()
    disks = tmp_path / "web", tmp_path / "worker"
    server, worker = map(on_its_own_disk, [site.server(wait=False), site.worker(wait=False)], disks)
    alice = join(server.start())
    worker.start()
    log = b"serial 4711\n" + b"an ordinary line\n" * 60_000 + b"the needle is 0815\n"
    files = [alice.upload("shot.png", png()).json, alice.upload("server.log", log).json]

    search = Call("read_attachment", file="server.log", search="needle")
    prompt = provider.script(search, None, Call("give", name="totals.csv", data=base64.b64encode(b"a,b").decode()))
    tab = alice.tab()
    tab.ask(prompt, files=[file["id"] for file in files])
    first, *_, last = map(str, provider.requests(prompt))
    assert "serial 4711" in first and "data:image/png;base64," in first
    assert "needle is 0815" not in first and "needle is 0815" in last

    (given,) = parts_of(tab.answer, "file")
    downloads = [alice.request("GET", file["url"]).body for file in [*files, given]]
    assert downloads == [png(), log, b"a,b"]
    assert set(downloads) <= set(s3.contents())
    assert [path for disk in disks for path in disk.rglob("*") if path.is_file()] == []

    assert alice.api("DELETE", f"conversations/{tab.conversation}/").status == 204
    eventually(lambda: s3.names() == before)


POOL = 6
# Python runs this as it starts. Once enough files have been read, a reader hangs, so that some uploads stay unread.
SITECUSTOMIZE = f"""
import glob, sys, time
if "readers" in sys.orig_argv and len(glob.glob("*/answer.json")) > {POOL}:
    time.sleep({PATIENCE})
"""


def begin(person, method, path, body=b"", content_type="text/plain"):
    """Send a whole request, and read nothing of the response."""
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.settimeout(PATIENCE)
    client.connect(("127.0.0.1", person.server.port))
    headers = {"Host": "site", "Cookie": person.cookie_header, "X-CSRFToken": person.csrf}
    headers |= {"Content-Type": content_type, "Content-Length": len(body)}
    lines = [f"{method} {path} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    client.sendall("\r\n".join(lines).encode() + body)
    return client


def test_no_request_holds_a_connection_while_it_waits(site, s3, join, tmp_path):
    database = site.settings["DATABASES"]["default"] | {"OPTIONS": {"pool": {"min_size": 1, "max_size": POOL}}}
    server = site.server("uvicorn", settings={"DATABASES": {"default": database}}, wait=False)
    (tmp_path / "sitecustomize.py").write_text(SITECUSTOMIZE)
    server.options["env"]["PYTHONPATH"] += f"{os.pathsep}{tmp_path}"
    alice = join(on_its_own_disk(server, disk := tmp_path / "web").start())
    url = alice.upload("large.log", b"an ordinary line\n" * 600_000).json["url"]
    route = f"/chat/api/project/scopes/{alice.scopes['project']}/files/"
    form = b'--x\r\nContent-Disposition: form-data; name="file"; filename="a.txt"\r\n\r\nhello\r\n--x--\r\n'

    with ExitStack() as clients:
        for _ in range(POOL + 1):  # These wait for their clients.
            assert clients.enter_context(begin(alice, "GET", url)).recv(12) == b"HTTP/1.1 200"
        s3.pause()
        clients.callback(s3.resume)
        for _ in range(POOL + 1):  # These wait for the storage,
            clients.enter_context(begin(alice, "GET", url))
        with ExitStack() as uploads:
            for _ in range(2 * POOL):  # and these for a reader.
                uploads.enter_context(begin(alice, "POST", route, form, "multipart/form-data; boundary=x"))
            eventually(lambda: len(list(disk.glob("*/original"))) == 2 * POOL)
            eventually(lambda: len(list(disk.glob("*/answer.json"))) == POOL + 1)
            assert alice.lever("entries") == []
        # Uploads that were read wait for the storage. The others go with their clients.
        eventually(lambda: len(list(disk.glob("*/original"))) < 2 * POOL)
        eventually(lambda: "the client has gone" in server.log)
