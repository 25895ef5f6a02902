"""AG-UI, as `HttpAgent` speaks it. A run streams one reply, and ends with a snapshot of the stored messages."""

import json
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Annotated, Any, Literal

from django.http import HttpResponse
from django.utils.translation import gettext as _
from pydantic import Field, StrictBool, TypeAdapter, ValidationError, field_validator

from chat_scopes.runtime import pacing
from chat_scopes.service import following
from chat_scopes.service.client_threads import Prompt, Response, Thread
from chat_scopes.store.replies import History, Reply
from chat_scopes.streaming import events
from chat_scopes.transports import sse
from chat_scopes.transports.frontends import file_parts
from chat_scopes.transports.frontends.encoder import (
    Chunk,
    Encoder,
    Piece,
    Text,
    as_events,
    awaits_approval,
    failure_of,
    state_of,
    stored_id,
    stored_pieces,
)
from chat_scopes.values.errors import Refused, invalid
from chat_scopes.values.file_contents import File
from chat_scopes.values.shapes import ChatMessage, Shape
from chat_scopes.values.text import as_text, storable

PROTOCOL_VERSION = "1.0"


class RunMessage(Shape):
    """`content` is read only from the newest message."""

    id: Text
    role: Text
    content: Any = None


class ContentSource(Shape):
    type: Text = ""
    value: Text = ""


class ContentPart(Shape):
    """Text, or a file, whose `metadata` may hold its `filename`."""

    type: Text
    text: Text = ""
    source: ContentSource = ContentSource()
    metadata: Any = None

    def file(self) -> File | str:
        name = self.metadata.get("filename") if isinstance(self.metadata, dict) else None
        read = file_parts.from_base64 if self.source.type == "data" else file_parts.from_url
        return read(storable(name) if isinstance(name, str) else None, self.source.value)


class UserContent(Shape):
    content: list[ContentPart]


class ApprovalPayload(Shape):
    approved: StrictBool
    reason: Text | None = None


class AnswerPayload(Shape):
    answer: Text


PAYLOAD: TypeAdapter[ApprovalPayload | AnswerPayload] = TypeAdapter(ApprovalPayload | AnswerPayload)


class ResumeEntry(Shape):
    interrupt_id: Text
    status: Literal["resolved", "cancelled"]
    payload: Any = None


class ContextEntry(Shape):
    description: Text
    value: Any


class RunAgentInput(Shape):
    """`context` is the page's context. `forwardedProps` may hold `timeZone`, `regenerate`, `repeat` and `before`."""

    thread_id: Annotated[Text, Field(min_length=1)]
    run_id: Text
    messages: list[RunMessage]
    context: list[ContextEntry] | None = None
    forwarded_props: Any = None
    resume: list[ResumeEntry] | None = None

    @field_validator("messages")
    @classmethod
    def _drop_older_content(cls, messages: list[RunMessage]) -> list[RunMessage]:
        """The run keeps its input for as long as it streams, and older messages may hold files."""
        return [*(message.model_copy(update={"content": None}) for message in messages[:-1]), *messages[-1:]]

    @property
    def props(self) -> dict[str, Any]:
        return self.forwarded_props if isinstance(self.forwarded_props, dict) else {}

    @property
    def before(self) -> str | None:
        return str(cursor) if (cursor := self.props.get("before")) else None


def run(follower: sse.Follower, thread: Thread, body: RunAgentInput) -> sse.EventStream | HttpResponse:
    prompt, resume = _prompt(body), body.resume or []
    if resume and not (prompt and (not thread.has_stored(prompt) or thread.earlier_run(prompt))):
        encoder = RunEncoder(thread.respond([_response(entry) for entry in resume]), thread, body)
        encoder.continue_after([entry.interrupt_id for entry in resume])
    elif prompt:
        # A client must close its interrupts before it may send a prompt. The prompt itself denies what still waits.
        if resolved := [_response(entry) for entry in resume if entry.status == "resolved"]:
            thread.respond(resolved)
        encoder = RunEncoder(thread.run(prompt, regenerate=body.props.get("regenerate") is True), thread, body)
    elif not body.before and (reply := thread.running()):
        encoder = RunEncoder(reply, thread, body)
        encoder.history = _up_to(reply.answers[0].id if reply.answers else None, thread.history())
    else:
        with pacing.reading(follower.user_id):
            return _catch_up(thread, body)
    return follower.stream(encoder.reply.conversation, encoder.reply.cursor, encoder.stream)


def _prompt(body: RunAgentInput) -> Prompt | None:
    if body.before or not body.messages or (message := body.messages[-1]).role != "user":
        return None
    content = [{"type": "text", "text": message.content}] if isinstance(message.content, str) else message.content
    try:
        parts = UserContent.model_validate({"content": content}).content
    except ValidationError as error:
        raise invalid(error) from None
    zone = body.props.get("timeZone")
    return Prompt(
        id=message.id,
        text="\n\n".join(part.text for part in parts if part.type == "text"),
        files=[part.file() for part in parts if part.type != "text"],
        time_zone=zone if isinstance(zone, str) else None,
        context={entry.description: entry.value for entry in body.context} if body.context else None,
        run_id=body.run_id,
        repeat=body.props.get("repeat") is True,
    )


def _response(entry: ResumeEntry) -> Response:
    if entry.status == "cancelled":
        return Response(tool_call_id=entry.interrupt_id, approved=False)
    try:
        payload = PAYLOAD.validate_python(entry.payload)
    except ValidationError:
        sentence = _("The payload for an interrupt needs approved, true or false, or the text of an answer.")
        raise Refused("invalid_message", sentence, field="resume") from None
    if isinstance(payload, AnswerPayload):
        return Response(tool_call_id=entry.interrupt_id, answer=payload.answer)
    return Response(tool_call_id=entry.interrupt_id, approved=payload.approved, reason=payload.reason or "")


def _catch_up(thread: Thread, body: RunAgentInput) -> HttpResponse:
    """A run with nothing to answer and nothing to wait for: the stored messages, and the interrupts that are open."""
    history = thread.history(body.before)
    chunks = [
        _started(thread, body),
        *HeldMessages(thread, body).replace(history),
        _finished(body, _last_reply(history)),
    ]
    return HttpResponse(as_events(chunks), content_type="text/event-stream")


def _up_to(answer_id: int | None, history: History) -> History:
    """What comes before the reply that begins with this answer."""
    return history._replace(groups=list(takewhile(lambda group: group[0].id != answer_id, history.groups)))


def _last_reply(history: History) -> list[Piece]:
    """Prompts may be queued behind it."""
    return stored_pieces(next((group for group in reversed(history.groups) if group[0].role == "assistant"), []))


def _started(thread: Thread, body: RunAgentInput) -> Chunk:
    ids = {"threadId": body.thread_id, "runId": body.run_id}
    metadata = {"metadata": {"conversationId": str(thread.conversation.uuid)}} if thread.conversation else {}
    return {"type": "RUN_STARTED", **ids, "protocolVersion": PROTOCOL_VERSION, **metadata}


def _finished(body: RunAgentInput, pieces: list[Piece], outcome: str = "success") -> Chunk:
    interrupts = [found for piece in pieces if piece.part["type"] == "tool" and (found := _interrupt(piece))]
    result = {"type": "interrupt", "interrupts": interrupts} if interrupts else {"type": outcome}
    return {"type": "RUN_FINISHED", "threadId": body.thread_id, "runId": body.run_id, "outcome": result}


def _interrupt(piece: Piece) -> Chunk | None:
    call, ids = piece.part, {"id": piece.id, "toolCallId": piece.id}
    if awaits_approval(call):
        return {**ids, "reason": "tool_call", "responseSchema": ApprovalPayload.model_json_schema()}
    if state_of(call) != "awaiting_answer":
        return None
    asked = call["input"] if isinstance(call["input"], dict) else {}
    return {
        **ids,
        "reason": "input_required",
        "message": as_text(asked.get("question", "")),
        "metadata": {"options": asked.get("options") or []},
        "responseSchema": AnswerPayload.model_json_schema(),
    }


def _messages(piece: Piece) -> Iterator[Chunk]:
    """The messages that a client builds from the events of this part."""
    part = piece.part
    if part["type"] == "text":
        if part["text"]:
            yield {"id": piece.id, "role": "assistant", "content": part["text"]}
    elif part["type"] == "tool":
        function = {"name": part["name"], "arguments": _arguments(part)}
        call = {"id": piece.id, "type": "function", "function": function}
        yield {"id": piece.id, "role": "assistant", "toolCalls": [call]}
        if result := _result(piece):
            yield result
    else:
        yield {"id": piece.id, "role": "activity", **_activity(part)}


def _activity(part: Any) -> Chunk:
    """An assistant message holds only text and calls, so a source or a file is an activity."""
    return {"activityType": part["type"], "content": file_parts.described(part) if part["type"] == "file" else part}


def _content(prompt: ChatMessage) -> str | list[Chunk]:
    attached = [
        {
            "type": "image" if "width" in file else "document",
            "source": {"type": "url", "value": file["url"], "mimeType": file["mediaType"]},
            "metadata": {"filename": file["name"]},
        }
        for file in (file_parts.described(part) for part in prompt.parts if part["type"] == "file")
    ]
    return [{"type": "text", "text": prompt.text}, *attached] if attached else prompt.text


def _arguments(call: Any) -> str:
    return json.dumps({} if call["input"] is None else call["input"], ensure_ascii=False)


def _result(piece: Piece) -> Chunk | None:
    ids = {"id": f"{piece.id}-result", "role": "tool", "toolCallId": piece.id}
    if failure := failure_of(piece.part):
        return {**ids, "content": failure, "error": failure}
    return {**ids, "content": as_text(piece.part["output"])} if piece.part["state"] == "done" else None


def _ids(messages: list[Chunk]) -> list[str]:
    """A client does not send its activities back, so they do not count."""
    return [message["id"] for message in messages if message["role"] != "activity"]


class HeldMessages:
    """The ids of the messages that the client holds, in its order."""

    def __init__(self, thread: Thread, body: RunAgentInput) -> None:
        self.ids = [message.id for message in body.messages]
        prompt_ids = [message.id for message in body.messages if message.role == "user"]
        self._own_ids: dict[str | None, str] = {thread.client_id(own): own for own in prompt_ids}

    def ends_with(self, history: History) -> bool:
        ids = _ids([message for group in history.groups for message in self._messages(group)])
        return self.ids[-len(ids) :] == ids

    def replace(self, history: History, then: Iterable[Piece] = ()) -> Iterator[Chunk]:
        """A snapshot of a page, and `then` of a running reply. No other answer that is being written is included."""
        messages = [message for group in history.groups for message in self._messages(group)]
        messages += [message for piece in then for message in _messages(piece)]
        if messages and history.before:
            messages[0]["metadata"] = {"before": history.before}
        ids = _ids(messages)
        known = set(ids)
        kept = [held for held in self.ids if held in known]
        if kept != ids[: len(kept)]:  # A client adds what it lacks at the end, so it has to drop what it holds first.
            yield {"type": "MESSAGES_SNAPSHOT", "messages": []}
        yield {"type": "MESSAGES_SNAPSHOT", "messages": messages}
        self.ids = ids

    def _messages(self, stored: list[ChatMessage]) -> Iterator[Chunk]:
        first = stored[0]
        if first.role == "user":
            yield {
                "id": self._own_ids.get(first.client_id, stored_id(first)),
                "role": "user",
                "content": _content(first),
            }
            return
        for piece in stored_pieces(answer for answer in stored if answer.status != "streaming"):
            yield from _messages(piece)


class RunEncoder(Encoder):
    def __init__(self, reply: Reply, thread: Thread, body: RunAgentInput) -> None:
        super().__init__(reply)
        self._user_id = thread.user_id
        self.history: History | None = None  # To send first, to a client that joins a running reply.
        self._started, self._body = _started(thread, body), body
        self._held = HeldMessages(thread, body)

    def opening(self) -> Iterator[Chunk]:
        yield self._started
        if self.history is not None:
            yield from self._held.replace(self.history)

    def new_piece(self, piece: Piece) -> Iterator[Chunk]:
        part, call = piece.part, {"toolCallId": piece.id}
        if part["type"] in ("text", "tool"):
            self._held.ids.append(piece.id)
        if part["type"] == "tool":
            yield {"type": "TOOL_CALL_START", **call, "toolCallName": part["name"], "parentMessageId": piece.id}
            yield {"type": "TOOL_CALL_ARGS", **call, "delta": _arguments(part)}
            yield {"type": "TOOL_CALL_END", **call}
        elif part["type"] != "text":
            yield {"type": "ACTIVITY_SNAPSHOT", "messageId": piece.id, **_activity(part)}

    def call_changed(self, piece: Piece) -> Iterator[Chunk]:
        if result := _result(piece):
            if piece.id in self._held.ids:  # A client puts a result right after its call.
                self._held.ids.insert(self._held.ids.index(piece.id) + 1, result["id"])
            ids = {"messageId": result["id"], "toolCallId": piece.id}
            yield {"type": "TOOL_CALL_RESULT", **ids, "role": "tool", "content": result["content"]}

    def text_start(self, piece_id: str) -> Chunk:
        return {"type": "TEXT_MESSAGE_START", "messageId": piece_id, "role": "assistant"}

    def text_delta(self, piece_id: str, text: str) -> Chunk:
        return {"type": "TEXT_MESSAGE_CONTENT", "messageId": piece_id, "delta": text}

    def text_end(self, piece_id: str) -> Chunk:
        return {"type": "TEXT_MESSAGE_END", "messageId": piece_id}

    async def take_back(self) -> Iterable[Chunk]:
        pieces, history = self.pieces(), await following.latest_history(self._user_id, self.reply.conversation)
        return list(self._held.replace(_up_to(min(self._answers), history), pieces))

    async def ending(self, event: events.TurnEnded | events.TurnFailed) -> Iterable[Chunk]:
        history = await following.latest_history(self._user_id, self.reply.conversation)
        # A snapshot drops whatever it lacks. So a client that is up to date with a long chat keeps its older messages.
        is_current = history.before and not self.revised and self._held.ends_with(history)
        snapshot = [] if is_current else list(self._held.replace(history))
        if isinstance(event, events.TurnFailed):
            return [*snapshot, self.error(event.error.translated, event.error.status)]
        if event.status == "stopped":
            return [*snapshot, _finished(self._body, self.pieces(), "cancelled")]
        # With no answer, the prompt is queued behind the interrupts of the reply before it.
        return [*snapshot, _finished(self._body, self.pieces() if self.last else _last_reply(history))]

    def error(self, sentence: str, code: str) -> Chunk:
        return {"type": "RUN_ERROR", "message": sentence, "code": code}
