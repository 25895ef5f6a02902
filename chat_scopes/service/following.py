"""Follows a conversation as it changes."""

import time
from collections.abc import AsyncIterator, Iterator
from contextlib import closing
from functools import partial
from typing import Any, TypeVar

from chat_scopes.models import Conversation, Message
from chat_scopes.policy import users
from chat_scopes.policy.scopes import get_kind, is_objectless, reach
from chat_scopes.rendering.cards import tools_of
from chat_scopes.runtime import pacing, process
from chat_scopes.runtime.pools import through_outages
from chat_scopes.service import access
from chat_scopes.service.access import ConversationId
from chat_scopes.store import replies, sign_outs
from chat_scopes.store.replies import History, Reply
from chat_scopes.store.updates import Cursor
from chat_scopes.streaming import events
from chat_scopes.streaming.events import Event
from chat_scopes.streaming.subscription import CardRenderer, Subscription
from chat_scopes.values.errors import denied
from chat_scopes.values.privacy import Reader
from chat_scopes.values.shapes import ChatMessage

# How often a follower's access is checked: while nothing happens, and while a turn runs.
CHECK_SECONDS = 45
TURN_CHECK_SECONDS = 3

S = TypeVar("S", bound=Subscription)


def subscribe(reader_id: Any, conversation: Conversation, cursor: Cursor | None = None) -> Subscription:
    """For a conversation that the caller has found through `access`. Without a cursor, it starts with a replay."""
    return subscribe_as(Subscription, reader_id, conversation, cursor)


def subscribe_as(cls: type[S], reader_id: Any, conversation: Conversation, cursor: Cursor | None) -> S:
    kind = conversation.kind
    scope_id = None if is_objectless(kind) else get_kind(kind).scope_id(conversation.scope_key)
    runtime, tools = process.current(), tools_of(kind)
    cards = CardRenderer(tools, runtime.pools.service_of(reader_id)) if tools else None
    render = partial(runtime.pools.render_for, reader_id)
    reader = Reader(reader_id, conversation.reader.person)
    return cls(runtime.hub(), conversation.pk, conversation.uuid, scope_id, cursor, render, reader, cards)


async def follow(user: Any, conversation_id: ConversationId, *, reply_to: int | None = None) -> AsyncIterator[Event]:
    """A conversation's events: a replay, and then each change until it is deleted.

    With `reply_to`, the id of a prompt, only the events of its answers, from their start and however late the call.
    Raises `Refused` at the start, and later if the user loses access.
    """
    pools = process.current().pools
    reader_id = await pools.in_login(lambda: user.pk)  # `request.user` is read at its first use.
    in_service = pools.service_of(reader_id)
    checked_at = time.monotonic()
    conversation = await in_service(access.readable, user, conversation_id)
    reply = None if reply_to is None else await pools.in_store(_reply_to, conversation, reply_to)
    with closing(subscribe(reader_id, conversation, reply.cursor if reply else None)) as subscription:
        subscription.tick_every(TURN_CHECK_SECONDS / 3)
        async for event in reply_events(reply, subscription) if reply else subscription:
            is_tick = isinstance(event, events.Tick)
            due = CHECK_SECONDS if is_tick and not subscription.follows_turn else TURN_CHECK_SECONDS
            # The check comes before the event, since the caller may have taken any time over the last one.
            if time.monotonic() - checked_at >= due and not isinstance(event, events.Deleted):
                checked_at = time.monotonic()
                await through_outages(in_service, _check_access, user, conversation)
            if not is_tick:
                yield event


async def reply_events(reply: Reply, subscription: Subscription) -> AsyncIterator[Event]:
    """The events of one reply, from a subscription that starts at its cursor.

    The last is one `TurnEnded` or `TurnFailed`, unless the subscription is closed first. The store is asked when that
    is, since a turn that ends may be followed by its continuation.
    """
    stored = {answer.id: answer for answer in reply.answers if answer.status != "streaming"}
    for answer in stored.values():
        yield events.AnswerStored(**_ids(reply, answer), message=answer)
    if reply.cursor:
        answer_ids = {answer.id for answer in reply.answers}
        async for event in subscription:
            match event:
                case events.TextAdded() | events.PartSet() | events.ActivityChanged() if event.message_id in answer_ids:
                    yield event
                case events.MessageSet() | events.AnswerStored() if event.message.id in answer_ids:
                    if event.message.status != "streaming":
                        stored[event.message.id] = event.message
                    yield event
                case events.Tick():
                    yield event
                case events.Deleted(removed=True):
                    return
                case events.TurnEnded() | events.TurnFailed() | events.Replay() | events.Deleted():
                    reply = await through_outages(process.current().pools.in_store, replies.reread, reply)
                    answer_ids = {answer.id for answer in reply.answers}
                    if not reply.cursor:
                        break
        else:
            return
    for event in _closing_events(reply, stored):
        yield event


async def latest_history(reader_id: Any, conversation: Conversation) -> History:
    """The latest page, for a stream that has begun. It is paced, and read on the reader's share of threads."""
    in_service = process.current().pools.service_of(reader_id)
    page = await through_outages(in_service, replies.span, conversation, None)
    if reads := pacing.reads_in(page):
        await pacing.RESPONSES.await_turn(reader_id, reads)
    return await through_outages(in_service, replies.history, conversation, page)


async def recent_sign_outs() -> set[Any]:
    """The keys of the users who have just signed out, in any process, and so may have to stop following."""
    return await process.current().pools.in_store(sign_outs.recent)


def _check_access(user: Any, conversation: Conversation) -> None:
    reach(users.actor(user), conversation.kind, conversation.scope_key)


def _closing_events(reply: Reply, stored: dict[int, ChatMessage]) -> Iterator[Event]:
    """What the store knows beyond the answers that were yielded as `stored`, and how the reply ended."""
    for answer in reply.answers:
        if answer.id not in stored:
            yield events.AnswerStored(**_ids(reply, answer), message=answer)
        elif _calls(answer) != _calls(stored[answer.id]):
            yield events.MessageSet(**_ids(reply, answer), message=answer)
    last = reply.answers[-1] if reply.answers else None
    if last and last.error:
        yield events.TurnFailed(**_ids(reply, last), error=last.error)
    else:
        status: Any = last.status if last else reply.held_by or ("complete" if reply.is_note else "stopped")
        yield events.TurnEnded(**_ids(reply, last), status="completed" if status == "complete" else status)


def _calls(answer: ChatMessage) -> list[str]:
    """The states of its tool calls, which are all that can change in an answer that has ended."""
    return [part["state"] for part in answer.parts if part["type"] == "tool"]


def _ids(reply: Reply, answer: ChatMessage | None) -> dict[str, Any]:
    return {"conversation_id": reply.conversation.uuid, "workflow_id": answer and answer.workflow_id}


def _reply_to(conversation: Conversation, prompt_id: int) -> Reply:
    if not Message.objects.filter(conversation=conversation, pk=prompt_id, role="user").exists():
        raise denied()
    return replies.to_prompt(conversation, prompt_id)
