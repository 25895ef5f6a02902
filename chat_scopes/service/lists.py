"""What the pickers show: the scopes that a user may reach, and their conversations about one."""

import re
from datetime import datetime
from typing import Any

from django.conf import settings
from django.db import connections
from django.db.models import Exists, OuterRef, Q

from chat_scopes.models import Conversation, Message
from chat_scopes.policy import users
from chat_scopes.policy.scopes import get_kind, reach
from chat_scopes.service.paging import bad_cursor, number
from chat_scopes.store import transcript
from chat_scopes.values.shapes import ChatConversationInfo, ChatScopeInfo, Page
from chat_scopes.values.text import storable

PAGE = 50
SCOPES_SCANNED = 1000
SEARCH_WORDS = 10


def scope(user: Any, kind: str, scope_id: Any) -> ChatScopeInfo:
    user, wired = users.actor(user), get_kind(kind)
    return wired.describe(reach(user, kind, wired.key(scope_id)), user)


def scopes(user: Any, kind: str, *, query: str = "", before: str | None = None) -> Page[ChatScopeInfo]:
    """Without `SEARCH` fields, only titles and subtitles are searched, so that a hit reveals no hidden field."""
    user, wired, words = users.actor(user), get_kind(kind), _words(query)
    allowed, start = wired.accessible(user), number(before) or 0
    matching = allowed
    for word in words if wired.settings.SEARCH else ():
        matching = matching.filter(_containing(word, allowed.db, *wired.settings.SEARCH))
    scan = bool(words) and not wired.settings.SEARCH
    size = SCOPES_SCANNED if scan else PAGE
    # The host's joins may repeat rows. So choose the page's keys first, then read those with the host's annotations.
    once = wired.model._base_manager.filter(pk__in=matching.values("pk"))
    keys = list(
        once.order_by(*wired.model._meta.ordering or (), "-pk").values_list("pk", flat=True)[start : start + size + 1]
    )
    objects = {row.pk: row for row in allowed.filter(pk__in=keys[:size])}
    found: list[ChatScopeInfo] = []
    for offset, key in enumerate(keys):
        if len(found) == PAGE or offset == size:
            return Page(results=found, next=str(start + offset))
        if key in objects:
            info = wired.describe(objects[key], user)
            shown = f"{info.title} {info.subtitle or ''}".casefold()
            if not scan or all(word.casefold() in shown for word in words):
                found.append(info)
    return Page(results=found, next=None)


def conversations(
    user: Any, kind: str, scope_id: Any, *, query: str = "", before: str | None = None
) -> Page[ChatConversationInfo]:
    user = users.actor(user)
    key = str(reach(user, kind, get_kind(kind).key(scope_id)).pk)
    rows = Conversation.objects.filter(kind=kind, scope_key=key, owner_id=user.pk).order_by("-updated_at", "-pk")
    for word in _words(query):
        said = Message.objects.filter(
            _containing(word, rows.db, "text"), conversation=OuterRef("pk"), position__isnull=False
        )
        rows = rows.filter(_containing(word, rows.db, "title") | Exists(said))
    if before:
        pk, updated_at = _parse(before)
        rows = rows.filter(updated_at__lte=updated_at).exclude(updated_at=updated_at, pk__gte=pk)
    found = list(rows[: PAGE + 1])
    for row in found:
        row.owner = user
    cursor = f"{found[PAGE - 1].pk}_{found[PAGE - 1].updated_at.isoformat()}" if found[PAGE:] else None
    return Page(results=[transcript.info(row) for row in found[:PAGE]], next=cursor)


def _parse(cursor: str) -> tuple[int, datetime]:
    pk, _, time = cursor.partition("_")
    try:
        updated_at = datetime.fromisoformat(time)
    except ValueError:
        raise bad_cursor() from None
    if bool(updated_at.tzinfo) != settings.USE_TZ or not 1970 < updated_at.year < 9999:
        raise bad_cursor()
    return number(pk) or 0, updated_at


def _words(query: str) -> list[str]:
    return storable(query[:200]).split()[:SEARCH_WORDS]


def _containing(word: str, alias: str, *fields: str) -> Q:
    vendor = connections[alias].vendor
    lookup, value = "icontains", word
    if vendor == "sqlite" and not word.isascii():  # Its LIKE ignores case in ASCII only.
        lookup, value = "iregex", re.escape(word)
    elif vendor == "mysql" and max(word) >= "\ufffd":  # Its usual collation equates this and all emoji.
        lookup = "contains"
    return Q(*((f"{field}__{lookup}", value) for field in fields), _connector=Q.OR)
