"""Follows each model request of a graph: admits it, bills it, and passes its text on to the answer."""

import json
import logging
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.ai import UsageMetadata
from langchain_core.messages.utils import count_tokens_approximately

from chat_scopes.backends import events
from chat_scopes.backends.base import Emit, ResponseSize
from chat_scopes.backends.inline_reasoning import CLOSE, ReasoningFilter, began_as_reasoning, learn, opens_tag
from chat_scopes.backends.langgraph import faults
from chat_scopes.backends.langgraph.answer import GraphAnswer, Passage
from chat_scopes.values.context import CutReason, TokenUsage
from chat_scopes.values.text import BYTES_PER_TOKEN

logger = logging.getLogger("chat_scopes")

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
    inside: tuple[Hashable, ...]  # As for `RequestDue`.
    task: str = ""
    in_tool: bool = True
    passage: Passage | None = None  # None if its words are for the graph, and not for the user.
    is_admitted: bool = False
    has_streamed_text: bool = False
    empty_chunks: int = 0  # Before any text.
    reasoned_apart: bool = False  # Its reasoning did not come in its text.
    received_bytes: int = 0
    counts: list[UsageMetadata] = field(default_factory=list)  # The usage that each chunk reported.
    # The streamed pieces of each tool call's arguments.
    arguments: dict[int | None, list[str]] = field(default_factory=dict)
    size: ResponseSize = field(default_factory=ResponseSize)

    def __post_init__(self) -> None:
        prompt = next((message.text for message in reversed(self.sent) if message.type == "human"), "")
        self._asked_model, self._was_given_the_tag = self.model, CLOSE in prompt
        self._opened = opens_tag(self.model, prompt)
        self.reasoning = ReasoningFilter(self._opened)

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

    def look_for_reasoning(self, message: AIMessage) -> None:
        """Note whether a chunk before the text, or a reply that was not streamed, shows that reasoning comes apart."""
        if has_reasoning(message):
            self.reasoned_apart, self.reasoning = True, ReasoningFilter(False)
        elif not message.text and not self.reasoned_apart:
            self.empty_chunks += 1
            # `ChatOpenAI` drops `reasoning_content`, which leaves empty chunks after the one that names the role. That
            # is no proof, so a closing tag can still take the text back.
            if self.empty_chunks > 1 and self._opened:
                self.reasoning = ReasoningFilter(None)

    def finish(self, message: AIMessage) -> None:
        self.model = faults.once(message.response_metadata.get("model_name") or self.model)
        self.received_bytes = self.received_bytes or len(f"{message.text}{message.tool_calls or ''}")

    def end_text(self, message: AIMessage | None, *, is_whole: bool) -> list[events.Event]:
        """The rest of the text. `message` is None if the request failed."""
        is_answer = is_whole or self.reasoned_apart or self.empty_chunks > 1
        is_answer |= message is not None and counts_reasoning_apart(message)
        rest = self.reasoning.flush(whole=is_answer, model=self.model)
        if message is None or not message.text.strip():
            return rest
        began = not self.reasoned_apart and began_as_reasoning(message.text)
        if (began and not self._was_given_the_tag) or (not began and is_answer and not message.tool_calls):
            for name in {self._asked_model, self.model}:
                learn(name, began)
        if not is_answer and CLOSE not in message.text and opens_tag(self.model):
            logger.warning("a reply of %s was cut off before %s, so it is left out as reasoning", self.model, CLOSE)
        return rest

    def add(self, text: str) -> None:
        if text and self.passage:
            self.passage.unwritten += self.reasoning.feed(text)

    def estimate(self) -> TokenUsage:
        """Estimate the usage of a request whose provider reported none."""
        sent, received = count_tokens_approximately(self.sent), -(-self.received_bytes // BYTES_PER_TOKEN)
        return TokenUsage(model=self.model, provider=self.provider, input_tokens=sent, output_tokens=received)


class Replies:
    def __init__(self, emit: Emit, answer: GraphAnswer) -> None:
        self.running: dict[UUID, ModelReply] = {}
        self._emit, self._answer = emit, answer

    async def admit(self, run_id: UUID, *, may_wait: bool = False) -> None:
        """The model's gate calls this. A request that no gate can hold back is admitted when it is first heard of."""
        if not (reply := self.running[run_id]).is_admitted:
            reply.is_admitted = True
            await self._emit(
                events.RequestDue(may_wait, reply.inside), events.RequestStarted(reply.estimate, id=run_id)
            )

    async def streamed(self, run_id: UUID, chunk: AIMessageChunk) -> None:
        reply = await self._admitted(run_id)
        received = chunk.text or "".join(map(str, filter(None, [chunk.content, chunk.additional_kwargs])))
        for call in chunk.tool_call_chunks:
            reply.arguments.setdefault(call["index"], []).append(call["args"] or "")
            received += call["args"] or ""
        reply.received_bytes += len(received.encode(errors="replace"))
        reply.size.add(max(len(received), 1))
        if not reply.in_tool and not chunk.text and uses_hosted_tool(chunk):
            await self._emit(events.HostedToolUsed())
        reply.counts += [chunk.usage_metadata] if chunk.usage_metadata else []
        if not reply.has_streamed_text:
            reply.look_for_reasoning(chunk)
        reply.has_streamed_text |= bool(chunk.text)
        reply.add(chunk.text)
        if await self._answer.write():
            return
        is_reasoning = not chunk.text and has_reasoning(chunk)
        is_held = reply.passage is not None and reply.passage.is_held
        await self._emit(events.Busy("thinking") if is_reasoning or is_held else events.StillWorking())

    async def ended(self, run_id: UUID, message: AIMessage) -> tuple[ModelReply, CutReason | None]:
        reply = await self._admitted(run_id)
        cut_short = faults.cut_short(message, must_say=reply.must_say_ending)
        reply.finish(message)
        if not reply.has_streamed_text:
            reply.look_for_reasoning(message)
            reply.add(message.text)
        if reply.passage:
            reply.passage.message, reply.passage.cut_short = message, cut_short
        await self._close(run_id, events.RequestEnded(usage_of(message, reply), id=run_id), is_whole=not cut_short)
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
            reply.passage.unwritten += reply.end_text(reply.passage.message, is_whole=is_whole)
            reply.passage.has_ended = True
        await self._emit(ending)
        await self._answer.write()


def has_reasoning(message: AIMessage) -> bool:
    """Whether it holds reasoning apart from its text."""
    in_blocks = any(block["type"] == "reasoning" for block in message.content_blocks)
    return in_blocks or bool(message.additional_kwargs.get("reasoning_content"))


def uses_hosted_tool(message: AIMessage) -> bool:
    return any(block["type"].startswith("server_tool") for block in message.content_blocks)


def counts_reasoning_apart(message: AIMessage) -> bool:
    """Whether its usage says that the reasoning ended, and an answer followed."""
    used = message.usage_metadata
    return used is not None and 0 < used.get("output_token_details", {}).get("reasoning", 0) < used["output_tokens"]


def usage_of(message: AIMessage, reply: ModelReply) -> TokenUsage:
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
