"""Answers a reader that asks again and again what is new, and so holds no socket and no worker."""

from contextlib import nullcontext
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.core import signing
from django.urls import get_script_prefix, set_script_prefix
from django.utils import timezone, translation
from pydantic import TypeAdapter, ValidationError

from chat_scopes.models import Conversation
from chat_scopes.policy import users
from chat_scopes.runtime import pacing, process
from chat_scopes.service import access, following
from chat_scopes.service.access import ConversationId
from chat_scopes.service.sending import Posted
from chat_scopes.store import database, turns, updates
from chat_scopes.store.leases import Checkpoint
from chat_scopes.streaming.events import Event
from chat_scopes.streaming.held_answer import Trace
from chat_scopes.streaming.polling import OpenTurn, Place, SingleStep
from chat_scopes.values.errors import denied

# The wait before the next poll: while a turn runs, when a change is likely, and otherwise.
RUNNING_MS = 250
LIVELY_MS = 1000
IDLE_MS = 5000
RECENT = timedelta(seconds=20)

NO_DRAFT = Checkpoint(0, [])
# A cursor is in addresses, and so in logs. It has a trace of the title, and not the title.
_fields = TypeAdapter(tuple[int, int, Trace, OpenTurn | None])


@dataclass(frozen=True)
class Polled:
    events: list[Event]
    after: str
    wait_ms: int


def poll(user: Any, conversation_id: ConversationId, after: str | None) -> Polled:
    """What has happened since a cursor, or a replay. In a conversation at rest, finding it is the only query."""
    reader = users.checked(user)
    conversation = access.readable(reader, conversation_id)
    place = place_named(conversation, after)
    events: list[Event] = []
    if place is None or place.turn or place.cursor.version < conversation.version:
        events, place = _step(reader.user.pk, conversation, place)
    # In a shared conversation, another member may write or remove this reader at any moment.
    is_lively = events or conversation.member_count or timezone.now() - conversation.updated_at < RECENT
    wait_ms = RUNNING_MS if place.turn else LIVELY_MS if is_lively else IDLE_MS
    return Polled(events, name_of(conversation, place), wait_ms)


def name_of(conversation: Conversation, place: Place) -> str:
    """The cursor for a client. It is signed, so that nothing in it needs to be doubted when it comes back."""
    version, epoch, title = place.cursor
    fields = _fields.dump_python((version, epoch, Trace.of(title, steps=1), place.turn), mode="json")
    return _signer(conversation).sign_object(fields)


def name_of_send(posted: Posted) -> str:
    """The cursor from which a prompt's turn is seen whole, with the title if the prompt gave the conversation one."""
    cursor = posted.cursor._replace(title="") if posted.created_with_title else posted.cursor
    return name_of(posted.conversation, Place(cursor))


def place_named(conversation: Conversation, name: str | None) -> Place | None:
    """None if the client needs a replay: its cursor is not one of this conversation's, or is too far behind."""
    try:
        version, epoch, title, turn = _fields.validate_python(_signer(conversation).unsign_object(name or ""))
    except (signing.BadSignature, ValidationError):  # Another release may have signed other fields.
        return None
    cursor = updates.cursor_at(conversation, version, epoch)
    if cursor is None:
        return None
    has_title = title == Trace.of(conversation.title, steps=1)
    return Place(cursor._replace(title=conversation.title) if has_title else cursor, turn)


def _signer(conversation: Conversation) -> signing.Signer:
    return signing.Signer(salt=f"chat_scopes.cursor.{conversation.uuid}")


def _step(reader_id: Any, conversation: Conversation, place: Place | None) -> tuple[list[Event], Place]:
    cursor, turn = place or (None, None)
    reads_messages = cursor is None or cursor.version < conversation.version
    saved, language, prefix = _newer_draft(turn), translation.get_language(), get_script_prefix()

    # A cursor is any member's to use, so it cannot be what says this.
    is_own = not (turn and conversation.team_version) or turns.is_of(reader_id, turn.workflow_id)

    async def take() -> tuple[list[Event], Place] | None:
        set_script_prefix(prefix)  # Cards are rendered with the reader's language and addresses.
        with translation.override(language):
            step = following.subscribe_as(SingleStep, reader_id, conversation, cursor)
            return await step.take(conversation.version, turn, saved, is_own=is_own)

    if reads_messages:
        pacing.REQUESTS.wait(reader_id)
        database.before_waiting()  # The hub reads on a connection of its own.
    with pacing.reading(reader_id) if reads_messages else nullcontext():
        taken = process.current().readers_loop.submit(take()).result()
    if taken is None:
        raise denied("the conversation was deleted")
    return taken


def _newer_draft(turn: OpenTurn | None) -> Checkpoint:
    """Without Redis, this is how another process's text arrives. The hub's own poll would add up to a second."""
    if turn is None or turn.held is None or str(turn.workflow_id) in process.current().bus.writers:
        return NO_DRAFT
    return updates.drafts([turn.answer_id], after=turn.held.seq).get(turn.answer_id, NO_DRAFT)
