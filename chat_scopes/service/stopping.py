"""Finding, stopping and waiting for a conversation's running turn."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import Any
from uuid import UUID

from asgiref.sync import sync_to_async
from django.db.transaction import TransactionManagementError

from chat_scopes.models import Conversation, Turn
from chat_scopes.rendering import with_html
from chat_scopes.rendering.cards import tools_of, with_cards
from chat_scopes.runtime import process
from chat_scopes.service import access
from chat_scopes.service.access import ConversationId
from chat_scopes.store import database, endings, locking, transcript, turns
from chat_scopes.store.endings import Ending
from chat_scopes.values.shapes import ChatMessage

# A live runner sees the stop flag at its next heartbeat. After this long, the turn is ended without it.
GRACE_SECONDS = 2.5

Call = Callable[[Callable[[], Any]], Awaitable[Any]]


def owning_turn(user: Any, conversation_id: ConversationId) -> UUID | None:
    turn = turns.live(access.joined(user, conversation_id))
    return turn.uuid if turn else None


def force_unlock(user: Any, conversation_id: ConversationId, *, reason: str = "") -> bool:
    """End the running turn, wherever it runs, and keep its partial answer. Inside a transaction, it ends at commit."""
    return stop(access.joined(user, conversation_id, role="writer"), reason)


async def aforce_unlock(user: Any, conversation_id: ConversationId, *, reason: str = "") -> bool:
    return await astop(await _call(partial(access.joined, user, conversation_id, role="writer")), reason, _call)


def stop(conversation: Conversation, reason: str, *, only_of: Any = None) -> bool:
    """With `only_of`, a user's key, another's turn goes on."""
    if turn := _ask_to_stop(conversation, reason, only_of):
        database.after_commit(partial(_wait_for_end, turn))
    return turn is not None


def finish_stopping(turn: Turn | None) -> None:
    """For a caller that has called `endings.ask_to_stop` under a lock of its own, and has since left that."""
    if turn:
        _pass_on_stop(turn)
        database.after_commit(partial(_wait_for_end, turn))


async def astop(conversation: Conversation, reason: str, call: Call) -> bool:
    """Like `stop`, but it holds no thread while it waits."""
    turn = await call(partial(_ask_to_stop, conversation, reason))
    if turn is None:
        return False
    for pause in _pauses(GRACE_SECONDS):
        if await call(partial(_has_ended, turn)):
            return True
        await asyncio.sleep(pause)
    await call(partial(_force, turn))
    return True


def wait(user: Any, conversation_id: ConversationId, *, timeout: float = 900) -> ChatMessage | None:
    """The conversation's last message, once no turn runs. Raises `TimeoutError`."""
    conversation = _awaitable(user, conversation_id)
    for pause in _pauses(timeout):
        ended, last = _last(conversation)
        if ended:
            access.readable(user, conversation_id)
            return last
        time.sleep(pause)
    raise TimeoutError(f"A turn is still running after {timeout} seconds.")


async def await_turn(user: Any, conversation_id: ConversationId, *, timeout: float = 900) -> ChatMessage | None:  # noqa: ASYNC109
    conversation = await sync_to_async(_awaitable)(user, conversation_id)
    for pause in _pauses(timeout):
        ended, last = await sync_to_async(_last)(conversation)
        if ended:
            await sync_to_async(access.readable)(user, conversation_id)
            return last
        await asyncio.sleep(pause)
    raise TimeoutError(f"A turn is still running after {timeout} seconds.")


def _awaitable(user: Any, conversation_id: ConversationId) -> Conversation:
    conversation = access.readable(user, conversation_id)
    if database.in_transaction() and turns.live(conversation):
        raise TransactionManagementError("A turn cannot be waited for inside a transaction: it starts at commit.")
    return conversation


def _ask_to_stop(conversation: Conversation, reason: str, only_of: Any = None) -> Turn | None:
    with locking.changing(conversation.pk) as locked:
        turn = endings.ask_to_stop(locked, reason, only_of=only_of)
    if turn:
        _pass_on_stop(turn)
    return turn


def _pass_on_stop(turn: Turn) -> None:
    """A flagged turn's runner should be the one to end it, since it has the latest text. A pending turn has none."""
    if turn.status == Turn.Status.PENDING:
        _force(turn)
    else:
        _tell_runner(turn)


def _wait_for_end(turn: Turn) -> None:
    for pause in _pauses(GRACE_SECONDS):
        if _has_ended(turn):
            return
        database.before_waiting()
        time.sleep(pause)
    _force(turn)


def _force(turn: Turn) -> None:
    """End the turn with its last saved draft."""
    process.current().runner.end(turn, Ending(status=Turn.Status.STOPPED))
    _tell_runner(turn)


def _tell_runner(turn: Turn) -> None:
    database.after_commit(partial(process.current().bus.request_stop, turn.uuid))


def _has_ended(turn: Turn) -> bool:
    return not Turn.objects.filter(pk=turn.pk, live_for__isnull=False).exists()


def _last(conversation: Conversation) -> tuple[bool, ChatMessage | None]:
    """Whether no turn runs, and then the last message. One statement, since a turn could begin between two."""
    branch = transcript.messages(conversation.pk, "conversation__live_turn").filter(position__gte=0)
    row = branch.order_by("position").last()
    if row and row.conversation__live_turn:
        return False, None
    return True, row and with_cards(
        with_html(transcript.shapes([row], conversation.reader)[0]), tools_of(conversation.kind)
    )


def _pauses(seconds: float) -> Iterator[float]:
    """Growing pauses between polls, until this much time has passed."""
    deadline, pause = time.monotonic() + seconds, 0.005
    yield pause
    while time.monotonic() < deadline:
        pause = min(pause * 2, 0.1)
        yield pause


async def _call(work: Callable[[], Any]) -> Any:
    return await sync_to_async(work)()
