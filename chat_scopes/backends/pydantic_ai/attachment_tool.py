"""The tool with which a model reads and searches the text that its context has no room for."""

import logging
from collections.abc import Sequence
from typing import Any

from pydantic_ai import FunctionToolset

from chat_scopes.files import lookup
from chat_scopes.values.file_contents import Attachment
from chat_scopes.values.storage_threads import in_storage

logger = logging.getLogger("chat_scopes")


def excerpt(file: Attachment) -> str:
    note = (
        f"This is only the start of about {file.stored.sizes['text']} characters. To read on, call read_attachment "
        f"with offset={len(file.text)}. To find something, call it with `search`."
    )
    return file.with_caveats(note)


def toolset(files: Sequence[Attachment], tokens: int) -> FunctionToolset[Any]:
    """It reaches only these files, which are those of the current branch. A result takes up to `tokens`."""
    readable = [file for file in files if "text" in file.stored.sizes]

    async def read_attachment(file: str, offset: int = 0, search: str = "") -> str:
        """Read or search the whole text of a file that the user has attached.

        Args:
            file: The attachment's name or id.
            offset: The character to begin at.
            search: Words to find, exactly as they are written apart from case. Leave it empty to read.
        """
        found = next((each for each in reversed(readable) if file in (each.name, each.id, each.short_id)), None)
        if found is None:
            return "There is no such attachment with text. There are: " + "; ".join(
                f"{each.name} (id {each.short_id})" for each in readable
            )
        offset = max(offset, 0)
        try:
            if search.strip():
                text = await in_storage(lookup.search, found, search, offset, tokens)
            else:
                text = await in_storage(lookup.read, found, offset, tokens)
        except Exception as error:  # Each storage has its own errors.
            logger.error("a file could not be read from the storage: id=%s %r", found.id, error)
            return found.marked(note="This file could not be loaded.")
        return found.marked(text)

    return FunctionToolset([read_attachment])
