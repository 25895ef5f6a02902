"""django-storages against an S3 server. It downloads at the first read, and raises boto's errors."""

import pytest
from django.core.files.storage import storages

from chat_scopes import File
from chat_scopes.models import StoredFile
from chat_scopes.testing import ScriptedModel, call
from tests.files.conftest import files_of, notices
from tests.support.object_storage import BUCKET, ObjectStorage
from tests.unit.conftest import tools

LOG = "serial 4711\n" + "an ordinary line\n" * 5000


@pytest.fixture(scope="module")
def s3():
    with ObjectStorage() as s3:
        yield s3


@pytest.fixture
def archive(s3, settings, configure, monkeypatch):
    """Puts files in the bucket. Calling it archives one form of a file, which then opens but cannot be downloaded."""
    for name, value in s3.env.items():
        monkeypatch.setenv(name, value)
    settings.STORAGES = {**settings.STORAGES, "chat": s3.new_bucket()}
    configure(FILE_STORAGE="chat", CONTEXT_TOKENS=10_000)

    def archive(form):
        with s3.client() as client:
            key = StoredFile.objects.get().forms[form]["name"]
            client.put_object(Bucket=BUCKET, Key=key, Body=b"archived", StorageClass="GLACIER")

    yield archive
    storages["chat"].connection.meta.client.close()


def test_a_later_turn_needs_only_the_start_and_goes_on_if_the_rest_fails(chat, archive):
    chat.model = ScriptedModel("ok", call("read_attachment", file="a.log", search="line"), "I cannot read on.")
    chat.ask("read", files=[File(name="a.log", data=LOG)])
    archive("text")
    answer = chat.ask("and the rest?")
    assert "serial 4711" in str(chat.model.requests[-1]) and notices(chat.messages[0]) == ["shortened"]
    assert answer.status == "complete" and "could not be loaded" in tools(answer)[0]["output"]


def test_a_download_that_fails_says_so_before_it_begins(chat, parrot, client, archive):
    chat.ask("read", files=[File(name="a.txt", data="alpha")])
    client.force_login(chat.user)
    url = files_of(chat.messages[0])[0]["url"]
    assert client.get(url).getvalue() == b"alpha"
    archive("original")
    failed = client.get(url)
    assert (failed.status_code, failed.json()["status"]) == (503, "unavailable")
    storages["chat"].delete(StoredFile.objects.get().forms["original"]["name"])
    assert client.get(url).status_code == 404
