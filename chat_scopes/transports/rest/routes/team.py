"""The people in a conversation, and those who may be invited."""

from uuid import UUID

from chat_scopes.policy.users import CheckedUser
from chat_scopes.service import sharing
from chat_scopes.transports.rest.operations import CONVERSATION, SCOPE, Operations, Search
from chat_scopes.values.shapes import InvitedRole, MemberInfo, Page, Person, Shape
from chat_scopes.values.text import storable

operations = Operations()
route = operations.route

MEMBER = CONVERSATION + "members/<path:person_id>/"


class NewRole(Shape):
    role: InvitedRole


@route("GET", SCOPE + "people/", paced=True)
def list_people(user: CheckedUser, kind: str, scope_id: str, query: Search) -> Page[Person]:
    """Whom the user may invite. `q` searches usernames and names."""
    return sharing.invitable(user, kind, scope_id, query=query.q, before=query.before)


@route("GET", CONVERSATION + "members/")
def list_members(user: CheckedUser, conversation_id: UUID) -> Page[MemberInfo]:
    """Everyone who has a role, the owner first."""
    return Page(results=sharing.list_members(user, conversation_id), next=None)


@route("PUT", MEMBER, 204)
def put_member(user: CheckedUser, conversation_id: UUID, person_id: str, body: NewRole) -> None:
    """Invite a person, or change their role. Only the owner may."""
    sharing.share(user, conversation_id, storable(person_id), body.role)


@route("DELETE", MEMBER, 204)
def remove_member(user: CheckedUser, conversation_id: UUID, person_id: str) -> None:
    """Remove a member, or leave."""
    sharing.unshare(user, conversation_id, storable(person_id))
