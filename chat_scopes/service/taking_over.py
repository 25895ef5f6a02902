"""A person answers in the agent's place: asking for one, taking the conversation, and handing it back."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from chat_scopes.conf import conf
from chat_scopes.models import Conversation, HandOver, Turn
from chat_scopes.policy import people, revocations, roles, users
from chat_scopes.policy.people import Appeal
from chat_scopes.policy.revocations import Viewer
from chat_scopes.runtime import handing_over
from chat_scopes.service import access
from chat_scopes.service.access import ConversationId
from chat_scopes.service.stopping import finish_stopping
from chat_scopes.store import database, hand_overs, locking
from chat_scopes.values.errors import Refused
from chat_scopes.values.shapes import HandOverInfo, Person

RELATED = ("conversation", "requested_by", "taken_by")


def pause_agent(user: Any, conversation_id: ConversationId, *, reason: str = "") -> None:
    """Take the conversation, if it waits for this user. Otherwise ask for a person, which needs the role of writer."""
    caller = users.checked(user)
    if offered := next(iter(_addressed_to(caller.user, _of(conversation_id))), None):
        finish_stopping(_take(caller.user, offered))
        return
    conversation = access.readable(caller, conversation_id, role="writer")
    if not conversation.agent_paused:
        finish_stopping(_ask(caller.user, conversation, reason))


def resume_agent(user: Any, conversation_id: ConversationId) -> None:
    """The agent answers again, from the next prompt on. Whoever took over stays a writer."""
    hand_back(access.readable(user, conversation_id, role="writer"))


def hand_back(conversation: Conversation) -> None:
    """For a caller that has checked who may."""
    with locking.changing(conversation.pk) as locked:
        hand_overs.end(locked)


def waiting_for(user: Any) -> set[int]:
    """The keys of the conversations that this user may take. Where no kind has `HAND_OVER_TO`, it takes no query."""
    waiting = _all().filter(taken_by=None)
    return {
        hand_over.conversation_id
        for keys in database.key_batches(waiting)
        for hand_over in _addressed_to(user, waiting.filter(pk__in=keys))
    }


def states(user: Any, paused_ids: Collection[int]) -> dict[int, dict[str, Any]]:
    """For each paused conversation, the fields of `ConversationDetail` that tell this user who is answering."""
    rows = list(HandOver.objects.filter(conversation__in=paused_ids).select_related(*RELATED))
    offered = _addressed_to(user, [row for row in rows if not row.taken_by])
    return {row.conversation_id: _state(user, row, can_take=row in offered) for row in rows}


def release(conversation_id: int, user_id: Any) -> None:
    """Call it once a user can no longer write. A conversation that they had taken waits again."""
    taken = HandOver.objects.filter(conversation=conversation_id, taken_by=user_id).first()
    if taken is None:
        return
    with suppress(Refused):  # It has been deleted, or whoever asked has lost its scope.
        with locking.changing(conversation_id) as locked:
            if not hand_overs.release(locked, user_id):
                return
        asked = handing_over.who_can_take_over(taken.requested_by, locked)
        handing_over.announce(taken.requested_by, locked, taken.reason, [each for each in asked if each.pk != user_id])


def release_the_lost() -> None:
    """For upkeep. Nothing tells us when someone who has taken a conversation loses its scope."""
    taken = _all().exclude(taken_by=None)
    for keys in database.key_batches(taken):
        rows = {row: Viewer(row.taken_by_id, *_scope_of(row)) for row in taken.filter(pk__in=keys)}
        lost = revocations.check(rows.values()).lost
        for row, viewer in rows.items():
            if viewer in lost or not (row.taken_by and row.taken_by.is_active):
                release(row.conversation_id, viewer.user_id)


def _ask(user: Any, conversation: Conversation, reason: str) -> Turn | None:
    """Returns the turn that must stop. One of the owner's `HAND_OVER_TO` with nobody else to ask takes over at once."""
    for_owner = HandOver(conversation=conversation, requested_by=conversation.owner)
    if not _addressed_to(user, [for_owner]) or handing_over.who_can_take_over(user, conversation):
        return handing_over.ask(user, conversation, reason)
    with locking.changing(conversation.pk) as locked:
        roles.require(roles.role_in(user, locked), "writer")
        if not locked.agent_paused:
            hand_overs.take(locked, hand_overs.begin(locked, locked.owner_id, ""), user.pk)
        return hand_overs.stop_agent(locked)


def _take(user: Any, hand_over: HandOver) -> Turn | None:
    """Returns the turn that must stop."""
    with locking.changing(hand_over.conversation_id) as locked:
        if hand_overs.take(locked, hand_over, user.pk):
            return hand_overs.stop_agent(locked)
        now = HandOver.objects.filter(pk=hand_over.pk).select_related("taken_by").first()
        if now is None:
            raise Refused("conflict", _("This conversation no longer waits for a person."))
        if now.taken_by_id != user.pk:
            raise Refused("conflict", _("%(name)s has taken over already.") % {"name": Person.of(now.taken_by).name})
        return None


def _state(user: Any, hand_over: HandOver, *, can_take: bool) -> dict[str, Any]:
    """The reason may be a tool's input in the asker's turn, so other members do not get it."""
    info = HandOverInfo(
        requested_by=Person.of(hand_over.requested_by), requested_at=hand_over.requested_at, reason=hand_over.reason
    )
    return {
        "agent_paused": True,
        "taken_by": hand_over.taken_by and Person.of(hand_over.taken_by),
        "can_take": can_take,
        "hand_over": info if can_take or user.pk in (hand_over.requested_by_id, hand_over.taken_by_id) else None,
    }


def _all() -> QuerySet[HandOver]:
    kinds = [name for name, kind in conf().SCOPES.items() if kind.HAND_OVER_TO]
    return HandOver.objects.filter(conversation__kind__in=kinds).select_related(*RELATED)


def _of(conversation_id: ConversationId) -> list[HandOver]:
    try:
        return list(_all().filter(conversation__uuid=conversation_id))
    except ValidationError:
        return []


def _addressed_to(user: Any, rows: Iterable[HandOver]) -> list[HandOver]:
    appeals = [(row, _appeal(row)) for row in rows]
    scopes = people.addressed_to(user, [appeal for _row, appeal in appeals])
    return [row for row, appeal in appeals if appeal in scopes]


def _appeal(hand_over: HandOver) -> Appeal:
    kind, key = _scope_of(hand_over)
    return Appeal(conf().SCOPES[kind].HAND_OVER_TO, kind, key, hand_over.requested_by)


def _scope_of(hand_over: HandOver) -> tuple[str, str]:
    return hand_over.conversation.kind, hand_over.conversation.scope_key
