"""What the picker shows: the scopes that a user may reach."""

import logging
from typing import Any

from django.db.models import Model, Q
from django.utils.module_loading import import_string

from chat_scopes.conf import is_wording
from chat_scopes.policy import model_choices, users
from chat_scopes.policy.hooks import call_hook, url_of
from chat_scopes.policy.scopes import NO_OBJECT, Kind, ModelKind, get_kind, reach
from chat_scopes.service.paging import number
from chat_scopes.store import scope_rows
from chat_scopes.values.folding import fold, query_words
from chat_scopes.values.shapes import ChatScopeInfo, ModelInfo, Page, ScopeDetail

logger = logging.getLogger("chat_scopes")

PAGE = 50
SCOPES_SCANNED = 1000


def scope(user: Any, kind: str, scope_id: Any) -> ScopeDetail:
    user, wired = users.actor(user), get_kind(kind)
    found = reach(user, kind, wired.key(scope_id))
    offered = model_choices.offered(kind, found, user)
    models = [ModelInfo(name=name, label=choice.LABEL or name) for name, choice in offered.items()]
    extras = {"url": url_of(found), "starters": _starters(wired, found, user), "models": models}
    return ScopeDetail.model_validate(dict(wired.describe(found, user)) | extras)


def scopes(user: Any, kind: str, *, query: str = "", before: str | None = None) -> Page[ChatScopeInfo]:
    """Without `SEARCH` fields, only keys, titles and subtitles are searched, so that a hit reveals no hidden field."""
    user, wired, words = users.actor(user), get_kind(kind), query_words(query)
    if not isinstance(wired, ModelKind):
        only = [wired.describe(None, user)] if wired.find_all(user, [NO_OBJECT]) else []
        return Page(results=[info for info in only if all(fold(word) in fold(info.title) for word in words)], next=None)
    allowed, start = wired.accessible(user), number(before) or 0
    matching = allowed
    for word in words if wired.settings.SEARCH else ():
        in_fields = scope_rows.containing(word, allowed.db, *wired.settings.SEARCH)
        matching = matching.filter(in_fields | Q(pk__in=_key_named(word, wired, user)))
    scan = bool(words) and not wired.settings.SEARCH
    size = SCOPES_SCANNED if scan else PAGE
    keys = scope_rows.ordered_keys(wired.model, matching, start, size + 1)
    objects = {row.pk: row for row in allowed.filter(pk__in=keys[:size])}  # With the host's annotations.
    found: list[ChatScopeInfo] = []
    for offset, key in enumerate(keys):
        if len(found) == PAGE or offset == size:
            return Page(results=found, next=str(start + offset))
        if key in objects:
            info = wired.describe(objects[key], user)
            shown = fold(f"{info.title} {info.subtitle or ''}")
            if not scan or all(fold(word) in shown or word.removeprefix("#") == str(key) for word in words):
                found.append(info)
    return Page(results=found, next=None)


def _starters(wired: Kind, scope: Model | None, user: Any) -> list[Any]:
    """The first prompts to suggest. The chat opens without them if the host's function fails."""
    configured = wired.settings.STARTERS
    if not isinstance(configured, str):
        return list(configured)
    try:
        returned = call_hook(import_string(configured), scope, user) or []
        if isinstance(returned, str) or not all(map(is_wording, starters := list(returned))):
            raise TypeError(f"{configured} must return a list of prompts that are not blank")
    except Exception:
        logger.exception("STARTERS failed for the kind %s", wired.name)
        return []
    return starters


def _key_named(word: str, wired: ModelKind, user: Any) -> list[Any]:
    """The key of the object that a word such as "11" or "#11" names, in a list that is empty if it names none."""
    named = wired.find(user, word.removeprefix("#"))
    return [] if named is None else [named.pk]
