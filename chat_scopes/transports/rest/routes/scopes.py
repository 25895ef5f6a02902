"""The objects that a user can chat about."""

from chat_scopes.policy.users import CheckedUser
from chat_scopes.service import picker
from chat_scopes.transports.rest.operations import SCOPE, Operations, Search
from chat_scopes.values.shapes import ChatScopeInfo, Page, ScopeDetail

operations = Operations()
route = operations.route


@route("GET", "<slug:kind>/scopes/", paced=True)
def list_scopes(user: CheckedUser, kind: str, query: Search) -> Page[ChatScopeInfo]:
    """The objects of a kind that the user may reach."""
    return picker.scopes(user, kind, query=query.q, before=query.before)


@route("GET", SCOPE)
def get_scope(user: CheckedUser, kind: str, scope_id: str) -> ScopeDetail:
    """One object, with the address of its own page."""
    return picker.scope(user, kind, scope_id)
