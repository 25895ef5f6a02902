"""Takes back a message that waits behind a turn."""

from typing import Any

from django.utils.translation import gettext as _

from chat_scopes.models import Message
from chat_scopes.service import access
from chat_scopes.service.access import ConversationId
from chat_scopes.store import locking, withdrawals
from chat_scopes.values.errors import Refused, denied


def withdraw(user: Any, conversation_id: ConversationId, message_id: int) -> None:
    """Erase a queued message, so that no turn answers it. Like stopping and deleting, it needs only ownership."""
    with locking.changing(access.owned(user, conversation_id).pk) as conversation:
        message = Message.objects.filter(conversation=conversation, pk=message_id).first()
        if message is None:
            raise denied()
        if message.status != "queued" or message.position is None:
            raise Refused("conflict", _("That message is no longer queued, so it cannot be taken back."))
        withdrawals.withdraw(conversation, message)
