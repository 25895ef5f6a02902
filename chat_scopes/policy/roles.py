"""Who may read and write a conversation. As whom its agent acts is another matter: see `Turn.actor`."""

from typing import Any, Literal

from django.db.models import QuerySet

from chat_scopes.models import Conversation

Role = Literal["owner"]


def role_in(user: Any, conversation: Conversation) -> Role | None:
    """Any role also needs `ACCESS` to the conversation's scope, except for stopping and deleting."""
    return "owner" if conversation.owner_id == user.pk else None


def conversations_of(user: Any) -> QuerySet[Conversation]:
    """Those in which this user has a role."""
    return Conversation.objects.filter(owner_id=user.pk)
