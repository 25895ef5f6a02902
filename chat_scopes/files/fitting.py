"""Decides how much of each file a model is given, and loads that much of its text."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import replace

from chat_scopes.conf import conf
from chat_scopes.values import context_window
from chat_scopes.values.file_contents import Attachment, Form
from chat_scopes.values.memory import Memory
from chat_scopes.values.storage_threads import in_storage
from chat_scopes.values.text import BYTES_PER_TOKEN, split

logger = logging.getLogger("chat_scopes")

# About the most that providers charge for an image, and for the picture of a PDF's page.
IMAGE_TOKENS = 1600
SMALLEST_EXCERPT = 100
SCAN_TOKENS = 25  # A PDF with less text on each page, such as a scanner's stamp, counts as a scan.
SCAN_SHARE = 1.8  # No excerpt can stand for a scan, so it may pass its share, up to nine tenths of the window.


def prompt_budget() -> int:
    """The tokens that the files of one prompt share."""
    return context_window.current().tokens // 2


def start_bytes() -> int:
    """How much of a text is enough to fill that budget in the largest context window."""
    return (max(conf().CONTEXT_TOKENS // 2, SMALLEST_EXCERPT) + 1) * BYTES_PER_TOKEN


async def with_text(memory: Memory) -> Memory:
    """The same memory, whose files have their text. They are read from the storage side by side."""
    everything = [*(file for exchange in memory.exchanges for file in exchange.files), *memory.files]
    if not everything:
        return memory
    texts = {file.id: file for file in everything if "text" in file.stored.sizes}
    read = {file.id: file for file in await asyncio.gather(*(in_storage(_with_start, each) for each in texts.values()))}

    def loaded(files: Sequence[Attachment]) -> tuple[Attachment, ...]:
        return fit([read.get(file.id, file) for file in files], prompt_budget())

    exchanges = [replace(each, files=loaded(each.files)) if each.files else each for each in memory.exchanges]
    return replace(memory, exchanges=exchanges, files=loaded(memory.files))


def fit(files: Sequence[Attachment], budget: int) -> tuple[Attachment, ...]:
    """Share a budget evenly. Small files come first, so that what they do not need goes to the large ones."""
    fitted = {}
    for done, file in enumerate(sorted(files, key=lambda file: (_scanned_pages(file), _text_tokens(file)))):
        fitted[file.id] = _within(file, max(budget // (len(files) - done), SMALLEST_EXCERPT))
        budget -= fitted[file.id].tokens
    return tuple(fitted[file.id] for file in files)


def _within(file: Attachment, tokens: int) -> Attachment:
    if file.is_image:
        return replace(file, tokens=file.image_count * IMAGE_TOKENS, fits_as_media=True)
    as_text = _text_tokens(file)
    as_document = as_text + (file.stored.pages or 0) * IMAGE_TOKENS
    if file.stored.pages and as_document <= tokens * (SCAN_SHARE if _scanned_pages(file) else 1):
        return replace(file, tokens=as_document, fits_as_media=True)
    if as_text <= tokens:
        return replace(file, tokens=as_text, fits_as_media=False)
    return replace(file, tokens=tokens, fits_as_media=False, text=split(file.text, tokens)[0], shortened=True)


def _scanned_pages(file: Attachment) -> int:
    pages = file.stored.pages or 0
    lacks_text = "text" not in file.stored.sizes or file.stored.gap == "partly_read"
    return pages if lacks_text and _text_tokens(file) < pages * SCAN_TOKENS else 0


def _text_tokens(file: Attachment) -> int:
    return -(-file.stored.sizes.get("text", 0) // BYTES_PER_TOKEN)


def _with_start(file: Attachment) -> Attachment:
    form: Form = "start" if file.stored.sizes.get("start", 0) >= start_bytes() else "text"
    try:
        with file.stored.open(form) as text:
            start = text.read(start_bytes())
    except Exception as error:  # Each storage has its own errors. A lost file must not end its conversation.
        logger.error("a file could not be read from the storage: id=%s %r", file.id, error)
        return replace(file, stored=replace(file.stored, sizes={}, pages=None))
    return replace(file, text=start.decode(errors="ignore").removesuffix("\n"))
