"""A member's rating of an answer, and the export of rated answers that an evaluation set can start from."""

import json
from collections.abc import Sequence
from typing import Any, get_args

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from chat_scopes import signals
from chat_scopes.models import AnswerRating, Conversation, Message
from chat_scopes.policy import users
from chat_scopes.service import access
from chat_scopes.service.access import ConversationId
from chat_scopes.service.export import Export
from chat_scopes.store import locking, turns
from chat_scopes.store.ratings import examples
from chat_scopes.values.errors import Refused, denied
from chat_scopes.values.shapes import Rating
from chat_scopes.values.text import storable

RATINGS: tuple[str, ...] = get_args(Rating)
MAX_COMMENT = 2000


def rate(
    user: Any, conversation_id: ConversationId, message_id: int, rating: Rating | None, *, comment: str = ""
) -> None:
    """Set the user's feedback on an answer that has ended. A `rating` of None removes it, with its comment."""
    if rating not in (*RATINGS, None):
        raise Refused("invalid_message", _("A rating is “up” or “down”."), field="rating")
    if len(comment) > MAX_COMMENT:
        sentence = _("A comment can have at most %(count)d characters.") % {"count": MAX_COMMENT}
        raise Refused("too_large", sentence, field="comment")
    comment = storable(comment).strip() if rating else ""
    rater = users.checked(user)
    found = access.readable(rater, conversation_id)
    with locking.changing(found.pk) as conversation:
        row = Message.objects.filter(conversation=conversation, pk=message_id)
        answer = row.select_related("turn").defer("parts", "text", "folded_text", "turn__history").first()
        if answer is None:
            raise denied()
        if answer.role != "assistant" or answer.status == "streaming" or answer.turn is None:
            raise Refused("conflict", _("Only an answer that has ended can be rated."))
        own = AnswerRating.objects.filter(message=answer, user=rater.user.pk)
        if (own.values_list("rating", "comment").first() or (None, "")) == (rating, comment):
            return
        own.delete()
        if rating:
            own.create(conversation=conversation, message=answer, user_id=rater.user.pk, rating=rating, comment=comment)
        row.update(may_have_ratings=True, version=conversation.version)
        answer.turn.conversation = conversation
        details = {"message_id": answer.pk, "user": rater.user, "rating": rating, "comment": comment}
        turns.send_signal(signals.feedback_changed, answer.turn, **details)


def export_rated(conversations: QuerySet[Conversation], ratings: Sequence[str]) -> Export:
    """A line of JSON for each answer with one of these ratings, whoever owns it."""
    lines = (json.dumps(example) + "\n" for example in examples(conversations, ratings))
    return Export(filename="feedback.jsonl", content_type="application/jsonl", pieces=lines)
