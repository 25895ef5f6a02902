"""Where files are kept, who gets them, and when they go."""

from datetime import timedelta
from io import BytesIO

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import Storage
from django.core.management import call_command
from django.db import transaction
from django.urls import set_script_prefix
from django.utils import timezone
from PIL import Image

from chat_scopes import File, checks, service
from chat_scopes.models import Discard, StoredFile
from chat_scopes.service.file_transfers import discard
from tests.files.conftest import files_of
from tests.support.documents import image
from tests.unit.conftest import refusal


class Bucket(Storage):
    """Has no `path`, chooses its own names, and can fail."""

    objects, fault = {}, None

    def exists(self, name):
        return name in self.objects

    def _save(self, name, content):
        if Bucket.fault and self.objects:
            raise Bucket.fault
        self.objects[name] = content.read()
        return name

    def get_available_name(self, name, max_length=None):
        return f"{name}-renamed"

    def _open(self, name, mode):
        return ContentFile(self.objects[name])

    def delete(self, name):
        if Bucket.fault:
            raise Bucket.fault
        self.objects.pop(name, None)


@pytest.fixture
def bucket(settings, configure, monkeypatch):
    settings.STORAGES = {**settings.STORAGES, "chat": {"BACKEND": f"{__name__}.Bucket"}}
    configure(FILE_STORAGE="chat")
    monkeypatch.setattr(Bucket, "objects", {})
    monkeypatch.setattr(Bucket, "fault", None)
    return Bucket


@pytest.fixture
def committing(django_capture_on_commit_callbacks):
    return lambda: django_capture_on_commit_callbacks(execute=True)


def upkeep():
    call_command("chat_scopes_upkeep", verbosity=0)


DELETIONS = {
    "delete": (lambda chat: service.delete(chat.user, chat.conversation_id), 1),
    "clear": (lambda chat: service.clear(chat.user, chat.conversation_id), 1),
    "object": (lambda chat: type(chat.scope).objects.all().delete(), 0),
    "user": (lambda chat: type(chat.user).objects.all().delete(), 0),
}


@pytest.mark.parametrize(("delete", "unsent_left"), DELETIONS.values(), ids=DELETIONS)
def test_files_go_after_commit(chat, parrot, upload, bucket, committing, delete, unsent_left):
    chat.ask("read", files=[File(name="a.txt", data="alpha")])
    upload()
    assert parrot.contexts[0].files[0].text == "alpha"
    with committing(), transaction.atomic():
        delete(chat)
        transaction.set_rollback(True)
    with committing():
        delete(chat)
        assert len(bucket.objects) == 4
    assert (len(bucket.objects), StoredFile.objects.count()) == (2 * unsent_left, unsent_left)
    assert not Discard.objects.exists()


def test_upkeep_deletes_what_was_never_sent(chat, parrot, upload, disk):
    chat.ask("kept", files=[File(name="kept", data="a")])
    for name in ("fresh", "stale"):
        upload(name=name)
    StoredFile.objects.filter(name="stale").update(unsent_since=timezone.now() - timedelta(hours=73))
    upkeep()
    assert {file.name for file in StoredFile.objects.all()} == {"kept", "fresh"} and len(disk()) == 4


def test_a_storage_outage_leaves_nothing_for_good(user, upload, bucket, committing):
    bucket.fault = ConnectionError()
    assert refusal(upload) == "unavailable" and len(bucket.objects) == 1
    bucket.fault = None
    file = upload()
    bucket.fault = ConnectionError()
    with committing():
        discard(user, file.id)
    upkeep()
    assert len(bucket.objects) == 3
    bucket.fault = None
    upkeep()
    assert len(bucket.objects) == 1  # An upload may still be under way, until an hour has passed.
    Discard.objects.update(due_at=0)
    upkeep()
    assert not (bucket.objects or Discard.objects.exists())


def post(client, project, data, name="a.txt"):
    return client.post(f"/chat/api/project/scopes/{project.pk}/files/", {"file": ContentFile(data, name)})


def post_raw(client, project, data, disposition="attachment; filename=a.txt", **environ):
    route, headers = f"/chat/api/project/scopes/{project.pk}/files/", {"Content-Disposition": disposition}
    return client.post(route, data, "application/octet-stream", headers=headers, **environ)


def test_a_file_may_be_the_whole_body(client, user, project, configure, disk):
    client.force_login(user)
    data = b"More than Django reads of a body.\n" * 100_000
    file = post_raw(client, project, data, "attachment; filename*=UTF-8''Gr%C3%B6%C3%9Fe%3B%22it's%22%20(1).txt").json()
    assert file["name"] == 'Größe;"it\'s" (1).txt' and client.get(file["url"]).getvalue() == data

    stored = disk()
    for header in ("", "attachment", "attachment; filename*=undefined''a"):
        assert post_raw(client, project, b"a", header).json()["field"] == "file"
    hung_up = {"CONTENT_LENGTH": "9", "wsgi.input": BytesIO(b"half")}
    assert "did not arrive whole" in post_raw(client, project, b"half", **hung_up).json()["message"]
    configure(MAX_FILE_BYTES=10)
    assert [post_raw(client, project, b"a" * size).status_code for size in (11, 100_000)] == [413, 413]
    strict = type(client)(enforce_csrf_checks=True)
    strict.force_login(user)
    assert post_raw(strict, project, b"a").status_code == 403
    assert disk() == stored


def test_the_routes(client, user, stranger, project, configure):
    assert post(client, project, b"a").status_code == 403
    client.force_login(user)
    page = post(client, project, b"<svg><script>alert(1)</script></svg>", "Größe;x=案.svg").json()
    assert page.keys() == {"id", "name", "mediaType", "size", "url"} and page["name"] == "Größe;x=案.svg"
    served = client.get(page["url"])
    assert served.getvalue().startswith(b"<svg>") and served["Content-Type"] == "application/octet-stream"
    assert served["Content-Disposition"] == "attachment; filename*=utf-8''Gr%C3%B6%C3%9Fe%3Bx%3D%E6%A1%88.svg"
    assert (served["X-Content-Type-Options"], served["Cache-Control"]) == ("nosniff", "no-store")
    assert client.get(page["url"], {"thumbnail": "true"}).status_code == 404

    shot = post(client, project, image(size=(2000, 1000)), "shot.html").json()
    for url, media_type, size in ((shot["url"], "png", (2000, 1000)), (shot["thumbnailUrl"], "webp", (640, 320))):
        served = client.get(url)
        assert (served["Content-Type"], served["Content-Disposition"][:6]) == (f"image/{media_type}", "inline")
        assert Image.open(BytesIO(served.getvalue())).size == size

    route = f"/chat/api/project/scopes/{project.pk}/files/"
    assert client.post(route, {"other": "x"}).json()["field"] == "file"
    assert client.post(route, {}, "application/json").status_code == 400
    configure(MAX_FILE_BYTES=10)
    assert [post(client, project, b"a" * size).status_code for size in (11, 100_000)] == [413, 413]

    service.send(user, "", scope=project, files=[shot["id"]])
    assert [client.delete(file["url"]).status_code for file in (shot, page, page)] == [409, 204, 404]
    project.members.set([stranger])
    assert client.get(shot["url"]).status_code == post(client, project, b"a").status_code == 404
    client.force_login(stranger)
    assert client.get(shot["url"]).status_code == client.delete(shot["url"]).status_code == 404


def test_an_address_begins_with_its_readers_prefix(chat, parrot):
    chat.ask("read", files=[File(name="a.txt", data="alpha")])
    set_script_prefix("/portal/")
    try:
        sent = chat.messages[0].model_dump()["parts"][1]
    finally:
        set_script_prefix("/")
    assert sent["url"] == f"/portal/chat/api/files/{files_of(chat.messages[0])[0]['id']}/"


def test_the_checks_name_a_missing_extra_and_an_unknown_storage(configure, monkeypatch):
    assert checks.check_settings() == []
    monkeypatch.setattr("chat_scopes.files.uploads.LIBRARIES", ["no_such_reader"])
    configure(FILE_STORAGE="defalt")
    hints = {problem.id: problem.hint for problem in checks.check_settings()}
    assert "[files]" in hints["chat_scopes.E009"] and "'default'" in hints["chat_scopes.E003"]
