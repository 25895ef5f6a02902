"""What the two protocols share. Their clients can only append, while our events may also replace a whole answer.

So an encoder keeps the reply as it is now and the reply as the client has it, and sends the difference.
"""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Collection, Iterable, Iterator, Mapping
from typing import Annotated, Any, NamedTuple

from django.utils.translation import gettext as _
from pydantic import BeforeValidator
from pydantic_core import to_json

from chat_scopes.service import following
from chat_scopes.service.client_threads import ID_PREFIX
from chat_scopes.store.replies import Reply
from chat_scopes.streaming import events
from chat_scopes.streaming.subscription import Subscription
from chat_scopes.transports import sse
from chat_scopes.values.shapes import WAITING, ChatMessage
from chat_scopes.values.text import storable

Chunk = dict[str, Any]  # One event of a protocol.
Text = Annotated[str, BeforeValidator(lambda value: storable(value) if isinstance(value, str) else value)]


class Piece(NamedTuple):
    """A part of a reply, under an id that is the same in a stream and in the stored messages."""

    id: str
    answer_id: int
    part: Any


def pieces_of(answers: Mapping[int, list[Any]]) -> list[Piece]:
    """The parts of a reply's answers as one list. A continuation's first text extends the text that was cut off."""
    pieces: list[Piece] = []
    last_text = None
    for answer_id, parts in answers.items():
        for index, part in enumerate(parts):
            piece = Piece(part.get("toolCallId") or _piece_id(answer_id, index), answer_id, part)
            if "joined" in part:
                whole = {"type": "text", "text": part["joined"]["text"]}
                if last_text is not None:
                    pieces[last_text] = pieces[last_text]._replace(part=whole)
                    continue
                piece = piece._replace(part=whole)
            if part["type"] == "text":
                last_text = len(pieces)
            pieces.append(piece)
    return pieces


def stored_pieces(messages: Iterable[ChatMessage]) -> list[Piece]:
    return pieces_of({message.id: message.parts for message in messages})


def stored_id(message: ChatMessage) -> str:
    return f"{ID_PREFIX}{message.id}"


def awaits_approval(call: Any) -> bool:
    """An approved call keeps its state until the answer's other calls are decided too."""
    return state_of(call) == "awaiting_approval" and call["approved"] is None


def state_of(call: Any) -> str:
    """These clients ask their user about every call that waits. So one that is others' to decide counts as running."""
    is_for_others = call.get("withheld") or "approvers" in call
    return "running" if is_for_others and call["state"] in WAITING else str(call["state"])


def failure_of(call: Any) -> str | None:
    """Why a call ended without a result, or None. The cause itself is only in the log and the admin."""
    sentences = {
        "failed": _("The tool failed."),
        "interrupted": _("The tool was interrupted."),
        "denied": _("The call was denied."),
    }
    return sentences.get(call["state"])


def as_events(chunks: Iterable[Chunk]) -> bytes:
    return b"".join([sse.event(to_json(chunk)) for chunk in chunks])


class Encoder(ABC):
    """Streams one reply. A subclass says how its protocol spells each step."""

    def __init__(self, reply: Reply) -> None:
        self.reply = reply
        self.last: ChatMessage | None = None  # The newest answer so far.
        self.revised = False  # Whether text that was sent has been taken back since.
        self._took_back = False
        self._answers: dict[int, list[Any]] = {}
        self._sent: dict[str, Any] = {}
        self._open_text: str | None = None

    def continue_after(self, call_ids: Collection[str]) -> None:
        """The client holds the reply up to these calls, and waits for their results."""
        for answer in self.reply.answers:
            self._answers[answer.id] = list(answer.parts)
            if any(part.get("toolCallId") in call_ids for part in answer.parts):
                break
        for piece in pieces_of(self._answers):
            self._sent[piece.id] = {**piece.part, "state": "running"} if piece.id in call_ids else piece.part

    async def stream(self, subscription: Subscription) -> AsyncIterator[bytes]:
        if opening := as_events(self.opening()):
            yield opening
        async for event in following.reply_events(self.reply, subscription):
            if isinstance(event, events.TurnEnded | events.TurnFailed):
                yield as_events([*self._close_text(), *await self.ending(event)])
                return
            if encoded := sse.KEEP_ALIVE if isinstance(event, events.Tick) else as_events(self._apply(event)):
                yield encoded
            if self._took_back:
                self._took_back = False
                yield as_events([*self._close_text(), *await self.take_back()]) or sse.KEEP_ALIVE
        sentence = _("You were signed out, or have lost access to this chat.")
        yield as_events([*self._close_text(), self.error(sentence, "access_denied")])

    def opening(self) -> Iterable[Chunk]:
        return ()

    def first_answer(self, answer: ChatMessage) -> Iterable[Chunk]:
        return ()

    async def take_back(self) -> Iterable[Chunk]:
        """Make the client hold exactly `pieces()`, where the protocol has a way."""
        return ()

    @abstractmethod
    def new_piece(self, piece: Piece) -> Iterable[Chunk]:
        """Introduce a part. Its text and the state of a call follow by the methods below."""

    @abstractmethod
    def call_changed(self, piece: Piece) -> Iterable[Chunk]: ...

    @abstractmethod
    def text_start(self, piece_id: str) -> Chunk: ...

    @abstractmethod
    def text_delta(self, piece_id: str, text: str) -> Chunk: ...

    @abstractmethod
    def text_end(self, piece_id: str) -> Chunk: ...

    @abstractmethod
    async def ending(self, event: events.TurnEnded | events.TurnFailed) -> Iterable[Chunk]: ...

    @abstractmethod
    def error(self, sentence: str, code: str) -> Chunk: ...

    def pieces(self) -> list[Piece]:
        return pieces_of(self._answers)

    def _apply(self, event: events.Event) -> Iterable[Chunk]:
        match event:
            case events.TextAdded():
                return self._add_text(event)
            case events.PartSet():
                self._answers[event.message_id][event.index : event.index + 1] = [event.part]
                return self._difference()
            case events.MessageSet(message=answer) | events.AnswerStored(message=answer):
                start = self.first_answer(answer) if self.last is None else ()
                self.last = answer if self.last is None or answer.id >= self.last.id else self.last
                self._answers[answer.id] = list(answer.parts)
                return [*start, *self._difference()]
        return ()

    def _add_text(self, event: events.TextAdded) -> Iterable[Chunk]:
        parts = self._answers[event.message_id]
        held: Any = parts[event.index] if event.index < len(parts) else {"text": ""}
        part: dict[str, Any] = {"type": "text", "text": held["text"] + event.text}
        if event.joined or "joined" in held:
            added = event.joined["content"] if event.joined else ""
            part["joined"] = {"text": held.get("joined", {"text": ""})["text"] + added}
        parts[event.index : event.index + 1] = [part]
        piece_id = _piece_id(event.message_id, event.index)
        if piece_id != self._open_text or "joined" in part:
            return self._difference()
        self._sent[piece_id] = part  # The usual case, which needs no comparing.
        return [self.text_delta(piece_id, event.text)] if event.text else ()

    def _difference(self) -> Iterator[Chunk]:
        for piece in self.pieces():
            part, sent = piece.part, self._sent.get(piece.id)
            self._sent[piece.id] = part
            if sent is None:
                if part["type"] in ("text", "tool"):  # A source, by contrast, may come in mid-sentence.
                    yield from self._close_text()
                yield from self.new_piece(piece)
            if part["type"] == "text":
                yield from self._text_difference(piece.id, sent["text"] if sent else "", part["text"])
            elif part["type"] == "tool" and part["state"] != (sent["state"] if sent else "running"):
                yield from self.call_changed(piece)

    def _text_difference(self, piece_id: str, sent: str, text: str) -> Iterator[Chunk]:
        added = text.removeprefix(sent)
        if not text.startswith(sent):  # It was rejected, turned out to be reasoning, or was lost in a crash.
            self.revised = self._took_back = True
            yield from self._close_text()
            added = "" if sent.startswith(text) else text
        if added:
            if self._open_text != piece_id:
                yield from self._close_text()
                self._open_text = piece_id
                yield self.text_start(piece_id)
            yield self.text_delta(piece_id, added)

    def _close_text(self) -> Iterator[Chunk]:
        if self._open_text:
            yield self.text_end(self._open_text)
            self._open_text = None


def _piece_id(answer_id: int, index: int) -> str:
    return f"{ID_PREFIX}{answer_id}-{index}"
