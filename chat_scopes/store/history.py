"""Reads what the model remembers of a branch, and saves the summaries that shorten it."""

from django.db.models import Case, F, When

from chat_scopes.models import Job, Message, Summary, Turn
from chat_scopes.store import leases
from chat_scopes.store.database import atomic
from chat_scopes.values.memory import Exchange, Memory
from chat_scopes.values.shapes import text_of


def recall(answer: Message) -> Memory:
    """The branch that leads up to this answer."""
    position = answer.position or 0
    summaries = Summary.objects.filter(conversation_id=answer.conversation_id, message__position__lt=position)
    latest = summaries.order_by("-pk").values_list("text", "message__position").first() if position > 1 else None
    summary, covered = latest or ("", -1)
    rows = (
        Message.objects.filter(conversation_id=answer.conversation_id, position__gt=covered, position__lt=position)
        .order_by("position")
        .annotate(state=Case(When(role="assistant", then=F("turn__history"))))
        .values_list("pk", "role", "parts", "time_zone", "turn__trigger", "turn__status", "state")
    )
    exchanges, prompts, last_zone = [], [], ""
    for pk, role, parts, time_zone, trigger, status, state in rows:
        if role == "user":
            prompts.append(text_of(parts))
            last_zone = time_zone
            continue
        exchanges.append(
            Exchange(
                prompt="\n\n".join(prompts),
                parts=parts,
                answer_id=pk,
                trigger=trigger,
                turn_status=status,
                stored_state=state or "",
                message_count=len(prompts) + 1,
            )
        )
        prompts = []
    return Memory(summary=summary, exchanges=exchanges, prompt="\n\n".join(prompts), time_zone=last_zone)


def save_summary(turn: Turn, answer_id: int, text: str) -> None:
    with atomic():
        leases.hold(turn)
        Summary.objects.filter(message_id=answer_id).delete()
        Summary.objects.create(conversation_id=turn.conversation_id, message_id=answer_id, text=text)


def decided_calls(memory: Memory) -> list[Job]:
    """The calls of the last answer that its owner has approved or denied."""
    calls = Job.objects.filter(uuid__in=[p["jobId"] for p in memory.exchanges[-1].parts if p["type"] == "tool"])
    return [job for job in calls if job.approved is not None]
