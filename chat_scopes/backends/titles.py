"""Names a conversation after its first prompt."""

import re
from unicodedata import east_asian_width

from chat_scopes.backends import side_requests
from chat_scopes.backends.base import PlainModel
from chat_scopes.backends.events import SideRequest
from chat_scopes.values.text import shorten
from chat_scopes.values.titles import ConversationTitle, opening_words

TITLE_SECONDS = 60
PROMPT_TOKENS = 500
# The model is asked for eight words, and may go a little over. A Chinese or Japanese character is two columns wide.
MAX_WORDS = 12
MAX_COLUMNS = 90
# A lead-in that ends in a colon, or a second sentence. "Dr. Who" and "vs. Python" are neither.
_PROSE = re.compile(r"[:：]$|\w{4}[.!?] +\S|[。！？].")


async def make_title(model: PlainModel | None, prompt: str) -> tuple[str | None, SideRequest | None]:
    """The start of the prompt stands in if there is no model, or it fails, or it answers the prompt instead."""
    if model is None:
        return opening_words(prompt), None
    question = f"{ConversationTitle.PROMPT}\n\n{shorten(prompt, PROMPT_TOKENS)}"
    asked = await side_requests.ask(model, "title", question, TITLE_SECONDS)
    title = ConversationTitle.clean(asked.text)
    if asked.request.failure or (title and not _looks_like_title(title)):
        return opening_words(prompt), asked.request
    return title, asked.request


def _looks_like_title(text: str) -> bool:
    columns = sum(2 if east_asian_width(character) in "WF" else 1 for character in text)
    return len(text.split()) <= MAX_WORDS and columns <= MAX_COLUMNS and not _PROSE.search(text)
