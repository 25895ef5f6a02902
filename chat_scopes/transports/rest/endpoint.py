"""Serves the REST routes: login, CSRF, parsing, pacing and errors, whatever the host's DRF defaults are."""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import nullcontext
from io import BytesIO
from typing import Any

from asgiref.sync import sync_to_async
from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.core.handlers.asgi import ASGIHandler, ASGIRequest
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.urls import URLPattern, path
from django.utils import translation
from django.utils.translation import gettext as _
from pydantic import BaseModel, ValidationError
from rest_framework import exceptions
from rest_framework.authentication import SessionAuthentication
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.parsers import JSONParser, MultiPartParser
from rest_framework.permissions import IsAuthenticated
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from chat_scopes.conf import conf
from chat_scopes.files.rejections import too_large
from chat_scopes.policy.users import CheckedUser
from chat_scopes.runtime import pacing
from chat_scopes.store import database
from chat_scopes.transports import auth, language
from chat_scopes.transports.rest import upload_bodies
from chat_scopes.transports.rest.operations import Operation, Operations
from chat_scopes.values import refusal_log
from chat_scopes.values.errors import Refused, invalid, unavailable
from chat_scopes.values.shapes import Page, Shape
from chat_scopes.values.text import storable

logger = logging.getLogger("chat_scopes")

HTTP_STATUS = {
    "invalid_message": 400,
    "scope_required": 400,
    "forbidden": 403,
    "access_denied": 404,
    "conflict": 409,
    "would_repeat": 409,
    "too_large": 413,
    "rate_limited": 429,
    "quota_exceeded": 429,
    "unavailable": 503,
}
MULTIPART_BYTES = 64 * 1024  # Room for the headers around an uploaded file.


class Problem(Shape):
    status: str
    message: str
    field: str | None = None
    retry_at: int | None = None


class Login(SessionAuthentication):
    def authenticate(self, request: Request) -> tuple[Any, None] | None:
        http_request = (request.parser_context or {})["view"].http_request
        user = auth.authenticate(http_request)
        if user is None:
            return None
        if _takes_upload(request):  # Under WSGI, its body has yet to come from the client.
            database.before_waiting()
        # Our clients always send X-CSRFToken, even if the host has renamed that header.
        request.META.setdefault(settings.CSRF_HEADER_NAME, request.headers.get("X-CSRFToken", ""))
        try:
            # Given DRF's request, the check would parse a JSON body, before `_body` has applied the route's limit.
            self.enforce_csrf(request if _has_form(request) else http_request)
        except exceptions.PermissionDenied as error:
            if not auth.needs_no_cookies(http_request, user):
                refusal_log.log("login", "the CSRF check failed", user_id=user.pk, reason=error.detail)
                raise
        return user, None


class AlwaysJSON(BaseContentNegotiation):
    """Parse and render JSON, whatever the client asks for. Only an upload is parsed as multipart."""

    def select_parser(self, request: Request, parsers: Any) -> Any:
        return MultiPartParser() if _has_form(request) else JSONParser()

    def select_renderer(self, request: Request, renderers: Any, format_suffix: Any = None) -> Any:
        return JSONRenderer(), "application/json"


class Endpoint(APIView):
    """Every policy is named here, so that the host's DRF defaults change nothing."""

    authentication_classes = (Login,)
    permission_classes = (IsAuthenticated,)
    parser_classes = (JSONParser,)
    renderer_classes = (JSONRenderer,)
    throttle_classes = ()
    content_negotiation_class = AlwaysJSON
    versioning_class = None
    metadata_class = None
    schema = None

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        self.http_request = request  # DRF replaces `self.request` with a wrapper, and keeps the original private.
        with translation.override(language.of_request(request)), database.owning_connections():
            response = super().dispatch(request, *args, **kwargs)
        if not isinstance(request, ASGIRequest):
            return response
        database.release_connections()  # Django would keep them until the client has taken the response.
        if isinstance(response, HttpResponse) and len(response.content) > ASGIHandler.chunk_size:
            headers = {**response.headers, "Content-Length": len(response.content)}
            return StreamingHttpResponse(
                _without_connections(response.content), status=response.status_code, headers=headers
            )
        return response

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        """Refuse an upload that is too large before the CSRF check parses it."""
        length = request.headers.get("Content-Length", "")
        if _takes_upload(request) and length.isdecimal() and int(length) > conf().MAX_FILE_BYTES + MULTIPART_BYTES:
            raise too_large()
        super().initial(request, *args, **kwargs)

    def serve(self, operation: Operation, request: Request, arguments: dict[str, Any]) -> HttpResponseBase:
        if operation.paced:
            pacing.REQUESTS.wait(request.user.pk)
        with pacing.reading(request.user.pk) if operation.paced and operation.method == "GET" else nullcontext():
            response = self.call(operation, request, arguments)
        if isinstance(response, HttpResponse):  # On every route, since a poll paces itself and may be a long page.
            pacing.REQUESTS.note_size(request.user.pk, len(response.content))
        return response

    def call(self, operation: Operation, request: Request, arguments: dict[str, Any]) -> HttpResponseBase:
        types = operation.types
        if "request" in types:
            arguments["request"] = self.http_request
        if "query" in types:
            arguments["query"] = _validated(types["query"], request.query_params.dict())
        if "body" in types:
            with pacing.reading(request.user.pk) if operation.large_body else nullcontext():
                arguments["body"] = _validated(types["body"], _body(self.http_request, operation))
        if "upload" in types:
            arguments["upload"] = (
                upload_bodies.from_form(request) if _has_form(request) else upload_bodies.from_body(self.http_request)
            )
        result = operation.function(CheckedUser(request.user), **arguments)
        if isinstance(result, HttpResponseBase):
            return result
        if isinstance(result, Page) and result.next:
            url = replace_query_param(request.build_absolute_uri(), "before", result.next)
            result = result.model_copy(update={"next": url})
        return HttpResponse(status=204) if result is None else _json(result, operation.status)

    def handle_exception(self, exc: Exception) -> Any:
        if isinstance(exc, RequestDataTooBig):  # The CSRF check has read a body that claims to be a form.
            exc = _too_large(settings.DATA_UPLOAD_MAX_MEMORY_SIZE)
        if isinstance(exc, database.OUTAGE):
            logger.warning("a request could not reach the database: %r", exc)
            database.drop_connection()
            exc = unavailable()
        else:
            self._log_refusal(exc)
        if isinstance(exc, Refused):
            problem = Problem(status=exc.status, message=exc.message, field=exc.field, retry_at=exc.retry_at)
            return _json(problem, HTTP_STATUS[exc.status])
        if isinstance(exc, exceptions.APIException):
            code = "invalid_message" if isinstance(exc, exceptions.ParseError) else str(exc.default_code)
            status = 403 if isinstance(exc, exceptions.NotAuthenticated) else exc.status_code
            return _json(Problem(status=code, message=storable(str(exc.detail))), status)
        raise exc

    def _log_refusal(self, error: Exception) -> None:
        """Log a refusal, unless `Login` has. The line names the route, since the path may hold the user's input."""
        if isinstance(error, exceptions.NotAuthenticated | exceptions.PermissionDenied):
            return
        request = self.http_request
        route = f"{request.method} {request.resolver_match.route}" if request.resolver_match else None
        details = {"user_id": getattr(getattr(request, "user", None), "pk", None), "route": route}
        if isinstance(error, Refused):
            refusal_log.log_once("request", error, **details)
        elif isinstance(error, exceptions.APIException):
            refusal_log.log("request", error.default_code.replace("_", " "), **details)

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        response["Cache-Control"] = "no-store"
        return super().finalize_response(request, response, *args, **kwargs)


async def _without_connections(content: bytes) -> AsyncIterator[bytes]:
    """Django waits for the client between chunks, and would keep a connection that the host's middleware has used."""
    await sync_to_async(database.release_connections)()
    yield content


def url_patterns(operations: Operations) -> list[URLPattern]:
    handlers: dict[str, dict[str, Any]] = {}
    for operation in operations:
        handlers.setdefault(operation.route, {})[operation.method.lower()] = _handler(operation)
    views = {pattern: type("Endpoint", (Endpoint,), methods).as_view() for pattern, methods in handlers.items()}  # type: ignore[attr-defined]
    # A route is named after its first function.
    names = {operation.route: operation.function.__name__ for operation in reversed(operations)}
    return [path(pattern, _non_atomic(view), name=names[pattern]) for pattern, view in views.items()]


def _non_atomic(view: Any) -> Any:
    """Opt out of `ATOMIC_REQUESTS`: the service commits by itself, and a stop must see another process's commit."""
    for alias in settings.DATABASES:
        view = transaction.non_atomic_requests(using=alias)(view)
    return view


def _handler(operation: Operation) -> Callable[..., HttpResponseBase]:
    def handle(view: Endpoint, request: Request, **arguments: Any) -> HttpResponseBase:
        return view.serve(operation, request, arguments)

    handle.takes_upload = "upload" in operation.types  # type: ignore[attr-defined]
    return handle


def _takes_upload(request: Request) -> bool:
    handler = getattr((request.parser_context or {})["view"], (request.method or "").lower(), None)
    return getattr(handler, "takes_upload", False)


def _has_form(request: Request) -> bool:
    return _takes_upload(request) and upload_bodies.is_form((request.parser_context or {})["view"].http_request)


def _body(request: HttpRequest, operation: Operation) -> Any:
    limit = conf().MAX_REQUEST_BYTES if operation.large_body else settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    content = request.read() if limit is None else request.read(limit + 1)
    if limit is not None and len(content) > limit:
        raise _too_large(limit)
    empty_form = f"--{(request.content_params or {}).get('boundary')}--".encode()  # As Django's test client sends.
    try:
        return {} if content.strip() in (b"", empty_form) else JSONParser().parse(BytesIO(content))
    except RecursionError:
        raise Refused("invalid_message", _("The body is nested too deeply.")) from None


def _too_large(limit: int | None) -> Refused:
    return Refused("too_large", _("A request can have at most %(count)d bytes.") % {"count": limit})


def _validated(shape: type[Shape], data: Any) -> Shape:
    if not isinstance(data, dict):
        raise Refused("invalid_message", _("The body is one JSON object."))
    try:
        return shape.model_validate(
            {storable(k): storable(v) if isinstance(v, str) else v for k, v in data.items()}, by_name=False
        )
    except ValidationError as error:
        raise invalid(error) from None


def _json(shape: BaseModel, status: int) -> HttpResponse:
    return HttpResponse(shape.model_dump_json(), content_type="application/json", status=status)
