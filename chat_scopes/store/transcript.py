"""Reads rows into the shapes that clients get, as far as the conversation's `reader` may see them.

HTML is added later, by `rendering.with_html`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from operator import attrgetter
from types import SimpleNamespace
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.db.models.functions import Length

from chat_scopes.models import AnswerRating, Conversation, Job, Message, Turn, database_alias
from chat_scopes.store import members
from chat_scopes.store.files import with_urls
from chat_scopes.values import privacy
from chat_scopes.values.joining import with_joined
from chat_scopes.values.privacy import Reader
from chat_scopes.values.shapes import ChatConversationInfo, ChatMessage, Feedback, JobInfo, Page, Person, TurnError

PAGE = 40
PAGE_CHARACTERS = 1_000_000

TURN_COLUMNS = (
    *("uuid", "actor_id", "status", "trigger", "opened_version", "draft", "draft_seq", "activity", "steered", "model"),
    *("summarised_through", "left_out", "cut_short", "error_code", "error_message", "error_reason", "retry_at"),
)
COLUMNS = (
    *("id", "role", "status", "parts", "created_at", "client_id", "position", "siblings", "scheduled", "page"),
    *("author_id", "is_note", "may_have_ratings"),
    *(f"turn__{name}" for name in TURN_COLUMNS),
    *(f"conversation__{name}" for name in ("version", "epoch", "title", "team_version")),
)


def info(conversation: Conversation) -> ChatConversationInfo:
    return ChatConversationInfo(
        id=conversation.pk,
        conversation_id=conversation.uuid,
        title=conversation.title or None,
        owner=conversation.owner.get_username(),
        last_updated=conversation.updated_at,
    )


def messages(conversation_id: int, *more: str) -> QuerySet[Any]:
    """A conversation's messages as named tuples, for `shapes`. Building models would be most of the cost of a read."""
    return _columns(database_alias(), *more).filter(conversation_id=conversation_id)


@cache
def _columns(alias: str, *more: str) -> QuerySet[Any]:
    return Message.objects.using(alias).values_list(*COLUMNS, *more, named=True)


def as_row(message: Message) -> Any:
    """What `messages` would read of a message that has just been created with its turn."""
    return SimpleNamespace(**{name: attrgetter(name.replace("__", "."))(message) for name in COLUMNS})


def page(conversation: Conversation, before: int | None = None) -> Page[ChatMessage]:
    """The messages of the current branch that come just before a position, or its last ones."""
    end = conversation.length if before is None else min(before, conversation.length)
    # A client needs the last prompt and its answer together, and so all that is queued behind them.
    start = _page_start(conversation, end, at_least=2 + (conversation.queued if before is None else 0))
    rows = list(messages(conversation.pk).filter(position__gte=start, position__lt=end).order_by("position"))
    first = rows[0].position if rows else 0
    return Page(results=shapes(rows, conversation.reader), next=str(first) if first else None)


def _page_start(conversation: Conversation, end: int, at_least: int) -> int:
    """A page has `PAGE` messages, or fewer if they would exceed `PAGE_CHARACTERS`."""
    if end > at_least:
        candidates = Message.objects.filter(conversation=conversation, position__gte=end - PAGE, position__lt=end)
        total = 0
        for position, size in candidates.order_by("-position").values_list("position", Length("parts")):
            total += size
            if total > PAGE_CHARACTERS:
                return min((position or 0) + 1, end - at_least)
    return end - PAGE


def pages(conversation: Conversation, size: int) -> Iterator[list[ChatMessage]]:
    """The whole current branch from its start. Each page is read only when it is asked for."""
    end = 0
    while (start := end) < conversation.length:
        end = _page_end(conversation, start, size)
        rows = list(messages(conversation.pk).filter(position__gte=start, position__lt=end))
        if not Conversation.objects.filter(pk=conversation.pk, epoch=conversation.epoch).exists():
            raise RuntimeError("The branch changed during its export.")  # Better to fail than to mix branches.
        yield shapes(sorted(rows, key=lambda row: row.id), conversation.reader)


def _page_end(conversation: Conversation, start: int, at_most: int) -> int:
    """For reading forward. Like `page`, it ends early if its messages are large, but it has at least one."""
    candidates = Message.objects.filter(conversation=conversation, position__gte=start, position__lt=start + at_most)
    total = 0
    for position, size in candidates.order_by("position").values_list("position", Length("parts")):
        total += size
        if total > PAGE_CHARACTERS:
            return max(position or 0, start + 1)
    return start + at_most


def shapes(rows: Iterable[Any], reader: Reader) -> list[ChatMessage]:
    """Names are read only in a conversation that has been shared. In any other, the reader brings their own."""
    rows = list(rows)
    persons = members.persons({_user_id(row) for row in rows if row.conversation__team_version})
    ratings: defaultdict[int, dict[Any, Feedback]] = defaultdict(dict)
    if rated := [row.id for row in rows if row.may_have_ratings]:
        for given in AnswerRating.objects.filter(message__in=rated):
            ratings[given.message_id][given.user_id] = Feedback(rating=given.rating, comment=given.comment)
    name_approvers([part for row in rows for part in row.parts])
    return [privacy.shown_to(reader, _whole(row, persons.get(_user_id(row)), ratings[row.id])) for row in rows]


def name_approvers(parts: list[Any]) -> None:
    """Change these parts in place, so that they have persons where they have the keys of approvers."""
    calls = [part for part in parts if "approvers" in part]
    keys = {key for call in calls for key in (*call["approvers"], call.get("decidedBy")) if key}
    persons = {str(key): person for key, person in members.persons(keys).items()} if keys else {}
    for call in calls:
        call["approvers"] = [persons[key] for key in call["approvers"] if key in persons]
        if "decidedBy" in call:
            call["decidedBy"] = persons.get(call["decidedBy"])


def _user_id(row: Any) -> Any:
    return row.turn__actor_id if row.role == "assistant" else row.author_id


def _whole(row: Any, person: Person | None, ratings: dict[Any, Feedback]) -> ChatMessage:
    if row.role != "assistant":
        return _shape(row, row.parts, row.turn__uuid, user_id=row.author_id, author=person)
    streaming = row.status == "streaming"
    return _shape(
        row,
        row.turn__draft if streaming else row.parts,
        row.turn__uuid,
        error=_error(row) if row.turn__error_code else None,
        cut_short=row.turn__cut_short or None,
        continues=row.turn__trigger in (Turn.Trigger.CONTINUATION, Turn.Trigger.RESUME),
        activity=(streaming and row.turn__activity) or None,
        summarised_through=row.turn__summarised_through,
        left_out=row.turn__left_out,
        steered=row.turn__steered,
        model=row.turn__model or None,
        user_id=row.turn__actor_id,
        actor=person,
        ratings=ratings,
    )


def prompt_shape(prompt: Message, reader: Reader) -> ChatMessage:
    whole = _shape(prompt, prompt.parts, prompt.turn.uuid if prompt.turn else None, user_id=prompt.author_id)
    return privacy.shown_to(reader, whole)


def _error(row: Any) -> TurnError:
    return TurnError(
        status=row.turn__error_code,
        message=row.turn__error_message,
        reason=row.turn__error_reason or "error",
        retry_at=row.turn__retry_at,
    )


def _shape(
    row: Any, parts: list[Any], workflow_id: UUID | None, error: TurnError | None = None, **more: Any
) -> ChatMessage:
    return ChatMessage(
        id=row.id,
        role=row.role,
        status=row.status,
        parts=[with_urls(with_joined(part)) for part in parts],
        created_at=row.created_at,
        workflow_id=workflow_id,
        client_id=row.client_id or None,
        position=row.position,
        versions=row.siblings,
        error=error,
        scheduled=row.scheduled,
        to_agent=not row.is_note,
        context=row.page or None,
        **more,
    )


def job_info(reader: Reader, job: Job) -> JobInfo:
    fields = ("type", "name", "state", "attempts", "approved", "input", "output", "input_tokens", "output_tokens")
    whole = JobInfo(
        job_id=job.uuid,
        workflow_id=job.turn.uuid,
        failure=job.failure or None,
        started_at=job.started_at,
        ended_at=job.ended_at,
        **{name: getattr(job, name) for name in fields},
    )
    return privacy.job_shown_to(reader, job.turn.actor_id, whole)
