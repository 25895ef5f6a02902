"""The Pydantic AI agents that both servers call."""

import os
from collections.abc import AsyncIterator
from typing import Any

from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.function import AgentInfo, FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from benchmarks.answers import Answer


async def title(messages: list[Any], info: AgentInfo) -> ModelResponse:
    return ModelResponse(parts=[TextPart("A title")])


def answer(messages: list[Any], info: AgentInfo) -> AsyncIterator[str]:
    return Answer.to(messages[-1].parts[-1].content).stream()


function = Agent(FunctionModel(title, stream_function=answer))
openai = Agent(OpenAIChatModel("fake", provider=OpenAIProvider(base_url=os.environ["BENCH_PROVIDER"], api_key="none")))
