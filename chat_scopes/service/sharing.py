"""A conversation's members: finding people, giving them a role, and taking it away."""

from contextlib import suppress
from functools import partial
from typing import Any

from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError
from django.db.models import CharField, Model, QuerySet
from django.utils.translation import gettext as _

from chat_scopes.models import Conversation, Member, database_alias
from chat_scopes.policy import accounts, people, scopes, users
from chat_scopes.runtime import process
from chat_scopes.service import access, taking_over
from chat_scopes.service.access import ConversationId
from chat_scopes.service.paging import number
from chat_scopes.service.stopping import finish_stopping
from chat_scopes.store import database, departures, endings, locking, members, queues, scope_rows
from chat_scopes.values.errors import Refused, denied
from chat_scopes.values.folding import query_words
from chat_scopes.values.shapes import InvitedRole, MemberInfo, Page, Person

PAGE = 20
PEOPLE_SCANNED = 200  # For one page, since `ACCESS` is asked about each of them.
# Searched where the user model has them. No other field is, so that a hit reveals nothing that is not shown.
NAME_FIELDS = ("first_name", "last_name", "name", "full_name")


def invitable(user: Any, kind: str, scope_id: Any, *, query: str = "", before: str | None = None) -> Page[Person]:
    """Whom the user may invite to conversations about this scope. A page may be short and still have a `next`."""
    user, wired, start = users.actor(user), scopes.get_kind(kind), number(before) or 0
    scope = wired.reach(user, wired.key(scope_id))
    named = people.named_by(wired.settings.SHARE_WITH, scope, user).exclude(pk=user.pk)
    username = named.model.USERNAME_FIELD
    names = [each.name for each in named.model._meta.fields if each.name in NAME_FIELDS and isinstance(each, CharField)]
    for word in query_words(query):
        named = named.filter(scope_rows.containing(word, named.db, username, *names))
    scanned = list(named.order_by(username)[start : start + PEOPLE_SCANNED + 1])
    found = people.with_access(scanned[:PEOPLE_SCANNED], kind, scopes.key_of(scope))
    used = scanned.index(found[PAGE]) if found[PAGE:] else PEOPLE_SCANNED
    return Page(results=[Person.of(each) for each in found[:PAGE]], next=str(start + used) if scanned[used:] else None)


def list_members(user: Any, conversation_id: ConversationId) -> list[MemberInfo]:
    """The owner, and then the others in the order in which they joined."""
    return members_of(access.readable(user, conversation_id))


def members_of(conversation: Conversation) -> list[MemberInfo]:
    role_of = members.roles(conversation.pk)
    persons = members.persons(role_of)
    return [MemberInfo(**dict(persons[key]), role=role) for key, role in role_of.items() if key in persons]


def share(user: Any, conversation_id: ConversationId, person: Any, role: InvitedRole) -> None:
    """Make a person, given as a user or a username, a writer or a reader. Only the owner may."""
    if role not in ("writer", "reader"):
        raise Refused("invalid_message", _("A role is “writer” or “reader”."), field="role")
    owner = users.checked(user)
    conversation = access.owned(owner, conversation_id)
    kind = scopes.get_kind(conversation.kind)
    scope = kind.reach(owner.user, conversation.scope_key)
    # Making a member a reader only takes away, so it needs no invitation.
    invited = _find(_members(conversation), person) if role == "reader" else None
    if invited is None:
        named = _find(people.named_by(kind.settings.SHARE_WITH, scope, owner.user).exclude(pk=owner.user.pk), person)
        if not (named and people.with_access([named], kind.name, conversation.scope_key)):
            raise denied("SHARE_WITH or their own ACCESS leaves that person out")
        invited = named
    set_role(conversation, invited.pk, role)


def unshare(user: Any, conversation_id: ConversationId, person: Any) -> None:
    """Remove a member. The owner may, and a member may leave, even after losing the scope. What they said stays."""
    asking = users.checked(user)
    conversation = access.find(asking, conversation_id)
    is_self = person == asking.user or person == str(asking.user.get_username())
    if is_self and conversation.reader.role == "owner":
        raise Refused("conflict", _("The owner cannot leave a conversation, but can delete it."))
    if not is_self:
        access.owned(asking, conversation_id)
    if (member := _find(_members(conversation), person)) is None:
        raise denied("that person is no member")
    set_role(conversation, member.pk, None)


def set_role(conversation: Conversation, user_id: Any, role: InvitedRole | None) -> None:
    """For a caller that has checked who may. Whoever can no longer write has nothing left running or waiting."""
    with locking.changing(conversation.pk) as locked:
        if locked.owner_id == user_id:
            raise denied("that person has just become the owner")
        if role:
            members.put(locked, user_id, role)
        else:
            members.remove(locked, user_id)
        held_the_queue = role != "writer" and queues.dismiss(locked, user_id)
        stopping = None if role == "writer" else endings.ask_to_stop(locked, "no longer a writer", only_of=user_id)
    finish_stopping(stopping)
    if role != "writer" and locked.agent_paused:
        taking_over.release(locked.pk, user_id)
    if held_the_queue:
        _release_queue(locked)


def erase_from_shared(user_id: Any) -> None:
    """Take a user out of every shared conversation. Those that no writer can take over are still theirs afterwards."""
    for key in departures.shared_by(user_id):
        with suppress(Refused):  # It has just been deleted.
            was_owner = Conversation.objects.filter(pk=key, owner=user_id).exists()
            if conversation := departures.erase(key, user_id):
                taking_over.release(key, user_id)
                if conversation.queued:
                    _release_queue(conversation)
                if was_owner:
                    _move_to_heirs_account(conversation)


def _move_to_heirs_account(conversation: Conversation) -> None:
    """An owner's turns are paid by the conversation's account, which must not stay that of the owner who has gone."""
    account = ""  # If the heir has lost the scope, their next turn names it.
    with suppress(Refused):
        heir = users.read(conversation.owner_id).user
        account = accounts.name_for(heir, scopes.reach(heir, conversation.kind, conversation.scope_key))
    Conversation.objects.filter(pk=conversation.pk).update(account=account)


def _release_queue(conversation: Conversation) -> None:
    database.after_commit(partial(process.current().runner.release_queue, conversation))


def _members(conversation: Conversation) -> QuerySet[Any]:
    keys = Member.objects.filter(conversation=conversation).values("user")
    return get_user_model()._base_manager.using(database_alias()).filter(pk__in=keys)


def _find(among: QuerySet[Any], person: Any) -> Any:
    lookup = {"pk": person.pk} if isinstance(person, Model) else {among.model.USERNAME_FIELD: person}
    try:
        return among.filter(**lookup).first()
    except (ValidationError, ValueError):  # No username of this model can be spelt so.
        return None
