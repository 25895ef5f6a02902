"""Keeps one account's staff from deleting another account's conversations through the host's own admin pages.

Django's deletion signals cover every cascade, but carry no request. So the middleware remembers the request, and
`refuse_other_accounts` asks `ADMIN_ACCOUNTS` about it. `apps.py` installs both.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from asgiref.sync import iscoroutinefunction
from django.core.exceptions import PermissionDenied
from django.db import router
from django.db.models import Model
from django.http import HttpRequest
from django.utils.decorators import sync_and_async_middleware
from django.utils.translation import gettext as _

from chat_scopes.policy import accounts

_request: ContextVar[HttpRequest | None] = ContextVar("chat_scopes_request", default=None)


@sync_and_async_middleware
def admin_accounts(get_response: Callable[[HttpRequest], Any]) -> Callable[[HttpRequest], Any]:
    def respond(request: HttpRequest) -> Any:
        with _remembering(request):
            return get_response(request)

    async def arespond(request: HttpRequest) -> Any:
        with _remembering(request):
            return await get_response(request)

    return arespond if iscoroutinefunction(get_response) else respond


def refuse_other_accounts(sender: type[Model], instance: Model, using: str | None = None, **kwargs: Any) -> None:
    """Django sends `pre_delete` inside the deletion's transaction, so a refusal leaves every row as it was."""
    request = _request.get()
    if request is None or request.resolver_match is None or "admin" not in request.resolver_match.app_names:
        return
    is_copy = using not in (None, router.db_for_write(sender))  # A copy in another database has no conversations.
    if not is_copy and accounts.hides_any(request, *accounts.deleted_with(sender, [instance])):
        raise PermissionDenied(_("chat conversations of other accounts"))


@contextmanager
def _remembering(request: HttpRequest) -> Iterator[None]:
    token = _request.set(request)
    try:
        yield
    finally:
        _request.reset(token)
