"""The owner's rating of an answer, and the export of rated answers that an evaluation set can start from."""

import json
from collections.abc import Iterator, Sequence
from datetime import UTC
from typing import Any, get_args

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from chat_scopes import signals
from chat_scopes.models import Conversation, Job, Message
from chat_scopes.policy import users
from chat_scopes.service import access
from chat_scopes.service.access import ConversationId
from chat_scopes.service.export import Export
from chat_scopes.store import locking, turns
from chat_scopes.values.errors import Refused, denied
from chat_scopes.values.joining import merged
from chat_scopes.values.shapes import Rating, text_of
from chat_scopes.values.text import storable

RATINGS: tuple[str, ...] = get_args(Rating)
MAX_COMMENT = 2000


def rate(
    user: Any, conversation_id: ConversationId, message_id: int, rating: Rating | None, *, comment: str = ""
) -> None:
    """Set the feedback on an answer that has ended. A `rating` of None removes it, with its comment."""
    if rating not in (*RATINGS, None):
        raise Refused("invalid_message", _("A rating is “up” or “down”."), field="rating")
    if len(comment) > MAX_COMMENT:
        sentence = _("A comment can have at most %(count)d characters.") % {"count": MAX_COMMENT}
        raise Refused("too_large", sentence, field="comment")
    comment = storable(comment).strip() if rating else ""
    rater = users.fresh(user)
    owned = access.readable(rater, conversation_id)
    with locking.changing(owned.pk) as conversation:
        row = Message.objects.filter(conversation=conversation, pk=message_id)
        answer = row.select_related("turn").defer("parts", "text", "folded_text", "turn__history").first()
        if answer is None:
            raise denied()
        if answer.role != "assistant" or answer.status == "streaming" or answer.turn is None:
            raise Refused("conflict", _("Only an answer that has ended can be rated."))
        if (answer.rating or None, answer.rating_comment) == (rating, comment):
            return
        rated_at = timezone.now() if rating else None
        row.update(rating=rating or "", rating_comment=comment, rated_at=rated_at, version=conversation.version)
        answer.turn.conversation = conversation
        details = {"message_id": answer.pk, "user": rater.user, "rating": rating, "comment": comment}
        turns.send_signal(signals.feedback_changed, answer.turn, **details)


def with_rating(conversations: QuerySet[Conversation], ratings: Sequence[str]) -> QuerySet[Conversation]:
    """Those that have an answer with one of these ratings, on any branch."""
    return conversations.filter(pk__in=Message.objects.filter(rating__in=ratings).values("conversation_id"))


def export_rated(conversations: QuerySet[Conversation], ratings: Sequence[str]) -> Export:
    """A line of JSON for each answer with one of these ratings, whoever owns it."""
    keys = list(with_rating(conversations, ratings).order_by("pk").values_list("pk", flat=True))
    lines = (json.dumps(example) + "\n" for key in keys for example in _examples(key, ratings))
    return Export(filename="feedback.jsonl", content_type="application/jsonl", pieces=lines)


def _examples(conversation_id: int, ratings: Sequence[str]) -> Iterator[dict[str, Any]]:
    conversation = Conversation.objects.filter(pk=conversation_id).first()
    messages = Message.objects.filter(conversation_id=conversation_id).defer("text", "folded_text").in_bulk()
    for _key, answer in sorted(messages.items()):
        if conversation and answer.rating in ratings:
            yield _example(conversation, answer, messages)


def _example(conversation: Conversation, rated: Message, messages: dict[int, Message]) -> dict[str, Any]:
    *history, prompt, answer = _said_up_to(rated, messages)
    requests = Job.objects.filter(turn_id=rated.turn_id or 0, type="model").order_by("pk")
    calls = [part for part in answer["parts"] if part["type"] == "tool"]
    attached = [part for part in prompt["parts"] if part["type"] == "file"]
    return {
        "rating": rated.rating,
        "comment": rated.rating_comment,
        "prompt": text_of(prompt["parts"]),
        "files": [{key: file[key] for key in ("id", "name", "mediaType")} for file in attached],
        "context": prompt["page"] or {},
        "answer": text_of(answer["parts"]),
        "toolCalls": [{key: call[key] for key in ("name", "input", "output", "state")} for call in calls],
        "history": [{"role": said["role"], "text": text_of(said["parts"])} for said in history],
        "model": requests.values_list("name", flat=True).last() or None,
        "kind": conversation.kind,
        "scopeKey": conversation.scope_key,
        "conversationId": str(conversation.uuid),
        "messageId": rated.pk,
        "ratedAt": rated.rated_at and rated.rated_at.astimezone(UTC).isoformat(timespec="seconds"),
    }


def _said_up_to(last: Message, messages: dict[int, Message]) -> list[dict[str, Any]]:
    """The branch that ends in this message. A run of prompts, or of answers that carry each other on, becomes one."""
    branch = [last]
    while parent := messages.get(branch[-1].parent_id or 0):
        branch.append(parent)
    said: list[dict[str, Any]] = []
    for message in reversed(branch):
        if said and said[-1]["role"] == message.role:
            said[-1]["parts"] = merged(said[-1]["parts"], message.parts)
        else:
            said.append({"role": message.role, "parts": message.parts})
        said[-1]["page"] = message.page
    return said
