import pytest

from chat_scopes import service
from chat_scopes.testing import ChatClient
from tests.unit import conftest as unit

configure, parrot, project, stranger = unit.configure, unit.parrot, unit.project, unit.stranger
threads, user = unit.threads, unit.user


@pytest.fixture(autouse=True)
def disk(settings, tmp_path, configure):
    """Turns attachments on. Calling it lists what the storage holds."""
    settings.MEDIA_ROOT = tmp_path / "media"
    configure(attachments=True)
    return lambda: [path for path in settings.MEDIA_ROOT.rglob("*") if path.is_file()]


@pytest.fixture
def chat(user, project):
    return ChatClient(user, project)


@pytest.fixture
def upload(user, project):
    return lambda data=b"hello", name="a.txt": service.upload(user, name, data, scope=project)


def files_of(message):
    return [part for part in message.parts if part["type"] == "file"]


def notices(message):
    return [part.get("notice") for part in files_of(message)]
