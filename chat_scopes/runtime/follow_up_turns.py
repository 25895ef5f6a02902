"""Admits the turns that no request asks for: a continuation after a crash, and those for queued prompts."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from chat_scopes.models import Conversation, Turn
from chat_scopes.policy import admission, users
from chat_scopes.store import database, endings
from chat_scopes.store.endings import Ending
from chat_scopes.store.queues import Admissions, NotYetAsked
from chat_scopes.values import refusal_log, tracebacks
from chat_scopes.values.errors import Refused
from chat_scopes.values.grants import Cause, Grant

logger = logging.getLogger("chat_scopes")


def end(turn: Turn, ending: Ending, *, if_expired: bool) -> Turn | None:
    """End a turn, and return the pending one that follows it."""
    cause = Cause.RECOVERY if ending.status == Turn.Status.INTERRUPTED else Cause.QUEUE
    with suppress(Conversation.DoesNotExist):
        return _admitting(
            turn.conversation,
            cause,
            [turn.actor_id],
            lambda asked: endings.end(turn, ending, asked, if_expired=if_expired),
        )
    return None


def release_queue(conversation: Conversation) -> Turn | None:
    """Return a pending turn for the queue, unless one runs or a call waits for somebody who can still decide it."""
    return _admitting(conversation, Cause.QUEUE, [], lambda asked: endings.release_queue(conversation.pk, asked))


def _admitting(
    conversation: Conversation, cause: Cause, user_ids: Iterable[Any], store: Callable[[Admissions], Turn | None]
) -> Turn | None:
    """Only the store's lock shows who is in line, and `ACCESS` is not called under it. So the two take turns."""
    admissions: dict[Any, Grant | Refused | None] = {}
    while True:
        admissions |= {user_id: _admit(user_id, conversation, cause) for user_id in user_ids}
        try:
            return store(admissions)
        except NotYetAsked as missing:
            user_ids, cause = missing.user_ids, Cause.QUEUE
        except Refused:  # The conversation was deleted, and its turns with it.
            return None


def _admit(user_id: Any, conversation: Conversation, cause: Cause) -> Grant | Refused | None:
    try:
        return admission.admit(users.read(user_id), conversation, cause)
    except Refused as refusal:
        if cause is Cause.RECOVERY or Conversation.objects.filter(pk=conversation.pk, queued__gt=0).exists():
            refusal_log.log_once("turn", refusal, **admission.log_details(user_id, conversation, cause))
        return refusal
    except database.OUTAGE:
        raise
    except Exception as error:
        logger.error("ACCESS failed after a turn: conversation_id=%s\n%s", conversation.uuid, tracebacks.for_log(error))
        return None
