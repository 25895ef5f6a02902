"""Who may read and write a conversation. As whom its agent acts is another matter: see `Turn.actor`."""

from collections.abc import Collection
from typing import Any, get_args

from django.db.models import Case, CharField, F, OuterRef, QuerySet, Subquery, Value, When

from chat_scopes.conf import conf
from chat_scopes.models import Conversation, Member
from chat_scopes.values.errors import denied, forbidden
from chat_scopes.values.shapes import Role

RANKS: tuple[Role, ...] = get_args(Role)  # Each may do all that the later ones may.


def role_in(user: Any, conversation: Conversation) -> Role | None:
    """Any role also needs `ACCESS` to the conversation's scope, except for leaving and an owner's stop or deletion."""
    if conversation.owner_id == user.pk:
        return "owner"
    role: Role | None = conversations_of(user).filter(pk=conversation.pk).values_list("role", flat=True).first()
    return role


def require(role: Role | None, needed: Role) -> None:
    if role is None:
        raise denied("the user is no member")
    if RANKS.index(role) > RANKS.index(needed):
        raise forbidden(f"it takes the role of {needed}")


def conversations_of(user: Any) -> QuerySet[Any]:
    """Those in which this user has a role, each with that `role`. For finding one; a list is quicker in two parts."""
    if not (kinds := kinds_with_members()):
        return owned_by(user)
    member = Member.objects.filter(conversation=OuterRef("pk"), user=user.pk).values("role")
    role = Case(When(owner=user.pk, then=Value("owner")), When(kind__in=kinds, then=Subquery(member)))
    return Conversation.objects.annotate(role=role).filter(role__isnull=False)


def owned_by(user: Any) -> QuerySet[Any]:
    return Conversation.objects.filter(owner_id=user.pk).annotate(role=Value("owner"), is_unread=F("unread"))


def joined_by(user: Any) -> QuerySet[Any]:
    """Other people's conversations in which this user has a role. Where nothing is shared, it takes no query."""
    joined = Conversation.objects.filter(kind__in=kinds_with_members(), members__user=user.pk)
    return joined.annotate(role=F("members__role"), is_unread=F("members__unread"))


def not_joined_by(user: Any, keys: Collection[int]) -> QuerySet[Any]:
    """Those of these conversations in which this user has no role, in the shape of the two lists above."""
    others = Conversation.objects.filter(pk__in=keys).exclude(owner=user.pk).exclude(members__user=user.pk)
    return others.annotate(role=Value(None, CharField()), is_unread=Value(False))


def kinds_with_members() -> list[str]:
    return [name for name, kind in conf().SCOPES.items() if kind.SHARE_WITH or kind.HAND_OVER_TO]
