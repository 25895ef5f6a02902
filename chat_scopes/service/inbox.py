"""A user's conversations, latest first: listed, searched, and marked as unread or waiting."""

import heapq
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, partial
from itertools import islice
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import Model, QuerySet
from django.utils.translation import gettext as _

from chat_scopes.models import Conversation, Member
from chat_scopes.policy import roles, users
from chat_scopes.policy.scopes import all_kinds, get_kind, key_of, kind_of, reach
from chat_scopes.rendering import cards
from chat_scopes.rendering.snippets import snippet
from chat_scopes.service import access, approvers, taking_over
from chat_scopes.service.access import ConversationId
from chat_scopes.service.paging import bad_cursor, number
from chat_scopes.store import listing, members
from chat_scopes.values.errors import Refused
from chat_scopes.values.folding import fold, folded_words
from chat_scopes.values.searchable import details_of
from chat_scopes.values.shapes import ChatConversationInfo, InboxEntry, Page

PAGE = 50

# By kind and key.
Scopes = dict[tuple[str, str], Any]


@dataclass(frozen=True)
class Selection:
    """The conversations to list for a user, each in one source, and how to get the reachable scopes of some.

    `title_of` gives what a search may find of a scope, from its kind and itself.
    """

    user_id: Any
    sources: list[QuerySet[Conversation]]
    scopes_of: Callable[[list[Any]], Scopes]
    title_of: Callable[[str, Any], str]


@dataclass(frozen=True)
class Found:
    """A conversation's `listing.COLUMNS`, its scope, and the message that matches the search best."""

    row: Any
    scope: Any
    message_id: int | None


def entries(
    user: Any,
    *,
    query: str = "",
    kind: str | None = None,
    scope_id: Any = None,
    marked: bool = False,
    before: str | None = None,
) -> Page[InboxEntry]:
    """`kind` and `scope_id` narrow the list to one kind or one object, and `marked` to what is unread or waiting."""
    user, words = users.actor(user), folded_words(query)
    offered = taking_over.waiting_for(user)
    found, cursor = _page(_select(user, kind, scope_id, marked=marked, offered=offered), words, before)
    waiting = listing.waiting([item.row.id for item in found], user.pk) | offered
    paused = taking_over.states(user, [item.row.id for item in found if item.row.agent_paused])
    snippets = _snippets({item.message_id: item.row.kind for item in found if item.message_id}, words, user.pk)
    infos = zip(found, _infos(user, found), strict=True)
    results = [_entry(user, item, info, item.row.id in waiting, snippets, paused) for item, info in infos]
    return Page(results=results, next=cursor)


def list_conversations(
    user: Any, *, scope: Model | None = None, kind: str | None = None, query: str = "", before: str | None = None
) -> Page[InboxEntry]:
    """The user's conversations, latest first: all of them, or those of one kind or about one object."""
    if scope is None:
        return entries(user, query=query, kind=kind, before=before)
    return entries(user, query=query, kind=kind_of(scope, kind).name, scope_id=scope.pk, before=before)


def about(
    user: Any, kind: str, scope_id: Any, *, query: str = "", before: str | None = None
) -> Page[ChatConversationInfo]:
    """The conversations about one object, in the short shape that its own route gives."""
    user = users.actor(user)
    found, cursor = _page(_select(user, kind, scope_id), folded_words(query), before)
    return Page(results=_infos(user, found), next=cursor)


def count_marked(user: Any, *, kind: str | None = None, scope_id: Any = None) -> int:
    """How many conversations are unread or waiting, plus the calls that wait for the user as an approver.

    The arguments narrow them as in `entries`.
    """
    user = users.actor(user)
    selection = _select(user, kind, scope_id, marked=True, offered=taking_over.waiting_for(user))
    marked = sum(1 for rows in selection.sources for _found in _walk(rows, selection, [], None))
    key = None if kind is None or scope_id is None else get_kind(kind).key(scope_id)
    asking = [referral.call.conversation for referral in approvers.waiting_for(user)]
    return marked + sum(kind in (None, each.kind) and key in (None, each.scope_key) for each in asking)


def has_request_from(user: Any, conversation_id: UUID) -> bool:
    """Whether the user's inbox asks them to take this conversation over, or to approve one of its calls."""
    user = users.actor(user)
    offered = Conversation.objects.filter(pk__in=taking_over.waiting_for(user), uuid=conversation_id)
    asking = (referral.call.conversation.uuid for referral in approvers.waiting_for(user))
    return offered.exists() or conversation_id in asking


def mark_read(user: Any, conversation_id: ConversationId) -> None:
    conversation = access.readable(user, conversation_id)
    if conversation.reader.role != "owner":
        Member.objects.filter(conversation=conversation, user=conversation.reader.user_id).update(unread=False)
    elif conversation.unread:
        Conversation.objects.filter(pk=conversation.pk).update(unread=False)


def _select(
    user: Any, kind: str | None, scope_id: Any, *, marked: bool = False, offered: Collection[int] = ()
) -> Selection:
    """`offered` are the keys of the conversations that wait for the user to take them over."""
    sources = [roles.owned_by(user), roles.joined_by(user), roles.not_joined_by(user, offered)]
    if marked:
        sources = [listing.marked(rows, user.pk, offered) for rows in sources]
    if kind is not None:
        sources = [rows.filter(kind=get_kind(kind).name) for rows in sources]
    if scope_id is None:
        title_of = cache(lambda name, scope: get_kind(name).describe(scope, user).title)
        return Selection(user.pk, sources, partial(_reachable, user), title_of)
    if kind is None:
        raise Refused("invalid_message", _("Say which kind the object is of."), field="kind")
    scope = reach(user, kind, get_kind(kind).key(scope_id))
    sources = [rows.filter(scope_key=key_of(scope)) for rows in sources]
    # Each row's own key is used, since MariaDB also finds a key that is written in another case.
    # The scope's title is not searched, since it would match every row.
    return Selection(user.pk, sources, lambda some: {(kind, row.scope_key): scope for row in some}, lambda *_: "")


def _page(selection: Selection, words: list[str], before: str | None) -> tuple[list[Found], str | None]:
    """One page, and the cursor of the next."""
    after = _parse(before) if before else None
    walks = [_walk(rows, selection, words, after) for rows in selection.sources]
    found = list(
        islice(heapq.merge(*walks, key=lambda item: (item.row.updated_at, item.row.id), reverse=True), PAGE + 1)
    )
    if len(found) <= PAGE:
        return found, None
    last = found[PAGE - 1].row
    return found[:PAGE], f"{last.id}_{last.updated_at.isoformat()}"


def _walk(
    rows: QuerySet[Conversation], selection: Selection, words: list[str], after: tuple[int, datetime] | None
) -> Iterator[Found]:
    """Yield the conversations that match and whose scope the user can reach. Only as many are read as are asked for."""
    for batch in listing.latest_first(rows, after, PAGE + 1):
        scopes = selection.scopes_of(batch)
        reached = [Found(row, scopes[key], None) for row in batch if (key := (row.kind, row.scope_key)) in scopes]
        yield from _matching(reached, selection, words) if words else reached


def _matching(reached: list[Found], selection: Selection, words: list[str]) -> list[Found]:
    titles = {item.row.id: f"{item.row.title}\n{selection.title_of(item.row.kind, item.scope)}" for item in reached}
    readable = [item.row for item in reached if item.row.role]
    _fold_cards(readable, selection.user_id)
    matches = listing.matches(titles, words, selection.user_id, {row.id for row in readable})
    return [replace(item, message_id=matches[item.row.id]) for item in reached if item.row.id in matches]


def _fold_cards(rows: list[Any], user_id: Any) -> None:
    """Store the text of the user's own cards in these conversations, where it is missing or out of date.

    A turn cannot do this as it ends, since a card follows its call, its template and its reader's language.
    """
    for kind in {row.kind for row in rows}:
        if templates := cards.templates_of(kind):
            keys, edition = [row.id for row in rows if row.kind == kind], cards.edition(templates)
            for answer in listing.with_unfolded_cards(keys, user_id, list(templates), edition):
                listing.fold_cards(answer, cards.text_of_cards(answer.parts, templates), edition)


def _reachable(user: Any, rows: list[Any]) -> Scopes:
    """These conversations' scopes, without those that are lost or whose kind is no longer wired."""
    scopes: Scopes = {}
    for kind in all_kinds():
        if keys := {row.scope_key for row in rows if row.kind == kind.name}:
            scopes |= {(kind.name, key): scope for key, scope in kind.find_all(user, keys).items()}
    return scopes


def _snippets(kinds: dict[int, str], words: list[str], user_id: Any) -> dict[int | None, str]:
    """Each shows what first has a word of the search: its message's text, cards or details. `kinds` is by message."""

    def has_a_word(text: str) -> bool:
        folded = fold(text)
        return any(word in folded for word in words)

    snippets: dict[int | None, str] = {}
    for pk, role, text, parts in listing.texts(list(kinds), user_id):
        if has_a_word(text):
            snippets[pk] = snippet(text, words, is_markdown=role == "assistant")
        else:
            shown = cards.text_of_cards(parts, cards.templates_of(kinds[pk]))
            snippets[pk] = snippet(shown if has_a_word(shown) else details_of(parts), words, is_markdown=False)
    return snippets


def _infos(user: Any, found: list[Found]) -> list[ChatConversationInfo]:
    rows = [item.row for item in found]
    others = members.persons({row.owner_id for row in rows} - {user.pk})
    return [
        ChatConversationInfo(
            id=row.id,
            conversation_id=row.uuid,
            title=row.title or None,
            owner=others[row.owner_id].id if row.owner_id in others else user.get_username(),
            last_updated=row.updated_at,
        )
        for row in rows
    ]


def _entry(
    user: Any,
    found: Found,
    info: ChatConversationInfo,
    waiting: bool,
    snippets: dict[int | None, str],
    paused: dict[int, dict[str, Any]],
) -> InboxEntry:
    row = found.row
    return InboxEntry(
        **dict(info),
        **paused.get(row.id, {}),
        kind=row.kind,
        role=row.role,
        shared=row.member_count > 0,
        shareable=bool(get_kind(row.kind).settings.SHARE_WITH),
        scope_id=get_kind(row.kind).scope_id(key_of(found.scope)),
        scope_title=get_kind(row.kind).describe(found.scope, user).title,
        unread=row.is_unread,
        waiting=waiting,
        snippet=snippets.get(found.message_id),
        message_id=found.message_id,
    )


def _parse(cursor: str) -> tuple[int, datetime]:
    pk, _, time = cursor.partition("_")
    try:
        updated_at = datetime.fromisoformat(time)
    except ValueError:
        raise bad_cursor() from None
    if bool(updated_at.tzinfo) != settings.USE_TZ or not 1970 < updated_at.year < 9999:
        raise bad_cursor()
    return number(pk) or 0, updated_at
