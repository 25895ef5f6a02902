"""On a site with no MEDIA_ROOT, Django puts files below the working directory."""

from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from chat_scopes import File
from chat_scopes.models import Discard, FileFolder
from chat_scopes.store import storage
from chat_scopes.upkeep import rounds
from tests.files.conftest import files_of

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def work_in(settings, monkeypatch, tmp_path):
    def work_in(name):
        (tmp_path / name).mkdir(exist_ok=True)
        monkeypatch.chdir(tmp_path / name)
        settings.MEDIA_ROOT = ""  # This also makes the storage forget its location, as in a new process.

    work_in("web")
    return work_in


@pytest.fixture
def stored(tmp_path):
    return lambda: [path.relative_to(tmp_path).parts[0] for path in tmp_path.glob("*/chat-files/*")]


def erase():
    call_command("chat_scopes_erase_user", "alice", "--noinput", stdout=(printed := StringIO()))
    return printed.getvalue()


def test_a_process_elsewhere_reads_saves_and_erases_in_the_same_folder(chat, parrot, upload, work_in, stored):
    chat.ask("read", files=[File(name="a.txt", data="alpha")])
    work_in("worker")
    chat.retry()
    upload()
    assert parrot.contexts[-1].files[0].text == "alpha" and stored() == ["web"] * 4
    assert chat.download(files_of(chat.messages[0])[0]) == b"alpha"
    work_in("operator")
    assert "Erased" in erase() and stored() == []


@pytest.mark.parametrize("found_by", ["upkeep", "BASE_DIR"])
def test_an_earlier_releases_files_are_found(upload, work_in, stored, settings, tmp_path, found_by):
    upload()
    FileFolder.objects.all().delete()
    if found_by == "upkeep":
        rounds.delete_files()
    else:
        settings.BASE_DIR = tmp_path / "web"
    work_in("operator")
    assert "Erased" in erase() and stored() == []


@pytest.mark.parametrize("media_root", ["", "not-mounted"])
def test_an_erasure_fails_for_as_long_as_it_cannot_see_the_files(
    upload, work_in, stored, settings, tmp_path, media_root
):
    upload()
    FileFolder.objects.all().delete()
    work_in("operator")
    settings.MEDIA_ROOT = media_root and tmp_path / media_root
    for _again in range(2):
        with pytest.raises(CommandError, match="yet to delete"):
            erase()
    assert len(stored()) == 2
    work_in("web")
    rounds.delete_files()
    work_in("operator")
    assert "Erased" in erase() and stored() == []


def test_upkeep_gives_up_on_a_lost_file_after_a_week(user, work_in, caplog):
    storage.discard(["chat-files/lost"], user.pk)
    rounds.delete_files()
    assert Discard.objects.update(due_at=0) == 1
    rounds.delete_files()
    assert not Discard.objects.exists() and "not been found in a week" in caplog.text
