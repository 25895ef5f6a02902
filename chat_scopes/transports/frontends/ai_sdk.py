"""The AI SDK's UI message stream, as `DefaultChatTransport` and `useChat` speak it. A reply is one `UIMessage`."""

from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Annotated, Any, Literal

from django.utils.translation import gettext as _
from pydantic import Field, RootModel, StrictBool, model_validator

from chat_scopes.models import Conversation
from chat_scopes.service.client_threads import Prompt, Response, Thread, nothing_to_do
from chat_scopes.store.replies import Reply
from chat_scopes.streaming import events
from chat_scopes.streaming.subscription import Subscription
from chat_scopes.transports import sse
from chat_scopes.transports.frontends import file_parts
from chat_scopes.transports.frontends.encoder import (
    Chunk,
    Encoder,
    Piece,
    Text,
    awaits_approval,
    failure_of,
    state_of,
    stored_id,
    stored_pieces,
)
from chat_scopes.values.shapes import ChatMessage, Shape
from chat_scopes.values.text import as_text

FINISH_REASONS = {"length": "length", "filtered": "content-filter", "dropped": "other"}


class UIApproval(Shape):
    approved: StrictBool | None = None
    reason: Text | None = None


class UIPart(Shape):
    """The keys that are read, of any type of part."""

    type: Text
    text: Text = ""
    url: Text = ""
    filename: Text | None = None
    tool_call_id: Text = ""
    state: Text = ""
    approval: UIApproval | None = None
    output: Any = None
    provider_executed: bool | None = None


class UIMessage(Shape):
    id: Text
    role: Literal["user", "assistant", "system"]
    parts: list[UIPart]


class ChatRequest(Shape):
    """Only one of `messages` is read. `timeZone`, `context` and `repeat` are ours, for the transport's `body`."""

    id: Annotated[Text, Field(min_length=1)]
    messages: Annotated[list[UIMessage], Field(min_length=1)]
    trigger: Literal["submit-message", "regenerate-message"] = "submit-message"
    message_id: Text | None = None
    time_zone: Text | None = None
    context: dict[str, Any] | None = None
    repeat: StrictBool = False

    @model_validator(mode="before")
    @classmethod
    def _keep_one_message(cls, data: Any) -> Any:
        """Keep the newest, unless it is a queued prompt and the request is for the reply before it."""
        if not isinstance(data, dict) or not isinstance(messages := data.get("messages"), list):
            return data
        replies = [sent for sent in messages if isinstance(sent, dict) and sent.get("role") == "assistant"]
        if replies and data.get("messageId") and data.get("trigger") != "regenerate-message":
            # After `addToolApprovalResponse` the client names the reply, but after `addToolOutput` the newest message.
            reply = UIMessage.model_validate(replies[-1])
            if reply.id == data["messageId"] or any(response.answer is not None for response in _responses(reply)):
                messages = replies
        return {**data, "messages": messages[-1:]}


class UIMessages(RootModel[list[dict[str, Any]]]):
    """An array of the AI SDK's `UIMessage`."""


def submit(follower: sse.Follower, thread: Thread, body: ChatRequest) -> sse.EventStream:
    (message,) = body.messages
    if message.role == "user":
        text = "\n\n".join(part.text for part in message.parts if part.type == "text")
        sent = [file_parts.from_url(part.filename, part.url) for part in message.parts if part.type == "file"]
        prompt = Prompt(
            id=message.id, text=text, files=sent, time_zone=body.time_zone, context=body.context, repeat=body.repeat
        )
        if body.trigger == "regenerate-message":
            return stream(follower, thread.regenerate(prompt, body.message_id))
        return stream(follower, thread.edit(prompt) if body.message_id == message.id else thread.send(prompt))
    responses = list(_responses(message))
    if not responses:
        raise nothing_to_do()
    # The client goes on with the reply only if it has named it. Otherwise it builds the reply anew.
    responded = [response.tool_call_id for response in responses] if body.message_id in (None, message.id) else None
    return stream(follower, thread.respond(responses), responded)


def stream(follower: sse.Follower, reply: Reply, responded: list[str] | None = None) -> sse.EventStream:
    encoder = UIMessageEncoder(reply)
    if responded:
        encoder.continue_after(responded)
    response = follower.stream(reply.conversation, reply.cursor, encoder.stream)
    response["x-vercel-ai-ui-message-stream"] = "v1"
    return response


def stored_messages(thread: Thread, before: str | None) -> UIMessages:
    if thread.conversation is None:
        return UIMessages([])
    history = thread.history(before)
    messages = [_ui_message(thread.conversation, group) for group in history.groups]
    if messages and history.before:
        messages[0]["metadata"]["before"] = history.before
    return UIMessages(messages)


def _responses(message: UIMessage) -> Iterator[Response]:
    for part in message.parts:
        if part.state == "approval-responded" and part.approval and part.approval.approved is not None:
            reason = part.approval.reason or ""
            yield Response(tool_call_id=part.tool_call_id, approved=part.approval.approved, reason=reason)
        elif part.state == "output-available" and part.provider_executed is False:  # From `addToolOutput`.
            yield Response(tool_call_id=part.tool_call_id, answer="" if part.output is None else as_text(part.output))


def _ui_message(conversation: Conversation, messages: list[ChatMessage]) -> Chunk:
    parts: list[Chunk] = []
    answer_id = None
    for piece in stored_pieces(messages):
        if messages[0].role == "assistant" and piece.answer_id != answer_id:
            answer_id = piece.answer_id
            parts.append({"type": "step-start"})
        parts.append(_ui_part(piece))
    metadata = _metadata(conversation, messages[-1])
    return {"id": stored_id(messages[0]), "role": messages[0].role, "metadata": metadata, "parts": parts}


def _metadata(conversation: Conversation, message: ChatMessage) -> Chunk:
    """What the protocol has no place for, and the ids that the REST API knows the message by."""
    fields = message.model_dump(mode="json", include={"status", "error", "cut_short"})
    if conversation.team_version:
        fields |= message.model_dump(mode="json", include={"author", "actor", "own", "to_agent"})
    return {"conversationId": str(conversation.uuid), "messageId": message.id, **fields}


def _ui_part(piece: Piece) -> Chunk:
    part = piece.part
    match part["type"]:
        case "text":
            return {"type": "text", "text": part["text"]}
        case "source":
            return {"type": "source-url", "sourceId": piece.id, "url": part["url"], "title": part["title"]}
        case "file":
            file = file_parts.described(part)
            return {"type": "file", "url": file["url"], "mediaType": file["mediaType"], "filename": file["name"]}
    # `providerExecuted` tells a client not to run a call. It is false for a question, which the client answers.
    call = {"toolCallId": piece.id, "input": part["input"], "providerExecuted": state_of(part) != "awaiting_answer"}
    return {"type": f"tool-{part['name']}", **call, **_call_state(piece)}


def _call_state(piece: Piece) -> Chunk:
    call = piece.part
    if awaits_approval(call):
        return {"state": "approval-requested", "approval": {"id": piece.id}}
    if state_of(call) == "awaiting_approval":
        return {"state": "approval-responded", "approval": {"id": piece.id, "approved": True}}
    if call["state"] == "denied":
        reason = {"reason": call["denialReason"]} if "denialReason" in call else {}
        return {"state": "output-denied", "approval": {"id": piece.id, "approved": False, **reason}}
    if failure := failure_of(call):
        return {"state": "output-error", "errorText": failure}
    if call["state"] == "done":
        return {"state": "output-available", "output": call["output"]}
    return {"state": "input-available"}


class UIMessageEncoder(Encoder):
    """Each answer of the reply is a step, so that the client's helpers look only at the calls of the last one."""

    _step: int | None = None

    async def stream(self, subscription: Subscription) -> AsyncIterator[bytes]:
        async for encoded in super().stream(subscription):
            yield encoded
        yield sse.event(b"[DONE]")

    def first_answer(self, answer: ChatMessage) -> Iterable[Chunk]:
        metadata = _metadata(self.reply.conversation, answer) | {"status": "streaming", "error": None}
        return [{"type": "start", "messageId": stored_id(answer), "messageMetadata": metadata}]

    def new_piece(self, piece: Piece) -> Iterator[Chunk]:
        if piece.answer_id != self._step:
            self._step = piece.answer_id
            yield {"type": "start-step"}
        if piece.part["type"] == "tool":
            yield self._input(piece, provider_executed=True)
            if piece.part["state"] == "denied":  # The client's type for a denied call includes its approval.
                yield self._approval_request(piece)
        elif piece.part["type"] != "text":
            yield _ui_part(piece)

    def call_changed(self, piece: Piece) -> Iterator[Chunk]:
        call, ids = piece.part, {"toolCallId": piece.id}
        if awaits_approval(call):
            yield self._input(piece, provider_executed=True)  # Arguments that await approval are no longer cut.
            yield self._approval_request(piece)
        elif state_of(call) == "awaiting_answer":
            yield self._input(piece, provider_executed=False)
        elif call["state"] == "denied":
            yield {"type": "tool-output-denied", **ids}
        elif failure := failure_of(call):
            yield {"type": "tool-output-error", **ids, "errorText": failure, "providerExecuted": True}
        elif call["state"] == "done":
            yield {"type": "tool-output-available", **ids, "output": call["output"], "providerExecuted": True}

    def text_start(self, piece_id: str) -> Chunk:
        return {"type": "text-start", "id": piece_id}

    def text_delta(self, piece_id: str, text: str) -> Chunk:
        return {"type": "text-delta", "id": piece_id, "delta": text}

    def text_end(self, piece_id: str) -> Chunk:
        return {"type": "text-end", "id": piece_id}

    async def ending(self, event: events.TurnEnded | events.TurnFailed) -> Iterable[Chunk]:
        chunks: list[Chunk] = [{"type": "finish-step"}] if self._step else []
        if self.last:
            metadata = _metadata(self.reply.conversation, self.last) | {"revised": self.revised}
            chunks.append({"type": "message-metadata", "messageMetadata": metadata})
        if isinstance(event, events.TurnFailed):
            return [*chunks, self.error(event.error.translated, event.error.status)]
        if event.status == "stopped":
            return [*chunks, {"type": "abort"}]
        if self.last is None and event.status == "completed":  # A person has taken over.
            return [{"type": "finish", "finishReason": "stop"}]
        if self.last is None:  # The stream has no message that could say why it is empty.
            sentence = _("Your message is queued until you have replied to what the last answer asks.")
            return [self.error(sentence, event.status)]
        reason = FINISH_REASONS.get(self.last.cut_short or "", "stop") if event.status == "completed" else "tool-calls"
        return [*chunks, {"type": "finish", "finishReason": reason}]

    def error(self, sentence: str, code: str) -> Chunk:
        return {"type": "error", "errorText": sentence}

    def _input(self, piece: Piece, *, provider_executed: bool) -> Chunk:
        call = {"toolCallId": piece.id, "toolName": piece.part["name"], "input": piece.part["input"]}
        return {"type": "tool-input-available", **call, "providerExecuted": provider_executed}

    def _approval_request(self, piece: Piece) -> Chunk:
        return {"type": "tool-approval-request", "approvalId": piece.id, "toolCallId": piece.id}
