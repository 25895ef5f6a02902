"""One request to a Pydantic AI model, with no tools and no instructions."""

import asyncio
from dataclasses import dataclass
from functools import cache

from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelRequest
from pydantic_ai.models import Model, infer_model

from chat_scopes.backends.base import Reply
from chat_scopes.values.context import TokenUsage


@dataclass(frozen=True)
class PydanticPlainModel:
    model: Model | str

    @property
    def name(self) -> str:
        return self.model if isinstance(self.model, str) else self.model.model_name

    async def ask(self, prompt: str) -> Reply:
        model = await asyncio.to_thread(_named, self.model) if isinstance(self.model, str) else self.model
        response = await model_request(model, [ModelRequest.user_text_prompt(prompt)])
        used = response.usage
        usage = TokenUsage(model=model.model_name, input_tokens=used.input_tokens, output_tokens=used.output_tokens)
        return Reply(response.text or "", usage)


@cache
def _named(name: str) -> Model:
    """Each model opens an HTTP client, and building the first imports its provider's SDK."""
    return infer_model(name)
