"""Names a conversation after its first prompt."""

from chat_scopes.backends import side_requests
from chat_scopes.backends.base import PlainModel
from chat_scopes.backends.events import SideRequest
from chat_scopes.values.text import shorten
from chat_scopes.values.titles import ConversationTitle, opening_words

TITLE_SECONDS = 60
PROMPT_TOKENS = 500


async def make_title(model: PlainModel | None, prompt: str) -> tuple[str | None, SideRequest | None]:
    if model is None:
        return opening_words(prompt), None
    question = f"{ConversationTitle.PROMPT}\n\n{shorten(prompt, PROMPT_TOKENS)}"
    reply, request = await side_requests.ask(model, "title", question, TITLE_SECONDS)
    return opening_words(prompt) if request.failure else ConversationTitle.clean(reply), request
