"""Turns the replies of a graph's models into the answer's text and the turn's usage."""

from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.utils import count_tokens_approximately

from chat_scopes.backends import events
from chat_scopes.backends.base import Emit, ResponseSize
from chat_scopes.backends.inline_reasoning import ReasoningFilter, without_reasoning
from chat_scopes.backends.langgraph import faults
from chat_scopes.values.context import CutReason, TokenUsage

# OpenAI's counts may have a service tier before their name. Anthropic's writes may be split by their lifetime.
CACHE_READS = ("cache_read",)
CACHE_WRITES = ("cache_creation", "ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens")


class ResponseCutShort(Exception):
    """Ends the graph's run before it calls a tool with arguments that are not whole."""


@dataclass(kw_only=True)
class Reply:
    """One model request."""

    model: str
    provider: str
    sent: list[BaseMessage]
    shown: bool
    has_text: bool = False
    ended: bool = False
    reasoning: ReasoningFilter = field(default_factory=ReasoningFilter)
    unwritten: list[events.Event] = field(default_factory=list)
    size: ResponseSize = field(default_factory=ResponseSize)

    def add(self, text: str) -> None:
        if text and self.shown:
            self.has_text = True
            self.unwritten += self.reasoning.feed(text)


class Replies:
    def __init__(self, emit: Emit, shown_before: list[BaseMessage]) -> None:
        self.cut_short: CutReason | None = None  # Of the last reply that was shown.
        self.has_text = False
        self._emit = emit
        self._running: dict[UUID, Reply] = {}
        # Parallel nodes stream at once. The first of these writes, and the others keep their text until it ends.
        self._writers: list[Reply] = []
        self._shown_texts = {message.text.strip() for message in shown_before}

    async def started(self, run_id: UUID, reply: Reply) -> None:
        await self._emit(events.RequestDue())
        self._running[run_id] = reply
        if reply.shown:
            self._writers.append(reply)
        if len(self._running) == 1:
            await self._open_request()

    async def streamed(self, run_id: UUID, chunk: AIMessageChunk) -> None:
        reply = self._running[run_id]
        reply.size.add(len(chunk.text or f"{chunk.content}{chunk.additional_kwargs}{chunk.tool_call_chunks}"))
        reply.add(chunk.text)
        if reply.unwritten and reply is self._writers[0]:
            await self._write()
        elif not chunk.text and any(block["type"] == "reasoning" for block in chunk.content_blocks):
            await self._emit(events.Activity("thinking"))
        else:
            await self._emit(events.StillWorking())

    async def ended(self, run_id: UUID, message: AIMessage) -> bool:
        """Returns whether the reply is whole and a part of the answer."""
        reply, cut_short = self._running[run_id], faults.cut_short(message)
        if not reply.has_text:  # The model does not stream.
            reply.add(message.text)
        if reply.shown:
            self._shown_texts.add(message.text.strip())
            self.cut_short = cut_short
        await self._close(run_id, events.RequestEnded(_usage(message, reply)))
        if cut_short and (message.tool_calls or message.invalid_tool_calls):
            self.cut_short = cut_short
            raise ResponseCutShort
        return reply.shown

    async def failed(self, run_id: UUID) -> None:
        if run_id in self._running:
            await self._close(run_id, events.RequestEnded(failure="error"))

    async def added(self, message: AIMessage) -> None:
        """A node put this message in the state. Show it, unless its text was streamed."""
        if message.text.strip() not in self._shown_texts and (text := without_reasoning(message.text)).strip():
            self.has_text = True
            await self._emit(text, events.TextEnded())

    async def _close(self, run_id: UUID, ending: events.RequestEnded) -> None:
        reply = self._running[run_id]
        reply.unwritten += reply.reasoning.flush()
        reply.ended = True
        await self._write()
        await self._emit(ending)
        del self._running[run_id]
        if self._running:
            await self._open_request()

    async def _write(self) -> None:
        while self._writers:
            first = self._writers[0]
            pieces, first.unwritten = first.unwritten, []
            self.has_text |= first.has_text
            await self._emit(*pieces)
            if not first.ended:
                return
            await self._emit(events.TextEnded())
            del self._writers[0]

    async def _open_request(self) -> None:
        """The recorder keeps one request open at a time. If the turn is broken off, it stands for all that run."""
        await self._emit(events.RequestStarted(self._estimate))

    def _estimate(self) -> TokenUsage:
        first, *others = self._running.values()
        sent = sum(count_tokens_approximately(reply.sent) for reply in (first, *others))
        return TokenUsage(model=first.model, provider=first.provider, input_tokens=sent)


def _usage(message: AIMessage, reply: Reply) -> TokenUsage:
    """A count of zero is replaced by the recorder with an estimate."""
    model = message.response_metadata.get("model_name") or reply.model
    if (used := message.usage_metadata) is None:
        return TokenUsage(model=model, provider=reply.provider)
    details: dict[str, Any] = dict(used.get("input_token_details", {}))
    return TokenUsage(
        model=model,
        provider=reply.provider,
        input_tokens=used["input_tokens"],
        output_tokens=used["output_tokens"],
        cache_read_tokens=sum(count for name, count in details.items() if name.endswith(CACHE_READS)),
        cache_write_tokens=sum(count for name, count in details.items() if name.endswith(CACHE_WRITES)),
    )
