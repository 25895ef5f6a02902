"""One request to a Pydantic AI model, with the agent's model settings but none of its tools or instructions."""

import asyncio
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.agent import WrapperAgent
from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import UserError
from pydantic_ai.messages import ModelRequest
from pydantic_ai.models import Model, infer_model
from pydantic_ai.usage import RunUsage

from chat_scopes.backends.base import PlainReply, PromptTooLong
from chat_scopes.backends.pydantic_ai import faults
from chat_scopes.backends.pydantic_ai.model_facts import FOR_OWN_PROVIDER_ONLY, is_foreign, name_of, provider_of
from chat_scopes.backends.pydantic_ai.spending import usage_of
from chat_scopes.conf import conf
from chat_scopes.values.context import TurnContext
from chat_scopes.values.text import tokens_in

# Settings that shape the agent's answers. They would cut a summary short, or are refused in a request with no tools.
FOR_ANSWERS_ONLY = {"max_tokens", "stop_sequences", "tool_choice", "parallel_tool_calls"}


@dataclass(frozen=True)
class PydanticPlainModel:
    model: Model | str
    agent: Any  # None for a generator.
    context: TurnContext | None

    @property
    def name(self) -> str:
        return name_of(self.model)

    @property
    def provider(self) -> str:
        return provider_of(self.model)

    def context_window(self) -> int | None:
        try:
            return (_named(self.model) if isinstance(self.model, str) else self.model).context_window
        except UserError:  # Such as a missing key, which the turn's request will report.
            return None

    async def ask(self, prompt: str) -> PlainReply:
        model = await asyncio.to_thread(_named, self.model) if isinstance(self.model, str) else self.model
        try:
            request = ModelRequest.user_text_prompt(prompt)
            response = await model_request(model, [request], model_settings=self._settings(model))
        except Exception as error:
            if faults.overflow_of(error, tokens_in(prompt)):
                raise PromptTooLong from error
            raise
        return PlainReply(
            text=response.text or "",
            usage=usage_of(response, name_of(model, response.model_name)),
            whole=response.finish_reason not in ("length", "content_filter", "error") and response.state == "complete",
        )

    def _settings(self, model: Model) -> Any:
        """The agent's own, then those of its capabilities. A host's `store=False` must hold for every request."""
        agent, settings = self.agent, dict[str, Any]()
        while isinstance(agent, WrapperAgent):
            agent = agent.wrapped
        for layer in (agent.model_settings, agent.root_capability.get_model_settings()) if agent else ():
            if callable(layer):
                so_far: Any = {**(model.settings or {}), **settings}
                layer = layer(RunContext(deps=self.context, model=model, usage=RunUsage(), model_settings=so_far))
            settings |= layer or {}
        may_differ = self.model == conf().TITLE_LLM or (self.context and self.context.model)
        left_out = FOR_ANSWERS_ONLY | (FOR_OWN_PROVIDER_ONLY if may_differ and is_foreign(self.model, agent) else set())
        return {name: value for name, value in settings.items() if name not in left_out}


@cache
def _named(name: str) -> Model:
    """Each model opens an HTTP client, and building the first imports its provider's SDK."""
    return infer_model(name)
