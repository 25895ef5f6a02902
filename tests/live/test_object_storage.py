"""Files in an S3 bucket, whose storage has no `.path`, with turns on a Celery worker that shares no disk."""

import base64

import pytest

from tests.support.object_storage import ObjectStorage
from tests.support.pictures import png
from tests.support.script import Call
from tests.support.services import Redis
from tests.support.site import Site
from tests.support.transcript import parts_of
from tests.support.waiting import eventually

STATIC_STORAGE = "django.contrib.staticfiles.storage.StaticFilesStorage"


@pytest.fixture
def s3(monkeypatch):
    for name, value in ObjectStorage.env.items():
        monkeypatch.setenv(name, value)
    with ObjectStorage() as s3:
        yield s3


@pytest.fixture
def site(tmp_path, provider, postgresql, s3):
    settings = {"STORAGES": {"chat": s3.new_bucket(), "staticfiles": {"BACKEND": STATIC_STORAGE}}}
    chat = {"FILE_STORAGE": "chat", "SCOPES": {"project": {"ATTACHMENTS": True}}}
    with Redis() as redis:
        services = {"database": postgresql, "redis": redis, "broker": redis}
        with Site(tmp_path, provider, chat=chat, settings=settings, env=s3.env, **services) as site:
            yield site


def on_its_own_disk(process, folder):
    """Every place where it could put a file becomes one that no other process knows."""
    folder.mkdir()
    process.stop()
    process.options["cwd"] = folder
    process.options["env"] |= {"TMPDIR": str(folder), "HOME": str(folder)}
    return process.launch()


def test_files_pass_between_web_and_worker_through_the_bucket_alone(site, s3, provider, join, tmp_path):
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
    eventually(lambda: not s3.names())
