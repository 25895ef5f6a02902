"""Reads conversations for a list, latest first, and finds those that hold every word of a query."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet

from chat_scopes.models import Conversation, Job, Message, Turn
from chat_scopes.store.database import key_batches
from chat_scopes.values import privacy, searchable
from chat_scopes.values.folding import fold
from chat_scopes.values.shapes import WAITING

BATCH = 500
ANSWERS_AT_ONCE = 50  # One can be megabytes.
COLUMNS = (
    *("id", "uuid", "kind", "scope_key", "title", "updated_at"),
    *("owner_id", "member_count", "agent_paused", "role", "is_unread"),
)


def marked(rows: QuerySet[Conversation], user_id: Any, offered: Collection[int] = ()) -> QuerySet[Conversation]:
    """Those that are unread, in which a call waits for the user, or that they are `offered` to take over."""
    has_call = Exists(_calls_of(user_id).filter(conversation=OuterRef("pk")))
    return rows.filter(Q(is_unread=True) | has_call | Q(pk__in=offered))


def waiting(conversation_ids: list[int], user_id: Any) -> set[int]:
    """Those in which a call waits for the user."""
    calls = _calls_of(user_id).filter(conversation_id__in=conversation_ids)
    return set(calls.values_list("conversation_id", flat=True))


def _calls_of(user_id: Any) -> QuerySet[Job]:
    return Job.objects.filter(state__in=WAITING, turn__actor=user_id, approvers=None)


def latest_first(rows: QuerySet[Conversation], after: tuple[int, datetime] | None, size: int) -> Iterator[list[Any]]:
    """Yield their `COLUMNS`: `size` rows, and then `BATCH` at a time. `after` is the id and time of an earlier row."""
    while True:
        rest = rows
        if after:
            pk, updated_at = after
            rest = rows.filter(updated_at__lte=updated_at).exclude(updated_at=updated_at, pk__gte=pk)
        batch = list(rest.order_by("-updated_at", "-pk").values_list(*COLUMNS, named=True)[:size])
        yield batch
        if len(batch) < size:
            return
        after, size = (batch[-1].id, batch[-1].updated_at), BATCH


def texts(message_ids: list[int], user_id: Any) -> Iterator[tuple[int, str, str, list[Any]]]:
    """The id, role and text of each message, and its parts as this user may see them."""
    reader, rows = privacy.Reader(user_id), Message.objects.filter(pk__in=message_ids)
    for pk, role, text, parts, actor_id in rows.values_list("pk", "role", "text", "parts", "turn__actor_id"):
        yield pk, role, text, parts if privacy.is_own(reader, actor_id) else searchable.shared_parts(role, parts)


def with_unfolded_cards(
    conversation_ids: list[int], user_id: Any, tools: Collection[str], edition: str
) -> Iterator[Message]:
    """The user's own ended answers that call one of these tools, and whose lookups lack this edition of their cards."""
    calls = Job.objects.filter(conversation_id__in=conversation_ids, type="tool", name__in=tools)
    answers = Message.objects.filter(pk__in=calls.values("message_id"), turn__actor=user_id, position__isnull=False)
    for keys in key_batches(answers.exclude(status="streaming").exclude(cards_edition=edition), ANSWERS_AT_ONCE):
        yield from Message.objects.filter(pk__in=keys).only("role", "parts", "version")


def fold_cards(answer: Message, shown: str, edition: str) -> None:
    """Make the text of its cards findable by its actor, unless the answer has changed since it was read."""
    lookups = searchable.folded_fields(answer.role, answer.parts)["folded_lookups"]
    unchanged = Message.objects.filter(pk=answer.pk, version=answer.version)
    unchanged.update(folded_lookups=f"{lookups}\n{fold(shown)}", cards_edition=edition)


def matches(titles: dict[int, str], words: list[str], user_id: Any, readable: set[int]) -> dict[int, int | None]:
    """Map the id of each conversation that matches to that of its best message, or to None if only its titles do.

    `titles` has the conversations to search, by id. Messages are searched only in those that are `readable`, and only
    on the current branch. The words are folded already. The best message is the first with the most.
    """
    # A title is short and has been read anyway, so it is folded now and no folded copy can go stale.
    titles = {pk: fold(title) for pk, title in titles.items()}
    scores: dict[int, Counter[int]] = defaultdict(Counter)
    for word in words:
        holders = _messages_with(word, [pk for pk in titles if pk in readable], user_id)
        titles = {pk: title for pk, title in titles.items() if pk in holders or word in title}
        for pk, message_ids in holders.items():
            scores[pk].update(message_ids)
    return {pk: _best(scores[pk]) for pk in titles}


def _messages_with(word: str, conversation_ids: list[int], user_id: Any) -> dict[int, list[int]]:
    """The ids of the messages that hold the word, by conversation. What was looked up counts only for its actor."""
    # On MariaDB, `contains` compares bytes. `icontains` would follow the collation, and take all emoji for the same.
    is_own = Exists(Turn.objects.filter(pk=OuterRef("turn_id"), actor=user_id))
    holds_it = Q(folded_text__contains=word) | (Q(folded_lookups__contains=word) & Q(is_own))
    rows = Message.objects.filter(holds_it, conversation_id__in=conversation_ids, position__isnull=False)
    holders = defaultdict(list)
    for conversation_id, pk in rows.values_list("conversation_id", "pk"):
        holders[conversation_id].append(pk)
    return holders


def _best(scores: Counter[int]) -> int | None:
    return max(sorted(scores), key=lambda pk: scores[pk], default=None)
