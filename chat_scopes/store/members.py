"""Who has a role in a conversation besides its owner. A function that writes takes a locked conversation."""

from collections.abc import Collection
from typing import Any

from django.contrib.auth import get_user_model

from chat_scopes.models import Conversation, Member, database_alias
from chat_scopes.values.shapes import Person, Role


def roles(conversation_id: int) -> dict[Any, Role]:
    """By the user's key: the owner's first, and then in the order of joining."""
    rows = Conversation.objects.filter(pk=conversation_id).order_by("members__pk")
    found: dict[Any, Any] = {}
    for owner_id, user_id, role in rows.values_list("owner_id", "members__user_id", "members__role"):
        found |= {owner_id: "owner"} | ({user_id: role} if role else {})
    return found


def persons(user_ids: Collection[Any]) -> dict[Any, Person]:
    users = get_user_model()._base_manager.using(database_alias()).in_bulk(user_ids)
    return {key: Person.of(user) for key, user in users.items()}


def put(conversation: Conversation, user_id: Any, role: Role) -> None:
    """Add a member, or change their role."""
    if not Member.objects.filter(conversation=conversation, user=user_id).update(role=role):
        Member.objects.create(conversation=conversation, user_id=user_id, role=role, unread=True)
        conversation.member_count += 1
    conversation.team_version = conversation.version


def remove(conversation: Conversation, user_id: Any) -> None:
    removed, _by_table = Member.objects.filter(conversation=conversation, user=user_id).delete()
    conversation.member_count -= removed
    conversation.team_version = conversation.version


def chosen_model(conversation: Conversation, user_id: Any) -> str:
    """The name in `MODELS` that this user last chose here, or ""."""
    if user_id == conversation.owner_id:
        return conversation.chosen_model
    member = Member.objects.filter(conversation=conversation, user=user_id)
    return member.values_list("chosen_model", flat=True).first() or ""


def choose_model(conversation: Conversation, user_id: Any, name: str) -> None:
    if user_id == conversation.owner_id:
        conversation.chosen_model = name
    else:
        Member.objects.filter(conversation=conversation, user=user_id).update(chosen_model=name)


def mark_unread(conversation: Conversation, *, except_for: Any = None) -> None:
    conversation.unread |= conversation.owner_id != except_for
    if conversation.member_count:
        Member.objects.filter(conversation=conversation, unread=False).exclude(user=except_for).update(unread=True)
