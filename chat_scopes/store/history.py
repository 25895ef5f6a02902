"""What the model remembers of the current branch: the latest summary, and the exchanges since."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db.models import Case, F, When

from chat_scopes.models import Job, Message, Summary, Turn
from chat_scopes.store import leases
from chat_scopes.store.locking import atomic
from chat_scopes.values.context import HistoryEntry
from chat_scopes.values.shapes import Part, text_of
from chat_scopes.values.text import tokens_in

SUMMARY_LEAD = "Summary of our conversation so far:"
CONTINUE = (
    "Your last answer was cut off by a restart. Carry on from where it ends, without repeating it. "
    "A tool call that was interrupted may or may not have taken effect."
)


@dataclass(frozen=True, kw_only=True)
class Exchange:
    """One answer, with the prompt that came just before it. A turn that carries on another has none."""

    prompt: str
    parts: list[Part]
    answer_id: int
    trigger: str
    turn_status: str
    history: str
    messages: int

    @cached_property
    def record(self) -> dict[str, Any]:
        """The turn's model history in its envelope, or nothing when that is missing or unreadable."""
        try:
            return dict(json.loads(self.history or "{}"))
        except (ValueError, TypeError):
            return {}

    @cached_property
    def tokens(self) -> int:
        return max(self.record.get("tokens", 0), tokens_in(self.prompt) + tokens_in(text_of(self.parts)))


@dataclass(frozen=True, kw_only=True)
class Memory:
    summary: str
    exchanges: list[Exchange]
    prompt: str

    def entries(self) -> tuple[HistoryEntry, ...]:
        entries = [HistoryEntry(role="user", text=f"{SUMMARY_LEAD}\n\n{self.summary}")] if self.summary else []
        for exchange in self.exchanges:
            entries.append(HistoryEntry(role="user", text=exchange.prompt))
            entries.append(HistoryEntry(role="assistant", text=text_of(exchange.parts)))
        return tuple(entry for entry in entries if entry.text.strip())


def recall(answer: Message) -> Memory:
    """The branch that leads up to this answer."""
    position = answer.position or 0
    summaries = Summary.objects.filter(conversation_id=answer.conversation_id, message__position__lt=position)
    latest = summaries.order_by("-pk").values_list("text", "message__position").first() if position > 1 else None
    summary, covered = latest or ("", -1)
    rows = (
        Message.objects.filter(conversation_id=answer.conversation_id, position__gt=covered, position__lt=position)
        .order_by("position")
        .annotate(history=Case(When(role="assistant", then=F("turn__history"))))
        .values_list("pk", "role", "parts", "turn__trigger", "turn__status", "history")
    )
    exchanges, prompts = [], []
    for pk, role, parts, trigger, status, history in rows:
        if role == "user":
            prompts.append(text_of(parts))
            continue
        exchanges.append(
            Exchange(
                prompt="\n\n".join(prompts),
                parts=parts,
                answer_id=pk,
                trigger=trigger,
                turn_status=status,
                history=history or "",
                messages=len(prompts) + 1,
            )
        )
        prompts = []
    return Memory(summary=summary, exchanges=exchanges, prompt="\n\n".join(prompts))


def save_summary(turn: Turn, answer_id: int, text: str) -> None:
    with atomic():
        leases.hold(turn)
        Summary.objects.filter(message_id=answer_id).delete()
        Summary.objects.create(conversation_id=turn.conversation_id, message_id=answer_id, text=text)


def decided_calls(memory: Memory) -> list[Job]:
    """The calls that the last answer waited on."""
    calls = Job.objects.filter(uuid__in=[p["jobId"] for p in memory.exchanges[-1].parts if p["type"] == "tool"])
    return [job for job in calls if job.approved is not None]
