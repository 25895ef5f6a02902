"""Finds which of some conversations hold every word of a query, in their title or on their current branch."""

from collections import Counter, defaultdict
from typing import Any

from chat_scopes.models import Message
from chat_scopes.values.folding import fold


def matches(conversations: list[Any], words: list[str]) -> dict[int, int | None]:
    """Map the id of each conversation that matches to that of its best message, or to None if only its title does.

    The words are folded already. The best message is the one with most of them, and of those the first.
    """
    # A title is short and has been read anyway, so it is folded now and no folded copy can go stale.
    titles = {conversation.id: fold(conversation.title) for conversation in conversations}
    scores: dict[int, Counter[int]] = defaultdict(Counter)
    for word in words:
        holders = _messages_with(word, list(titles))
        titles = {pk: title for pk, title in titles.items() if pk in holders or word in title}
        for pk, message_ids in holders.items():
            scores[pk].update(message_ids)
    return {pk: _best(scores[pk]) for pk in titles}


def _messages_with(word: str, conversation_ids: list[int]) -> dict[int, list[int]]:
    """The ids of the messages that hold the word, by conversation."""
    # On MariaDB, `contains` compares bytes. `icontains` would follow the collation, and take all emoji for the same.
    rows = Message.objects.filter(
        folded_text__contains=word, conversation_id__in=conversation_ids, position__isnull=False
    )
    holders = defaultdict(list)
    for conversation_id, pk in rows.values_list("conversation_id", "pk"):
        holders[conversation_id].append(pk)
    return holders


def _best(scores: Counter[int]) -> int | None:
    return max(sorted(scores), key=lambda pk: scores[pk], default=None)
