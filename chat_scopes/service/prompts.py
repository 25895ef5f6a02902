"""Checks a prompt's text, context and `clientId`, and finds a prompt that was sent before."""

import json
from hashlib import sha256
from typing import Any

from django.db import IntegrityError
from django.utils.translation import gettext as _

from chat_scopes.conf import conf
from chat_scopes.models import Conversation, Message, Task
from chat_scopes.policy import limits, scopes
from chat_scopes.values import zones
from chat_scopes.values.errors import Refused, denied
from chat_scopes.values.searchable import folded_fields
from chat_scopes.values.text import jsonable, storable

MAX_CLIENT_ID = 64
MAX_CONTEXT_BYTES = 16 * 1024


def text_fields(content: str, task: Task | None = None, *, has_files: bool = False) -> dict[str, Any]:
    """The fields of the `Message` for this text."""
    if len(content) > conf().MAX_MESSAGE_CHARACTERS:
        raise limits.message_too_large()
    if not (content.strip() or has_files):
        raise Refused("invalid_message", _("The message is blank."), field="content")
    text = storable(content) if content.strip() else ""
    parts = [{"type": "text", "text": text}] if text else []
    return {"text": text, "parts": parts, "task": task, "scheduled": task is not None} | folded_fields("user", parts)


def zone_fields(time_zone: str | None) -> dict[str, Any]:
    """A zone that is not known counts as absent: the browser chose it, so the user could not mend a refusal."""
    return {"time_zone": time_zone} if time_zone and zones.is_known(time_zone) else {}


def context_fields(context: dict[str, Any] | None) -> dict[str, Any]:
    """What the host's page says of itself. Its size is that of compact JSON in UTF-8, however it was sent."""
    if context is None:
        return {}
    if not isinstance(context, dict):
        raise Refused("invalid_message", _("The page's context must be a JSON object."), field="context")
    try:
        page = jsonable(context)
    except (RecursionError, ValueError):
        raise Refused("invalid_message", _("The page's context is nested too deeply."), field="context") from None
    if len(json.dumps(page, ensure_ascii=False, separators=(",", ":")).encode()) > MAX_CONTEXT_BYTES:
        raise Refused("too_large", _("The page's context can have at most 16 KB."), field="context")
    return {"page": page}


def client_fields(author: Any, client_id: str | None) -> dict[str, Any]:
    """The fields that make a prompt safe to send twice: the second copy breaks a unique key."""
    if not client_id:
        return {}
    if len(client_id) > MAX_CLIENT_ID:
        raise Refused("invalid_message", _("A clientId can have at most 64 characters."), field="clientId")
    client_id = storable(client_id)
    return {"client_id": client_id, "client_key": sha256(f"{author.pk}\0{client_id}".encode()).hexdigest()}


def find(fields: dict[str, Any]) -> Message | None:
    if "client_key" not in fields:
        return None
    return next(iter(Message.objects.filter(client_key=fields["client_key"])), None)


def original_or_raise(
    error: IntegrityError | Refused, author: Any, conversation: Conversation, fields: dict[str, Any]
) -> Message:
    """After a prompt could not be stored: return its earlier copy if it is a repeat, else raise the error.

    A repeat usually breaks the unique key, but a limit or a budget may have refused it first.
    """
    original = find(fields)
    if original is None:
        raise error
    scope = scopes.reach(author, conversation.kind, conversation.scope_key)
    if (original.conversation.kind, original.conversation.scope_key) != (conversation.kind, scopes.key_of(scope)):
        raise denied()
    return original
