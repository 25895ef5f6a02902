"""Who is asking, for requests and sockets alike."""

import logging
from collections.abc import Mapping
from copy import copy
from importlib import import_module
from io import BytesIO
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import DisallowedHost, PermissionDenied, ValidationError
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from django.utils.functional import SimpleLazyObject
from django.utils.http import is_same_domain
from rest_framework.exceptions import AuthenticationFailed

from chat_scopes.conf import conf
from chat_scopes.policy.hooks import call_hook, hook
from chat_scopes.store.database import OUTAGE
from chat_scopes.values import refusal_log

logger = logging.getLogger("chat_scopes")

# What a login can be checked again by: a socket's ASGI scope, or an event stream's request.
Credentials = Mapping[str, Any] | HttpRequest


def authenticate(request: HttpRequest) -> Any:
    """The active user, by the host's `AUTHENTICATE` or else by the session; or None, and a log line that says why."""
    user, why_not = _identify(request)
    if user is None:
        refusal_log.log("login", why_not)
    return user


def needs_no_cookies(request: HttpRequest, user: Any) -> bool:
    """Whether this user's login works without cookies. Another site cannot forge it, so it needs no CSRF check."""
    return bool(conf().AUTHENTICATE and _identify(without_cookies(request))[0] == user)


def _identify(request: HttpRequest) -> tuple[Any, str]:
    """The active user, or else None and the cause."""
    custom = hook(conf().AUTHENTICATE)
    try:
        user = call_hook(custom, request) if custom else getattr(request, "user", None)
    except (PermissionDenied, AuthenticationFailed) as error:
        return None, f"AUTHENTICATE raised {type(error).__name__}"
    if user and user.is_authenticated:
        return (user, "") if user.is_active else (None, "the user is inactive")
    if custom:
        return None, "AUTHENTICATE returned no user"
    if user is None:
        return None, "AuthenticationMiddleware is not installed"
    if settings.SESSION_COOKIE_NAME not in request.COOKIES:
        return None, "no session cookie was sent"
    return None, "the session has ended, or has no active user"


def without_cookies(request: HttpRequest) -> HttpRequest:
    bare = copy(request)
    bare.META = {name: value for name, value in request.META.items() if name != "HTTP_COOKIE"}
    vars(bare).pop("headers", None)
    bare.COOKIES = {}
    return _with_session(bare)


def socket_request(scope: Mapping[str, Any]) -> HttpRequest:
    """The handshake as a request, whose session and user are read when they are first used."""
    scheme = "https" if scope.get("scheme") in ("wss", "https") else "http"
    return _with_session(ASGIRequest({**scope, "method": "GET", "scheme": scheme}, BytesIO()))


def socket_user(scope: Mapping[str, Any]) -> Any:
    return authenticate(_login_request(scope))


def _login_request(login: Credentials) -> HttpRequest:
    """A socket's cookies count only if its handshake has an Origin, which says whose page sent them.

    An event stream is watched like a socket, but it has passed the checks of any other request.
    """
    request = _afresh(login)
    return request if isinstance(login, HttpRequest) or "Origin" in request.headers else without_cookies(request)


def _afresh(login: Credentials) -> HttpRequest:
    return _with_session(copy(login)) if isinstance(login, HttpRequest) else socket_request(login)


def handshake_fault(request: HttpRequest) -> str | None:
    """Why a handshake is refused before its login is looked at, if it is."""
    if "Origin" not in request.headers:
        return None if conf().AUTHENTICATE else "there is no Origin header, and AUTHENTICATE is not set"
    try:
        request.get_host()
    except DisallowedHost:
        return "the Host header is not in ALLOWED_HOSTS"
    return None if trusts_origin(request) else "the Origin is neither this site's nor in CSRF_TRUSTED_ORIGINS"


def trusts_origin(request: HttpRequest) -> bool:
    try:
        origin, host = urlsplit(request.headers["Origin"].lower()), request.get_host().lower()
    except (ValueError, DisallowedHost):
        return False
    # Behind a proxy that ends TLS, an https page's socket arrives as plain.
    secure = request.is_secure() or settings.SESSION_COOKIE_SECURE
    if origin.netloc == host and origin.scheme in ("https", "https" if secure else "http"):
        return True
    trusted = [urlsplit(url.lower()) for url in settings.CSRF_TRUSTED_ORIGINS]
    return any(url.scheme == origin.scheme and is_same_domain(origin.netloc, url.netloc.lstrip("*")) for url in trusted)


def still_signed_in(sockets: list[tuple[Credentials, Any]]) -> list[bool]:
    """For each pair of credentials and a user's key: whether that login holds. Database sessions take two queries."""
    store = _session_store()
    if conf().AUTHENTICATE:
        return [_passes_hook(login, user_id) for login, user_id in sockets]
    sessions = [_afresh(login).session for login, _ in sockets]
    logins: list[Any] = sessions
    if hasattr(store, "get_model_class"):
        keys = [session.session_key for session in sessions]
        rows = store.get_model_class().objects.filter(session_key__in=keys, expire_date__gt=timezone.now())
        stored = dict(rows.values_list("session_key", "session_data"))
        logins = [store().decode(stored[key]) if key in stored else {} for key in keys]
    users = auth.get_user_model()._default_manager.in_bulk({user_id for _, user_id in sockets})
    return [_belongs_to(login, users.get(user_id)) for login, (_, user_id) in zip(logins, sockets, strict=True)]


def _passes_hook(login: Credentials, user_id: Any) -> bool:
    try:
        return bool(getattr(_identify(_login_request(login))[0], "pk", None) == user_id)
    except OUTAGE:
        raise
    except Exception:
        logger.exception("AUTHENTICATE failed, so the socket is closed")
        return False


def _session_store() -> Any:
    return import_module(settings.SESSION_ENGINE).SessionStore


def _with_session(request: HttpRequest) -> HttpRequest:
    session = request.session = _session_store()(request.COOKIES.get(settings.SESSION_COOKIE_NAME))
    request.user = SimpleLazyObject(lambda: _session_user(session) or AnonymousUser())  # type: ignore[assignment]
    return request


def _session_user(session: Any) -> Any:
    """Like Django's `get_user`, which may flush the session or change its key. A socket could not set the cookie."""
    backend = session.get(auth.BACKEND_SESSION_KEY)
    if backend not in settings.AUTHENTICATION_BACKENDS:
        return None
    try:
        user = auth.load_backend(backend).get_user(auth.get_user_model()._meta.pk.to_python(session[auth.SESSION_KEY]))
    except (KeyError, ValidationError):
        return None
    return user if _belongs_to(session, user) else None


def _belongs_to(session: Any, user: Any) -> bool:
    if user is None or not user.is_active or session.get(auth.SESSION_KEY) != user._meta.pk.value_to_string(user):
        return False
    if not hasattr(user, "get_session_auth_hash"):
        return True
    valid = [user.get_session_auth_hash(), *user.get_session_auth_fallback_hash()]
    return any(constant_time_compare(session.get(auth.HASH_SESSION_KEY) or "", digest) for digest in valid)
