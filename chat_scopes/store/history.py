"""Reads what the model remembers of a branch, and saves the summaries that shorten it."""

from collections.abc import Mapping
from typing import Any

from django.db.models import Case, F, Q, QuerySet, When

from chat_scopes.models import Conversation, Job, Message, MessageFile, Summary, Turn
from chat_scopes.store import files, leases
from chat_scopes.store.database import atomic
from chat_scopes.values.file_contents import Attachment, names_as_prompt
from chat_scopes.values.memory import Exchange, Memory
from chat_scopes.values.shapes import text_of
from chat_scopes.values.timing import now_ms

TURN_FIELDS = ("turn__trigger", "turn__status", "turn__error_reason", "turn__cut_short", "turn__left_out")
LEARNT_FOR_MS = 24 * 3600 * 1000  # A provider may raise a limit, and a guess may have been too low.


def recall(conversation: Conversation, answer: Message) -> Memory:
    """The branch that leads up to this answer."""
    position = answer.position or 0
    summaries = Summary.objects.filter(conversation_id=answer.conversation_id, message__position__lt=position)
    columns = summaries.order_by("-pk").values_list("text", "message__position", "still_needed")
    summary, covered, needed = (columns.first() if conversation.may_have_summary else None) or ("", None, [])
    after = -1 if covered is None else covered
    rows = _rows(answer.conversation_id).filter(position__gt=after, position__lt=position)
    kept = _rows(answer.conversation_id).filter(position__in=needed) if needed else []
    summarised = [row.parts for row in kept if row.role == "user"]
    asked = [*summarised, *(row.parts for row in rows if row.role == "user")]
    known = files.attachments(answer.conversation_id, [key for parts in asked for key in files.ids_in(parts)])
    exchanges, prompts, last_zone, last_page = [], [], "", None
    for row in rows:
        if row.role == "user":
            prompts.append(row.parts)
            last_zone, last_page = row.time_zone, row.page
        else:
            exchanges.append(_exchange(row, prompts, known))
            prompts = []
    memory = Memory(
        summary=summary,
        summarised_through=covered,
        summarised_state=next((row.state for row in kept if row.state), ""),
        exchanges=exchanges,
        prompt=_text(prompts),
        files=_files(prompts, known),
        summarised_files=_files(summarised, known),
        time_zone=last_zone,
        page=last_page or {},
        keeps_being_refused=[row.turn__error_reason for row in rows if row.role != "user"][-2:] == ["refused"] * 2,
    )
    return memory.without_refused()


def _rows(conversation_id: int) -> QuerySet[Any]:
    return (
        Message.objects.filter(conversation_id=conversation_id)
        .order_by("position")
        .annotate(state=Case(When(role="assistant", then=F("turn__history"))))
        .values_list("pk", "position", "role", "parts", "time_zone", "page", "state", *TURN_FIELDS, named=True)
    )


def _still_needed(conversation_id: int, through: int) -> list[Any]:
    """The positions of the prompts with files, and of the last answer with a state."""
    covered = Message.objects.filter(conversation_id=conversation_id, position__lte=through)
    positions = covered.order_by("-position").values_list("position", flat=True)
    with_state = positions.filter(role="assistant").exclude(turn__history="")[:1]
    with_files = MessageFile.objects.filter(file__conversation_id=conversation_id).values("message")
    return [*positions.filter(role="user", pk__in=with_files), *with_state]


def _text(prompts: list[list[Any]]) -> str:
    """The text of prompts that are answered together, each given as its parts."""
    return "\n\n".join(
        text_of(parts) or names_as_prompt([part["name"] for part in parts if part["type"] == "file"])
        for parts in prompts
    )


def _files(prompts: list[list[Any]], known: Mapping[str, Attachment]) -> tuple[Attachment, ...]:
    ids = dict.fromkeys(key for parts in prompts for key in files.ids_in(parts))
    return tuple(known[key] for key in ids if key in known)


def _exchange(answer: Any, prompts: list[list[Any]], known: Mapping[str, Attachment]) -> Exchange:
    return Exchange(
        prompt=_text(prompts),
        files=_files(prompts, known),
        parts=answer.parts,
        answer_id=answer.pk,
        position=answer.position,
        trigger=answer.turn__trigger,
        turn_status=answer.turn__status,
        stored_state=answer.state or "",
        message_count=len(prompts) + 1,
        refused=answer.turn__error_reason in ("refused", "too_long") or answer.turn__cut_short == "filtered",
        left_out=answer.turn__left_out,
        questions=_questions(answer.parts),
    )


def _questions(parts: list[Any]) -> dict[str, str | None]:
    asked = [part["jobId"] for part in parts if part.get("isQuestion")]
    return dict(Job.objects.filter(uuid__in=asked).values_list("call_id", "output")) if asked else {}


def save_summary(turn: Turn, answer_id: int, position: int, text: str) -> None:
    needed = _still_needed(turn.conversation_id, position)
    with atomic():
        Conversation.objects.filter(pk=turn.conversation_id).update(may_have_summary=True)
        leases.hold(turn)
        Summary.objects.filter(message_id=answer_id).delete()
        Summary.objects.create(
            conversation_id=turn.conversation_id, message_id=answer_id, text=text, still_needed=needed
        )


def mark_left_out(turn: Turn, position: int) -> None:
    Turn.objects.filter(pk=turn.pk).update(left_out=True, summarised_through=position)


def learnt_window(conversation: Conversation, model: str) -> int | None:
    learnt = conversation.learnt_window
    return learnt["tokens"] if learnt and learnt["model"] == model and learnt["until"] > now_ms() else None


def learn_window(conversation: Conversation, model: str, tokens: int) -> None:
    """It holds for one conversation: a limit may belong to one tenant's key, and a user can provoke a refusal."""
    learnt = {"model": model, "tokens": tokens, "until": now_ms() + LEARNT_FOR_MS}
    Conversation.objects.filter(pk=conversation.pk).update(learnt_window=learnt)


def denied_in_other_versions(answer: Message) -> list[Job]:
    """The calls that the user has denied in the earlier tries at this answer's prompt."""
    tries = Message.objects.filter(conversation_id=answer.conversation_id, parent_id=answer.parent_id).values("turn")
    denied = Job.objects.filter(conversation_id=answer.conversation_id, approved=False)
    return list(denied.filter(Q(turn__in=tries) | Q(turn__origin_id__in=tries)).order_by("pk"))


def decided_calls(memory: Memory) -> list[Job]:
    """The calls of the last answer that the user has approved or denied."""
    calls = Job.objects.filter(uuid__in=[p["jobId"] for p in memory.exchanges[-1].parts if p["type"] == "tool"])
    return [job for job in calls if job.approved is not None]
