"""Reads a model's stream, and emits what the user is to see of it."""

import re
from collections.abc import Callable
from typing import Any

from pydantic_ai import messages
from pydantic_ai.messages import ModelResponse, PartDeltaEvent, PartEndEvent, PartStartEvent, TextPart, TextPartDelta

from chat_scopes.backends import events
from chat_scopes.backends.base import Emit, ResponseSize
from chat_scopes.backends.inline_reasoning import ReasoningFilter, without_reasoning
from chat_scopes.backends.pydantic_ai import sources
from chat_scopes.backends.pydantic_ai.tools import call_started
from chat_scopes.values.joining import Joiner

_ENDS_SENTENCE = re.compile(r"[.!?:。！？]$")


class ResponseReader:
    """One reader serves all the requests of a turn."""

    def __init__(self, emit: Emit) -> None:
        self.used_hosted_tool = False  # In the latest response. A hosted tool is one that the provider runs.
        self.holding = False  # Whether the latest response's text waits for `release`.
        self._emit = emit
        self._characters_before = 0  # Shown of earlier responses.
        self._stream: Any = None
        self._opened: Callable[[ModelResponse], bool | None] = lambda response: None
        self._reasoning: ReasoningFilter | None = None  # Of the text that is being written.
        self._texts_begun = self._characters_shown = 0  # In the latest response.
        self._previous_block: TextPart | None = None  # A text block that ended just now.
        self._may_cite = False
        self._open_hosted: set[str] = set()
        self._lead = ""  # The text of a failed response, which the next one continues.
        self._joiner: Joiner | None = None

    @property
    def response(self) -> ModelResponse | None:
        """The latest response, as far as it has come."""
        return self._stream.response if self._stream else None

    @property
    def is_continuing(self) -> bool:
        return bool(self._lead)

    @property
    def turn_has_text(self) -> bool:
        return bool(self._characters_before or self._characters_shown)

    def text(self) -> str:
        """What was shown of the latest response, which has failed."""
        response = self.response
        if response is None or not self._characters_shown:
            return ""
        texts = [part.content for part in response.parts if isinstance(part, TextPart)]
        return "".join(without_reasoning(text, self._opened(response)) for text in texts)

    def begin(self, opened: Callable[[ModelResponse], bool | None], *, hold: bool) -> None:
        """`opened` tells whether a response's text begins as reasoning."""
        self._stream, self.used_hosted_tool, self._previous_block = None, False, None
        self._joiner = Joiner(self._lead) if self._lead else None
        self._opened, self.holding, self._reasoning = opened, hold, None
        self._characters_before += self._characters_shown
        self._texts_begun = self._characters_shown = 0

    def continue_after(self, text: str) -> bool:
        """Have the next response go on from this text, in the same part. Returns whether the text held anything new."""
        added = Joiner(self._lead).feed(text) if self._lead else text
        self._lead += added
        return bool(added)

    async def read(self, stream: Any) -> None:
        self._stream, size = stream, ResponseSize()
        async for event in stream:
            if type(event) is PartDeltaEvent and type(event.delta) is TextPartDelta:
                size.add(len(event.delta.content_delta))
                await self._write(event.delta.content_delta)
            elif isinstance(event, messages.ModelResponseRejectedEvent):
                await self.take_back()
            else:
                size.add(_characters_in(event))
                await self._read_other(event)

    async def take_back(self) -> None:
        """The latest response's text is not part of the answer."""
        shown = self._characters_shown
        self._texts_begun = self._characters_shown = 0
        self._reasoning, self._previous_block = None, None
        self._joiner = Joiner(self._lead) if self._lead else None
        if shown:
            await self._emit(events.TextWithdrawn(shown))

    async def release(self, response: ModelResponse) -> None:
        """Show the text of a response that was held or taken back, as the checks have left it."""
        self.holding, self._opened = False, lambda response: False
        for part in response.parts:
            if isinstance(part, TextPart):
                await self._write(part.content)
                self._previous_block = part
            else:
                await self._end_text()
        await self._end_text()
        await self._emit(*sources.in_response(response))

    async def end(self, response: ModelResponse, *, whole: bool) -> None:
        await self._end_text(whole=whole)
        self._lead = ""
        if not self.holding:
            await self._emit(*sources.in_response(response))
        # Gemini may send no result for a hosted call. Beside calls of our tools, Anthropic sends it a response later.
        if whole and not response.tool_calls:
            await self._emit(*(events.CallEnded(call_id, None) for call_id in self._open_hosted))
            self._open_hosted.clear()

    async def flush(self, *, whole: bool = False) -> None:
        """Emit the text that was held back in case it began a tag."""
        if self._reasoning:
            await self._emit_text(self._reasoning.flush(whole=whole))

    async def _read_other(self, event: Any) -> None:
        match event:
            case PartStartEvent(part=TextPart(content=text)):
                await self._write(text)
            case PartEndEvent(part=TextPart() as block):
                self._previous_block = block
            case PartStartEvent(part=messages.ThinkingPart()) | PartDeltaEvent(delta=messages.ThinkingPartDelta()):
                if self._previous_block:
                    await self._end_text()
                await self._emit(events.Busy("thinking"))
            case PartStartEvent(part=messages.NativeToolCallPart()):
                self.used_hosted_tool = self._may_cite = True
                await self._emit(events.HostedToolUsed())
                await self._end_text()
            case PartEndEvent(part=messages.NativeToolCallPart() as call):
                self._open_hosted.add(call.tool_call_id)
                await self._emit(call_started(call))
            case PartStartEvent(part=messages.NativeToolReturnPart() as result):
                self._open_hosted.discard(result.tool_call_id)
                # The result is provider metadata, so only its sources are shown.
                await self._emit(
                    events.CallStarted(result.tool_call_id, result.tool_name, None),
                    events.CallEnded(result.tool_call_id, None, None if result.outcome == "success" else "error"),
                )
            case _:
                await self._emit(events.StillWorking())

    async def _write(self, text: str) -> None:
        if self.holding or not text:
            await self._emit(events.Busy("thinking") if text else events.StillWorking())
            return
        if self._previous_block:
            previous, self._previous_block = self._previous_block, None
            if self._starts_paragraph(previous, text):
                await self._end_text()
        if self._reasoning is None:  # A template opens the tag only for the first text.
            self._reasoning = ReasoningFilter(False if self._texts_begun else self._opened(self._stream.response))
            self._texts_begun += 1
        await self._emit_text(self._reasoning.feed(text))

    def _starts_paragraph(self, previous: TextPart, text: str) -> bool:
        """Providers send separate passages as neighbouring blocks, but also split a sentence around a citation."""
        if previous.citations or previous.content[-1:].isspace() or text[0].isspace():
            return False
        return not self._may_cite or bool(_ENDS_SENTENCE.search(previous.content))

    async def _end_text(self, *, whole: bool = True) -> None:
        await self.flush(whole=whole)
        if self._joiner:
            held, self._joiner = self._joiner.flush(), None
            await self._emit_text([held])
        self._reasoning, self._previous_block = None, None
        await self._emit(events.TextEnded())

    async def _emit_text(self, new: list[events.Event]) -> None:
        for event in new:
            if isinstance(event, str):
                event = self._joiner.feed(event) if self._joiner else event
                self._characters_shown += len(event)
            elif isinstance(event, events.TextWithdrawn):
                event = events.TextWithdrawn(min(event.characters, self._characters_shown))
                self._characters_shown -= event.characters
                self._joiner = Joiner(self._lead) if self._joiner else None
            await self._emit(event)


def _characters_in(event: Any) -> int:
    match event:
        case PartDeltaEvent(delta=messages.ThinkingPartDelta(content_delta=str(piece))):
            return len(piece)
        case PartDeltaEvent(delta=messages.ToolCallPartDelta(args_delta=str(piece))):
            return len(piece)
        case PartStartEvent(part=part):
            return len(repr(part))
    return 0
