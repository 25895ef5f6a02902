"""Reads what the model remembers of a branch, and saves the summaries that shorten it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from django.db.models import Case, F, Q, QuerySet, When

from chat_scopes.models import Conversation, Job, Message, MessageFile, Summary, Turn
from chat_scopes.store import files, jobs, leases, members
from chat_scopes.store.database import atomic
from chat_scopes.values import privacy
from chat_scopes.values.file_contents import Attachment, names_as_prompt
from chat_scopes.values.memory import Exchange, Memory
from chat_scopes.values.shapes import Person, text_of
from chat_scopes.values.timing import now_ms

TURN_FIELDS = (
    "turn__trigger",
    "turn__status",
    "turn__error_reason",
    "turn__cut_short",
    "turn__left_out",
    "turn__steered",
)
LEARNT_FOR_MS = 24 * 3600 * 1000  # A provider may raise a limit, and a guess may have been too low.


def recall(conversation: Conversation, answer: Message) -> Memory:
    """The branch that leads up to this answer, as its turn's actor may know it."""
    assert answer.turn
    position, actor_id = answer.position or 0, answer.turn.actor_id
    summary, covered, needed = _latest_summary(conversation, actor_id, position) or ("", None, [])
    after = -1 if covered is None else covered
    rows = _rows(conversation.pk, actor_id).filter(position__gt=after, position__lt=position)
    kept = _rows(conversation.pk, actor_id).filter(position__in=needed) if needed else []
    asked = [row for row in (*kept, *rows) if row.role == "user"]
    said = Said(
        files.attachments(conversation.pk, [key for row in asked for key in files.ids_in(row.parts)]),
        members.persons({row.author_id for row in asked} - {actor_id}),
        actor_id,
    )
    exchanges: list[Exchange] = []
    prompts: list[Any] = []
    for row in rows:
        if row.role == "user" and (prompts or not row.is_note):
            prompts.append(row)
        else:
            exchanges.append(_note(row, said) if row.is_note else _exchange(row, prompts, said))
            prompts = []
    last = next((row for row in reversed(asked) if row.author_id == actor_id and not row.is_note), None)
    memory = Memory(
        summary=summary,
        summarised_through=covered,
        summarised_state=next((row.state for row in kept if row.state), ""),
        exchanges=exchanges,
        prompt=said.text(prompts),
        files=said.files(prompts),
        summarised_files=said.files([row for row in kept if row.role == "user"]),
        time_zone=last.time_zone if last else "",
        page=(last and last.page) or {},
        keeps_being_refused=[row.turn__error_reason for row in rows if row.role != "user"][-2:] == ["refused"] * 2,
    )
    return memory.without_refused()


class Said(NamedTuple):
    """Puts the rows of users' messages into words for one actor's model."""

    attachments: Mapping[str, Attachment]
    others: Mapping[Any, Person]
    actor_id: Any

    def text(self, prompts: list[Any]) -> str:
        return "\n\n".join(map(self._text, prompts))

    def files(self, prompts: list[Any]) -> tuple[Attachment, ...]:
        ids = dict.fromkeys(key for prompt in prompts for key in files.ids_in(prompt.parts))
        return tuple(self.attachments[key] for key in ids if key in self.attachments)

    def _text(self, prompt: Any) -> str:
        text, names = text_of(prompt.parts), [part["name"] for part in prompt.parts if part["type"] == "file"]
        if prompt.author_id == self.actor_id:
            return text or names_as_prompt(names)
        return privacy.marked_for_the_model(self.others[prompt.author_id], text, names)


def _latest_summary(conversation: Conversation, actor_id: Any, before: int) -> tuple[str, Any, Any] | None:
    if not conversation.may_have_summary:
        return None
    summaries = Summary.objects.filter(conversation=conversation, actor=actor_id, message__position__lt=before)
    return summaries.order_by("-pk").values_list("text", "message__position", "still_needed").first()


def _rows(conversation_id: int, actor_id: Any) -> QuerySet[Any]:
    """The state of another's turn is not even read. Prompts that were skipped are left out."""
    columns = ("pk", "position", "role", "parts", "time_zone", "page", "author_id", "is_note", "turn__actor_id")
    return (
        Message.objects.filter(conversation_id=conversation_id)
        .exclude(is_note=True, status="stopped")
        .order_by("position")
        .annotate(state=Case(When(role="assistant", turn__actor=actor_id, then=F("turn__history"))))
        .values_list(*columns, "state", *TURN_FIELDS, named=True)
    )


def _still_needed(turn: Turn, through: int) -> list[Any]:
    """The positions of the prompts with files, and of the actor's last answer with a state."""
    covered = Message.objects.filter(conversation_id=turn.conversation_id, position__lte=through)
    positions = covered.order_by("-position").values_list("position", flat=True)
    with_state = positions.filter(role="assistant", turn__actor=turn.actor_id).exclude(turn__history="")[:1]
    with_files = MessageFile.objects.filter(file__conversation_id=turn.conversation_id).values("message")
    return [*positions.filter(role="user", pk__in=with_files), *with_state]


def _exchange(answer: Any, prompts: list[Any], said: Said) -> Exchange:
    is_own = answer.turn__actor_id == said.actor_id
    return Exchange(
        prompt=said.text(prompts),
        files=said.files(prompts),
        parts=answer.parts if is_own else privacy.parts_for_others(answer.parts),
        answer_id=answer.pk,
        position=answer.position,
        trigger=answer.turn__trigger,
        turn_status=answer.turn__status,
        stored_state=answer.state or "",
        message_count=len(prompts) + 1,
        refused=answer.turn__error_reason in ("refused", "too_long") or answer.turn__cut_short == "filtered",
        left_out=is_own and answer.turn__left_out,
        steered=answer.turn__steered,
        questions=_questions(answer.parts) if is_own else {},
    )


def _note(note: Any, said: Said) -> Exchange:
    return Exchange(
        prompt=said.text([note]),
        files=said.files([note]),
        parts=[],
        answer_id=note.pk,
        position=note.position,
        trigger=Turn.Trigger.MESSAGE,
        turn_status=Turn.Status.COMPLETED,
        stored_state="",
        message_count=1,
    )


def _questions(parts: list[Any]) -> dict[str, str | None]:
    asked = [part["jobId"] for part in parts if part.get("isQuestion")]
    return dict(Job.objects.filter(uuid__in=asked).values_list("call_id", "output")) if asked else {}


def save_summary(turn: Turn, answer_id: int, position: int, text: str) -> None:
    needed = _still_needed(turn, position)
    with atomic():
        Conversation.objects.filter(pk=turn.conversation_id).update(may_have_summary=True)
        leases.hold(turn)
        Summary.objects.filter(message_id=answer_id, actor=turn.actor_id).delete()
        Summary.objects.create(
            conversation_id=turn.conversation_id,
            message_id=answer_id,
            actor_id=turn.actor_id,
            text=text,
            still_needed=needed,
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
    """The calls of the last answer that were approved or denied, or that nobody could decide."""
    calls = Job.objects.filter(uuid__in=[p["jobId"] for p in memory.exchanges[-1].parts if p["type"] == "tool"])
    return [job for job in calls if job.approved is not None or jobs.found_no_approver(jobs.as_part(job))]
