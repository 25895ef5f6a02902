"""The images that a tool gives the model are kept in the storage, not in the turn's row."""

import json
from io import BytesIO
from random import Random
from zipfile import ZipFile

import pytest
from asgiref.sync import async_to_sync
from django.core.files.storage import FileSystemStorage
from pydantic_ai import Agent, BinaryContent, ToolReturn

from chat_scopes import service
from chat_scopes.files import state_media
from chat_scopes.models import StoredFile, Turn
from chat_scopes.service.file_transfers import download
from chat_scopes.testing import ScriptedModel, call
from chat_scopes.values.memory import Memory, State
from tests.unit.conftest import refusal

PICTURES = [BinaryContent(Random(seed).randbytes(100_000), media_type="image/png") for seed in range(2)]


@pytest.fixture
def looked(chat, configure):
    """Calling it makes the first turn."""
    agent = Agent()
    agent.tool_plain(name="look")(lambda: ToolReturn(PICTURES[0], content=["Also:", *PICTURES]))
    configure(agent=agent)
    chat.model = ScriptedModel(call("look"), "Seen.", "Still.")
    return lambda: chat.ask("look")


def remembered(chat):
    assert chat.ask("and now?").text == "Still."
    contents = [
        part.content for message in chat.model.requests[-1] for part in message.parts if hasattr(part, "content")
    ]
    items = [item for content in contents for item in (content if isinstance(content, list) else [content])]
    return [
        getattr(item, "data", item) for item in items if isinstance(item, BinaryContent) or item == state_media.LOST
    ]


ALL = [PICTURES[0].data, PICTURES[0].data, PICTURES[1].data]


def test_each_is_stored_once_comes_back_and_goes_with_its_conversation(
    chat, looked, disk, django_capture_on_commit_callbacks
):
    looked()
    assert len(Turn.objects.get().history) < 10_000 and len(disk()) == 2
    assert remembered(chat) == ALL
    assert refusal(download, chat.user, StoredFile.objects.first().uuid) == "access_denied"
    for internal, count in ((False, 0), (True, 2)):
        service.export_user(chat.user, archive := BytesIO(), internal=internal)
        assert sum(name.startswith("files/") for name in ZipFile(archive).namelist()) == count
    with django_capture_on_commit_callbacks(execute=True):
        service.delete(chat.user, chat.conversation_id)
    assert disk() == []


def test_the_model_is_told_of_one_that_is_lost(chat, looked, disk):
    looked()
    for path in disk():
        path.unlink()
    assert remembered(chat) == [state_media.LOST] * 3


def fail(*arguments):
    raise PermissionError


def test_if_the_storage_fails_they_stay_in_the_row_as_in_earlier_releases(chat, looked, monkeypatch):
    monkeypatch.setattr(FileSystemStorage, "_save", fail)
    looked()
    assert list(json.loads(Turn.objects.get().history)) == list(json.loads(State(format="", data=0).dumps()))
    assert remembered(chat) == ALL


def test_a_graphs_blocks_come_back_and_a_long_string_is_never_dropped_for_an_outage(chat, parrot, monkeypatch):
    chat.ask("hi")
    Turn.objects.update(status="running")
    monkeypatch.setattr(state_media, "LARGEST_STRING", 1000)
    block = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 100_000}}
    turn, state = Turn.objects.get(), State(format="graph", data={"values": "x" * 100_000, "content": [block]})
    async_to_sync((keeper := state_media.StateKeeper(turn)).keep)(state)
    memory, restored = Memory(exchanges=[], prompt="", summarised_state=keeper.latest), state_media.restored
    assert len(keeper.latest) < 1000
    assert async_to_sync(restored)(memory, turn.conversation_id).last_state("graph") == state
    monkeypatch.setattr(FileSystemStorage, "_open", fail)
    assert refusal(async_to_sync(restored), memory, turn.conversation_id) == "unavailable"
