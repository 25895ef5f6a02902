"""Who is signed in."""

from django.conf import settings
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest
from django.middleware.csrf import get_token

from chat_scopes.conf import conf
from chat_scopes.policy.scopes import Kind, all_kinds
from chat_scopes.policy.users import CheckedUser
from chat_scopes.transports.rest.operations import Operations
from chat_scopes.values.shapes import Label, Shape

operations = Operations()
route = operations.route


class KindInfo(Shape):
    kind: str
    label: str
    attachments: bool
    # Whether it has `SHARE_WITH`, `HAND_OVER_TO`, and a tool with `APPROVERS`.
    shareable: bool
    hand_over: bool
    approvers: bool


class Session(Shape):
    user: Label
    csrf_token: str
    max_message_characters: int
    max_file_bytes: int
    max_files_per_message: int
    kinds: list[KindInfo]
    sockets: bool


@route("GET", "session/")
def get_session(user: CheckedUser, request: HttpRequest) -> Session:
    """Who is signed in, and what a client needs before it opens a socket."""
    return Session(
        user=user.user.get_username(),
        csrf_token=get_token(request),
        max_message_characters=conf().MAX_MESSAGE_CHARACTERS,
        max_file_bytes=conf().MAX_FILE_BYTES,
        max_files_per_message=conf().MAX_FILES_PER_MESSAGE,
        kinds=list(map(_info, all_kinds())),
        # A site may serve its pages by WSGI and its sockets from another process.
        sockets=isinstance(request, ASGIRequest) or bool(getattr(settings, "ASGI_APPLICATION", None)),
    )


def _info(kind: Kind) -> KindInfo:
    settings = kind.settings
    return KindInfo(
        kind=kind.name,
        label=kind.label,
        attachments=settings.ATTACHMENTS,
        shareable=bool(settings.SHARE_WITH),
        hand_over=bool(settings.HAND_OVER_TO),
        approvers=any(map(settings.approvers_of, settings.TOOLS)),
    )
