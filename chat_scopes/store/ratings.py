"""Reads rated answers, each with what led up to it, as examples for an evaluation set."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC
from typing import Any

from django.db.models import QuerySet

from chat_scopes.models import AnswerRating, Conversation, Job, Message
from chat_scopes.values.joining import merged
from chat_scopes.values.shapes import text_of


def with_rating(conversations: QuerySet[Conversation], ratings: Sequence[str]) -> QuerySet[Conversation]:
    """Those that have an answer with one of these ratings, on any branch."""
    return conversations.filter(pk__in=AnswerRating.objects.filter(rating__in=ratings).values("conversation_id"))


def with_prompts(ratings: Iterable[Any]) -> list[Any]:
    """Give each rating the `prompt` that its answer replies to. One query takes all of them a step back."""
    ratings = list(ratings)
    ancestors = {rating: rating.message.parent_id for rating in ratings}
    while ancestors:
        rows = Message.objects.only("role", "is_note", "parent_id", "text").in_bulk(set(ancestors.values()) - {None})
        for rating, key in list(ancestors.items()):
            if key in rows and (rows[key].role != "user" or rows[key].is_note):
                ancestors[rating] = rows[key].parent_id
            else:
                rating.prompt = rows[key].text if key in rows else ""
                del ancestors[rating]
    return ratings


def examples(conversations: QuerySet[Conversation], ratings: Sequence[str]) -> Iterator[dict[str, Any]]:
    """One for each of these ratings that an answer has. The conversations are chosen now, and read one at a time."""
    keys = list(with_rating(conversations, ratings).order_by("pk").values_list("pk", flat=True))
    return (example for key in keys for example in _examples(key, ratings))


def _examples(conversation_id: int, ratings: Sequence[str]) -> Iterator[dict[str, Any]]:
    conversation = Conversation.objects.filter(pk=conversation_id).first()
    messages = Message.objects.filter(conversation_id=conversation_id).defer("text", "folded_text").in_bulk()
    given = AnswerRating.objects.filter(conversation=conversation_id, rating__in=ratings).order_by("message_id", "pk")
    for feedback in given:
        if conversation and feedback.message_id in messages:
            yield _example(conversation, feedback, messages)


def _example(conversation: Conversation, feedback: AnswerRating, messages: dict[int, Message]) -> dict[str, Any]:
    rated = messages[feedback.message_id]
    *history, prompt, answer = _said_up_to(rated, messages)
    requests = Job.objects.filter(turn_id=rated.turn_id or 0, type="model").order_by("pk")
    calls = [part for part in answer["parts"] if part["type"] == "tool"]
    attached = [part for part in prompt["parts"] if part["type"] == "file"]
    return {
        "rating": feedback.rating,
        "comment": feedback.comment,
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
        "ratedAt": feedback.rated_at.astimezone(UTC).isoformat(timespec="seconds"),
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
