"""The Chainlit application. It runs in Chainlit's own environment, with no data layer and no login."""

from collections.abc import AsyncIterator

import chainlit as cl
from pydantic_ai import Agent
from pydantic_ai.messages import PartDeltaEvent, PartStartEvent

from benchmarks.answers import Answer
from benchmarks.apps import agents


async def deltas(agent: Agent, prompt: str) -> AsyncIterator[str]:
    """Through `iter`, the cheapest way to stream from Pydantic AI."""
    async with agent.iter(prompt) as run:
        async for node in run:
            if Agent.is_model_request_node(node):
                async with node.stream(run.ctx) as events:
                    async for event in events:
                        if isinstance(event, PartDeltaEvent):
                            yield event.delta.content_delta
                        elif isinstance(event, PartStartEvent):
                            yield event.part.content


@cl.on_message
async def on_message(message: cl.Message) -> None:
    agent, prompt = message.metadata["agent"], message.content
    reply = cl.Message(content="")
    async for text in Answer.to(prompt).stream() if agent == "generator" else deltas(getattr(agents, agent), prompt):
        await reply.stream_token(text)
    await reply.send()
