"""Has the queued messages answered now, and not after the running turn."""

from functools import partial
from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _

from chat_scopes.runtime import process
from chat_scopes.service.access import ConversationId
from chat_scopes.service.starting import starting_in
from chat_scopes.store import database, turns
from chat_scopes.values.errors import Refused
from chat_scopes.values.grants import Cause


def steer(user: Any, conversation_id: ConversationId, *, model: str | None = None) -> UUID | None:
    """End the running turn as soon as no tool call is under way, and return its id without waiting for that.

    If none runs, as after a Stop, this starts the queue's turn and returns that, or None if it is another member's.
    """
    with starting_in(user, conversation_id, Cause.STEER, model) as start:
        if not start.conversation.queued:
            raise Refused("conflict", _("No message is queued."))
        turn = turns.live(start.conversation)
        if turn is None:
            start.check_nothing_waits()
            return start.answer_queue()
        turns.set_steered(start.conversation, True)
        database.after_commit(partial(process.current().bus.request_stop, turn.uuid, steering=True))
        return turn.uuid
