"""Follows each model request of a graph: admits it, bills it, and passes its text on to the answer."""

import json
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.ai import UsageMetadata
from langchain_core.messages.utils import count_tokens_approximately

from chat_scopes.backends import events
from chat_scopes.backends.base import Emit, ResponseSize
from chat_scopes.backends.inline_reasoning import ReasoningFilter, opens_tag
from chat_scopes.backends.langgraph import faults
from chat_scopes.backends.langgraph.answer import Answer, Passage
from chat_scopes.values.context import CutReason, TokenUsage
from chat_scopes.values.text import BYTES_PER_TOKEN

# OpenAI's counts may have a service tier before their name. Anthropic's writes may be split by their lifetime.
CACHE_READS = ("cache_read",)
CACHE_WRITES = ("cache_creation", "ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens")
# The integrations whose streams always say how they ended. Others, such as a host's own model class, may never.
ALWAYS_SAY_ENDING = ("openai", "azure", "anthropic", "google_genai")


@dataclass(kw_only=True)
class ModelReply:
    """The reply to one model request, as far as it has come."""

    model: str
    provider: str
    sent: list[BaseMessage]
    task: str
    in_tool: bool
    passage: Passage | None  # None if its words are for the graph, and not for the user.
    is_admitted: bool = False
    has_streamed_text: bool = False
    received_bytes: int = 0
    counts: list[UsageMetadata] = field(default_factory=list)  # The usage that each chunk reported.
    # The streamed pieces of each tool call's arguments.
    arguments: dict[int | None, list[str]] = field(default_factory=dict)
    size: ResponseSize = field(default_factory=ResponseSize)

    def __post_init__(self) -> None:
        prompt = next((message.text for message in reversed(self.sent) if message.type == "human"), "")
        self.reasoning = ReasoningFilter(opens_tag(self.model, prompt))

    @property
    def must_say_ending(self) -> bool:
        """Whether a missing finish reason means that the stream was dropped.

        Some OpenAI-compatible servers never send one, so tool calls with complete arguments count as a whole reply.
        """
        try:
            has_whole_calls = bool([json.loads("".join(pieces)) for pieces in self.arguments.values()])
        except ValueError:
            has_whole_calls = False
        return self.received_bytes > 0 and self.provider in ALWAYS_SAY_ENDING and not has_whole_calls

    def add(self, text: str) -> None:
        if text and self.passage:
            self.passage.unwritten += self.reasoning.feed(text)

    def estimate(self) -> TokenUsage:
        """Estimate the usage of a request whose provider reported none."""
        sent, received = count_tokens_approximately(self.sent), -(-self.received_bytes // BYTES_PER_TOKEN)
        return TokenUsage(model=self.model, provider=self.provider, input_tokens=sent, output_tokens=received)


class Replies:
    def __init__(self, emit: Emit, answer: Answer) -> None:
        self.running: dict[UUID, ModelReply] = {}
        self._emit, self._answer = emit, answer

    async def admit(self, run_id: UUID, *, may_wait: bool = False) -> None:
        """The model's gate calls this. A request that no gate can hold back is admitted when it is first heard of."""
        if not (reply := self.running[run_id]).is_admitted:
            reply.is_admitted = True
            await self._emit(events.RequestDue(may_wait), events.RequestStarted(reply.estimate, id=run_id))

    async def streamed(self, run_id: UUID, chunk: AIMessageChunk) -> None:
        reply = await self._admitted(run_id)
        received = chunk.text or "".join(map(str, filter(None, [chunk.content, chunk.additional_kwargs])))
        for call in chunk.tool_call_chunks:
            reply.arguments.setdefault(call["index"], []).append(call["args"] or "")
            received += call["args"] or ""
        reply.received_bytes += len(received.encode(errors="replace"))
        reply.size.add(max(len(received), 1))
        reply.counts += [chunk.usage_metadata] if chunk.usage_metadata else []
        reply.has_streamed_text |= bool(chunk.text)
        reply.add(chunk.text)
        if await self._answer.write():
            return
        is_reasoning = not chunk.text and any(block["type"] == "reasoning" for block in chunk.content_blocks)
        is_held = reply.passage is not None and reply.passage.is_held
        await self._emit(events.Activity("thinking") if is_reasoning or is_held else events.StillWorking())

    async def ended(self, run_id: UUID, message: AIMessage) -> tuple[ModelReply, CutReason | None]:
        reply = await self._admitted(run_id)
        cut_short = faults.cut_short(message, must_say=reply.must_say_ending)
        reply.model = faults.once(message.response_metadata.get("model_name") or reply.model)
        reply.received_bytes = reply.received_bytes or len(f"{message.text}{message.tool_calls or ''}")
        if not reply.has_streamed_text:
            reply.add(message.text)
        if reply.passage:
            reply.passage.message, reply.passage.cut_short = message, cut_short
        await self._close(run_id, events.RequestEnded(_usage(message, reply), id=run_id), is_whole=not cut_short)
        return reply, cut_short

    async def failed(self, run_id: UUID) -> None:
        if run_id in self.running:
            await self._admitted(run_id)
            await self._close(run_id, events.RequestEnded(failure="error", id=run_id), is_whole=False)

    async def abandon(self) -> None:
        """End the requests that were cancelled with the graph. The provider has them, so each is billed an estimate."""
        for run_id in self.running:
            await self._emit(events.RequestEnded(failure="interrupted", id=run_id))

    async def _admitted(self, run_id: UUID) -> ModelReply:
        await self.admit(run_id)
        return self.running[run_id]

    async def _close(self, run_id: UUID, ending: events.RequestEnded, *, is_whole: bool) -> None:
        reply = self.running.pop(run_id)
        if reply.passage:
            reply.passage.unwritten += reply.reasoning.flush(whole=is_whole, model=reply.model)
            reply.passage.has_ended = True
        await self._emit(ending)
        await self._answer.write()


def _usage(message: AIMessage, reply: ModelReply) -> TokenUsage:
    """A count of zero is replaced by the recorder with an estimate."""
    used = message.usage_metadata
    # LangChain adds up the counts of the chunks. If the input is counted again and again, they are running totals.
    with_input = [count for count in reply.counts if count["input_tokens"]]
    if any(count["input_tokens"] == with_input[0]["input_tokens"] for count in with_input[1:]):
        used = with_input[-1]
    if used is None:
        return TokenUsage(model=reply.model, provider=reply.provider)
    details: dict[str, Any] = dict(used.get("input_token_details", {}))
    return TokenUsage(
        model=reply.model,
        provider=reply.provider,
        input_tokens=used["input_tokens"],
        output_tokens=used["output_tokens"],
        cache_read_tokens=sum(count for name, count in details.items() if name.endswith(CACHE_READS)),
        cache_write_tokens=sum(count for name, count in details.items() if name.endswith(CACHE_WRITES)),
    )
