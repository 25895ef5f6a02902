"""The people in a conversation, and those who may be invited, approve its calls or take it over."""

from uuid import UUID

from pydantic import StrictBool

from chat_scopes.policy.users import CheckedUser
from chat_scopes.service import approvers, sharing, taking_over
from chat_scopes.transports.rest.operations import CONVERSATION, SCOPE, Operations, Paging, Search
from chat_scopes.values.shapes import InvitedRole, MemberInfo, Page, Person, Shape, WaitingCall
from chat_scopes.values.text import storable

operations = Operations()
route = operations.route

MEMBER = CONVERSATION + "members/<path:person_id>/"


class NewRole(Shape):
    role: InvitedRole


class AgentState(Shape):
    paused: StrictBool
    reason: str | None = None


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


@route("GET", "approvals/", paced=True)
def list_approvals(user: CheckedUser, query: Paging) -> Page[WaitingCall]:
    """The calls that wait for the user as an approver, newest first."""
    return approvers.list_approvals(user, before=query.before)


@route("PUT", CONVERSATION + "agent/", 204)
def put_agent(user: CheckedUser, conversation_id: UUID, body: AgentState) -> None:
    """Ask for a person or take a waiting conversation, which pauses the agent, or let the agent answer again."""
    if body.paused:
        taking_over.pause_agent(user, conversation_id, reason=body.reason or "")
    else:
        taking_over.resume_agent(user, conversation_id)
