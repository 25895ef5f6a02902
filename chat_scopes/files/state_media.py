"""Keeps the images and documents in a backend's state in the file storage, since a row has no room for them.

The stored state has a stand-in in the place of each, and lists those places under `PIECES`. So it is valid also without
the storage, and a backend needs to know nothing of this.
"""

import asyncio
import json
import logging
from dataclasses import replace
from functools import reduce
from hashlib import sha256
from operator import getitem
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from chat_scopes.models import StoredFile, Turn
from chat_scopes.store import files, storage
from chat_scopes.store.database import OUTAGE, atomic
from chat_scopes.values.errors import Refused, unavailable
from chat_scopes.values.memory import Memory, State
from chat_scopes.values.storage_threads import in_storage

logger = logging.getLogger("chat_scopes")

PIECES = "stored_pieces"
MEDIA_TYPE = "application/x.chat-scopes-state+json"
# In characters of JSON: the most that stays in the row of one image or document, and of any other string.
LARGEST_MEDIA = 64_000
LARGEST_STRING = 4_000_000
# The `type` of the content blocks that hold bytes, for LangChain and the providers.
BLOCK_TYPES = ("image", "image_url", "input_image", "audio", "input_audio", "video", "file", "input_file", "document")
LOST = "[A file is left out here, because it could not be loaded.]"

Place = list[str | int]


class StateKeeper:
    """`latest` is a running turn's state, as its row is to hold it."""

    def __init__(self, turn: Turn) -> None:
        self.latest: str | None = None
        self._turn = turn
        self._saves: dict[str, asyncio.Future[bool]] = {}  # By the digest of a piece.

    async def keep(self, state: State) -> None:
        """`latest` changes before the wait for the storage, so a Stop meanwhile loses no finished call."""
        whole = self.latest = state.dumps()
        if len(whole) <= LARGEST_MEDIA:
            return
        found: list[tuple[Place, bytes]] = []
        record = _without_pieces(json.loads(whole), [], found)
        if not found:
            return
        pieces = [(place, sha256(data).hexdigest(), data) for place, data in found]
        slim = self.latest = json.dumps({PIECES: [[place, digest] for place, digest, _data in pieces], **record})
        for _place, digest, data in pieces:
            if digest not in self._saves:
                self._saves[digest] = asyncio.ensure_future(in_storage(_save, self._turn, digest, data))
        saved = await asyncio.gather(*(self._saves[digest] for _place, digest, _data in pieces))
        if not all(saved) and self.latest is slim:  # The database may have room after all.
            self.latest = whole


async def restored(memory: Memory, conversation_id: int) -> Memory:
    """The same memory, whose states are as their backends gave them."""
    states = [memory.summarised_state, *(exchange.stored_state for exchange in memory.exchanges)]
    records = {state: json.loads(state) for state in states if state.startswith(f'{{"{PIECES}"')}
    if not records:
        return memory
    digests = list({digest for record in records.values() for _place, digest in record[PIECES]})
    loaded = await asyncio.gather(*(in_storage(_load, conversation_id, digest) for digest in digests))
    pieces = dict(zip(digests, loaded, strict=True))
    whole = await asyncio.to_thread(lambda: {state: _with_pieces(record, pieces) for state, record in records.items()})
    return replace(
        memory,
        summarised_state=whole.get(memory.summarised_state, memory.summarised_state),
        exchanges=[
            replace(each, stored_state=whole.get(each.stored_state, each.stored_state)) for each in memory.exchanges
        ],
    )


def _without_pieces(value: Any, place: Place, found: list[tuple[Place, bytes]]) -> Any:
    """A copy with placeholders for large strings and media. Each replaced piece is added to `found`, with its path."""
    if isinstance(value, str) and len(value) > LARGEST_STRING:
        found.append((place, json.dumps(value).encode()))
        return ""
    if isinstance(value, list):
        return [_without_pieces(item, [*place, index], found) for index, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    is_block = value.get("type") in BLOCK_TYPES
    if (is_block or value.get("kind") == "binary") and len(data := json.dumps(value)) > LARGEST_MEDIA:
        found.append((place, data.encode()))
        return {"type": "text", "text": LOST} if is_block else LOST
    return {key: _without_pieces(item, [*place, key], found) for key, item in value.items()}


def _with_pieces(record: dict[str, Any], pieces: dict[str, Any]) -> str:
    for (*steps, last), digest in record.pop(PIECES):
        holder, piece = reduce(getitem, steps, record), pieces[digest]
        if not isinstance(piece, Exception):
            holder[last] = piece
        elif holder[last] == "" and not isinstance(piece, FileNotFoundError):
            # The storage is down, and this string has no placeholder text. Going on would store the state without it,
            # so fail.
            raise unavailable() from piece
    return json.dumps(record)


def _rows(conversation_id: int, digest: str) -> Any:
    return StoredFile.objects.filter(
        conversation_id=conversation_id, media_type=MEDIA_TYPE, name=digest, counted_size=0
    )


def _save(turn: Turn, digest: str, data: bytes) -> bool:
    """A piece is a file of its conversation, and is deleted as one. It counts toward no limit of the user's."""
    conversation = turn.conversation
    try:
        if _rows(conversation.pk, digest).exists():
            return True
        with TemporaryDirectory(prefix="chat-scopes-") as folder:
            (path := Path(folder, "state")).write_bytes(data)
            with storage.saving({"state": path}, turn.actor_id) as saved, atomic():
                files.hold_for_file(turn)
                StoredFile.objects.create(
                    owner_id=turn.actor_id,
                    kind=conversation.kind,
                    scope_key=conversation.scope_key,
                    conversation=conversation,
                    from_agent=True,
                    name=digest,
                    media_type=MEDIA_TYPE,
                    size=len(data),
                    forms={"state": {"name": saved["state"], "size": len(data)}},
                )
                storage.keep(saved.values())
    except (Refused, OSError, *OUTAGE) as error:
        logger.warning("a tool's file stays in the database: workflow_id=%s %r", turn.uuid, error)
        return False
    return True


def _load(conversation_id: int, digest: str) -> Any:
    """Return the piece, or the error that prevented it."""
    forms = _rows(conversation_id, digest).values_list("forms", flat=True).first()
    try:
        if not forms:  # Its turn ended while it was being saved.
            raise FileNotFoundError(digest)
        with storage.open_file(forms["state"]["name"]) as file:
            return json.load(file)
    except Exception as error:  # Each storage has its own errors. A lost file must not end its conversation.
        logger.error("a tool's file could not be read from the storage: %r", error)
        return error
