"""Plays the rules through Pydantic AI's model interface, so the agent runs exactly as it does on a real model."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from django.conf import settings
from pydantic_ai import ModelMessage, ModelProfile, ModelResponse, TextPart, ToolReturnPart, UserPromptPart
from pydantic_ai.models import StreamedResponse
from pydantic_ai.models.function import AgentInfo, DeltaToolCall, DeltaToolCalls, FunctionModel

from chat_scopes import ConversationTitle
from chat_scopes.values.memory import CONTINUE
from helpdesk.offline import rules

CHARACTERS_PER_TOKEN = 4
TEXT_ONLY = ModelProfile(supports_image_input=False, supports_document_input=False)

Rules = Callable[[str], rules.Script]


class OfflineModel(FunctionModel):
    def __init__(self, script_for: Rules = rules.script_for, slowdown: int = 1) -> None:
        write = partial(stream, script_for, slowdown / settings.OFFLINE_WORDS_PER_SECOND)
        super().__init__(reply, stream_function=write, model_name="offline", profile=TEXT_ONLY)

    @asynccontextmanager
    async def request_stream(
        self, messages: list[ModelMessage], *args: Any, **kwargs: Any
    ) -> AsyncIterator[StreamedResponse]:
        async with super().request_stream(messages, *args, **kwargs) as response:
            # FunctionModel leaves a stream's input uncounted, and budgets should grow with the history.
            characters = sum(len(str(getattr(part, "content", ""))) for part in parts(messages))
            response.usage.input_tokens += characters // CHARACTERS_PER_TOKEN
            yield response


async def stream(
    script_for: Rules, seconds_per_word: float, messages: list[ModelMessage], info: AgentInfo
) -> AsyncIterator[str | DeltaToolCalls]:
    step = next_step(script_for, messages)
    if isinstance(step, rules.Call):
        await asyncio.sleep(10 * seconds_per_word)
        yield {0: DeltaToolCall(name=step.tool, json_args=json.dumps(step.arguments))}
        return
    for word in re.findall(r"\s*\S+", step):
        await asyncio.sleep(seconds_per_word)
        yield word


async def reply(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
    return ModelResponse(parts=[TextPart(chore(messages))])


def next_step(script_for: Rules, messages: list[ModelMessage]) -> rules.Call | str:
    """A model keeps no state, so run the prompt's rule from its start, feeding it the results that it has had."""
    prompt, results, said = "", [], ""
    for part in parts(messages):
        if isinstance(part, UserPromptPart) and part.content != CONTINUE:
            prompt, results, said = str(part.content), [], ""
        elif isinstance(part, ToolReturnPart):
            results.append(part)
        elif isinstance(part, TextPart):
            said += part.content
    script = script_for(prompt)
    try:
        call = next(script)
        for result in results:
            if result.outcome == "denied":
                return "That was declined, so I changed nothing."
            if result.outcome != "success" or not isinstance(result.content, call.returns):  # A cut result is text.
                return f"`{call.tool}` gave me nothing that I can use. {rules.plain(str(result.content)[:300])}"
            call = script.send(result.content)
    except StopIteration as end:
        # After a restart, carry on from where the text was cut off.
        return end.value.removeprefix(said) or "That was all."
    return call


def chore(messages: list[ModelMessage]) -> str:
    """The two requests that come without tools, a title and a summary, get the first words of their text."""
    request, _, text = str(messages[-1].parts[-1].content).partition("\n\n")
    return " ".join(text.split()[: 6 if request == ConversationTitle.PROMPT else 60])


def parts(messages: list[ModelMessage]) -> Iterator[Any]:
    return (part for message in messages for part in message.parts)
