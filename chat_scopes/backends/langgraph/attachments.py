"""Gives a graph the user's files: text inside the prompt's message, and images as content blocks before it.

An image is stored by reference, and read from the storage for each turn.
"""

import asyncio
import logging
from base64 import b64encode
from collections.abc import Sequence
from itertools import accumulate
from typing import Any
from uuid import uuid4

from langchain_core.messages import BaseMessage, HumanMessage

from chat_scopes.backends.base import Failed
from chat_scopes.backends.provider_errors import ABOUT_MEDIA
from chat_scopes.conf import conf
from chat_scopes.values.file_contents import Attachment, FileNotice
from chat_scopes.values.memory import Memory
from chat_scopes.values.storage_threads import in_storage

logger = logging.getLogger("chat_scopes")

IMAGE_IDS = "chat_scopes_images"  # A key of `response_metadata`, which no provider is sent.
MAX_IMAGE_BYTES = 12_000_000  # For one request. As base64 that stays under Gemini's 20 MB, the lowest limit.


def from_user(text: str, files: Sequence[Attachment] = (), id_prefix: str = "") -> HumanMessage:
    texts = [
        file.before_media("An image. If none comes with this message, you cannot see it.")
        if file.is_image
        else file.as_text()
        for file in files
    ]
    image_ids = [file.id for file in files if file.is_image]
    metadata = {IMAGE_IDS: image_ids} if image_ids else {}
    return HumanMessage("\n\n".join([*texts, text]), id=f"{id_prefix}{uuid4()}", response_metadata=metadata)


def without_images(messages: list[BaseMessage]) -> list[BaseMessage]:
    return [
        message.model_copy(update={"content": str(message.text)}) if IMAGE_IDS in message.response_metadata else message
        for message in messages
    ]


class Images:
    """The newest images of the branch that one request can hold."""

    def __init__(self) -> None:
        self.withheld: list[str] = []
        self._blocks: dict[str, list[dict[str, Any]]] = {}

    async def load(self, memory: Memory) -> None:
        """Load the images. The current prompt's are sent even if refused before, so that Retry tries them again."""
        earlier = [file for exchange in memory.exchanges for file in exchange.files if not file.stored.refused_by]
        images = [file for file in reversed([*earlier, *memory.files]) if file.is_image and not self.withheld]
        counts = accumulate(file.image_count for file in images)
        newest = [file for file, count in zip(images, counts, strict=True) if count <= conf().CONTEXT_IMAGES]
        totals = accumulate(file.media_size for file in newest)
        chosen = [file for file, total in zip(newest, totals, strict=True) if total <= MAX_IMAGE_BYTES]
        blocks = await asyncio.gather(*(in_storage(_blocks_of, file) for file in chosen))
        self._blocks = {file.id: block for file, block in zip(chosen, blocks, strict=True) if block}

    def give_way(self, failed: Failed) -> bool:
        """Leave the images out if they may have caused this failure. Returns whether another try makes sense."""
        had_images = bool(self._blocks)
        if failed.kind == "refused" or (failed.kind != "rate_limited" and ABOUT_MEDIA.search(str(failed.cause))):
            self.withheld, self._blocks = [*self.withheld, *self._blocks], {}
            return had_images
        return False

    def refusals(self) -> dict[str, str]:
        """After a successful request: by each image's id, "" if it was sent, or "graph" if it had to be left out.

        Later turns do not send an image that had to be left out.
        """
        return dict.fromkeys(self._blocks, "") | dict.fromkeys(self.withheld, "graph")

    def put_in(self, message: BaseMessage) -> BaseMessage:
        ids = message.response_metadata.get(IMAGE_IDS, ())
        if blocks := [block for key in ids for block in self._blocks.get(key, ())]:
            return message.model_copy(update={"content": [*blocks, {"type": "text", "text": str(message.text)}]})
        return message

    def notices(self, memory: Memory) -> dict[str, FileNotice | None]:
        return {file.id: file.media_notice if file.id in self._blocks else file.notice for file in memory.files}


def _blocks_of(file: Attachment) -> list[dict[str, Any]]:
    try:
        images = file.read_images()
    except Exception as error:  # Each storage has its own errors. A lost file must not end its conversation.
        logger.error("a file could not be read from the storage: id=%s %r", file.id, error)
        return []
    return [{"type": "image", "base64": b64encode(each.data).decode(), "mime_type": each.media_type} for each in images]
