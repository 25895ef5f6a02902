"""Model requests and tool calls: their rows, and the parts that show them."""

from collections.abc import Iterable
from functools import partial
from typing import Any, cast

from django.utils import timezone

from chat_scopes import signals
from chat_scopes.models import Conversation, Job, Message, Turn
from chat_scopes.store import branches, usage
from chat_scopes.store.database import after_commit
from chat_scopes.values.row_changes import BATCH_KEY, ChangeState
from chat_scopes.values.searchable import folded_fields
from chat_scopes.values.shapes import WAITING, Failure, JobState, ToolPart
from chat_scopes.values.text import jsonable, storable

OPEN = ("running", *WAITING)
MAX_NAME = 200
PROGRESS = ("state", "failure", "input", "output", "truncated", "shortened", "is_question", "approvers", "ended_at")
# A runner writes these only as it asks for approval. `data.batches` writes them later, so the runner's copy gets old.
REQUEST = ("metadata", "batch", "change_state")


def as_part(job: Job) -> ToolPart:
    part: ToolPart = {
        "type": "tool",
        "toolCallId": str(job.uuid),
        "jobId": str(job.uuid),
        "name": job.name,
        "state": cast(JobState, job.state),
        "input": job.input,
        "output": job.output,
        "failure": cast(Failure | None, job.failure or None),
        "attempts": job.attempts,
        "truncated": job.truncated,
        "approved": job.approved,
    }
    if job.shortened:
        part["shortened"] = True
    if job.denial_reason:
        part["approvalReason" if job.approved else "denialReason"] = job.denial_reason
    if job.approvers is not None:
        part["approvers"] = job.approvers
        if job.approved is not None:
            part["decidedBy"] = cast(Any, None if job.decided_by_id is None else str(job.decided_by_id))
    if job.is_question:
        part["isQuestion"] = True
    if job.metadata:
        part["metadata"] = job.metadata
    if job.batch:
        part["changes"], part["undoable"] = job.batch["shown"], job.batch["undoable"] and job.approvers is None
        part["changeState"] = cast(ChangeState, job.change_state)
    return part


def await_approval(job: Job, metadata: dict[str, Any] | None) -> None:
    job.state, job.failure = "awaiting_approval", ""
    attached = jsonable(metadata or {})
    job.batch, job.metadata = attached.pop(BATCH_KEY, None), attached or None
    job.change_state = "proposed" if job.batch else ""


def found_no_approver(part: Any) -> bool:
    """Whether a call failed because nobody could decide it. The next turn gives that to its agent as a denial."""
    return "approvers" in part and part["state"] == "failed" and part["approved"] is None


def name(text: str) -> str:
    return storable(text)[:MAX_NAME]


def close(job: Job, failure: Failure | None, state: JobState | None = None) -> None:
    """End a job. Its state follows from the failure, unless one is given."""
    job.state = state or (failure if failure in ("denied", "interrupted") else "failed" if failure else "done")
    job.failure, job.ended_at, job.approvers = failure or "", timezone.now(), job.approvers and []


def save(turn: Turn, jobs: Iterable[Job]) -> None:
    """Saving the same jobs again changes nothing, so a write that may have failed can be repeated."""
    for job in jobs:
        # A tool call is saved when it starts and updated later. Other jobs are saved once, when they have ended.
        fields = PROGRESS + REQUEST if job.state == "awaiting_approval" else PROGRESS
        progress = {field: getattr(job, field) for field in fields}
        if job.type != "tool" or not Job.objects.filter(uuid=job.uuid).update(**progress):
            job.pk, job.turn_id, job.conversation_id = None, turn.pk, turn.conversation_id
            Job.objects.bulk_create([job], ignore_conflicts=job.type != "tool")
        if job.state not in OPEN:
            usage.charge(turn, job)
            ids: dict[str, Any] = {"conversation_id": turn.conversation.uuid, "workflow_id": turn.uuid}
            after_commit(
                partial(signals.job_ended.send_robust, Job, **ids, job_id=job.uuid, type=job.type, state=job.state)
            )


def mark_shortened(turn: Turn, job: Job) -> None:
    Job.objects.filter(turn=turn, uuid=job.uuid).update(shortened=True)


def show(conversation: Conversation, jobs: list[Job]) -> None:
    """Update these calls' parts in the earlier answers that hold them. The conversation must be locked."""
    parts = {str(job.uuid): as_part(job) for job in jobs}
    for message in Message.objects.filter(pk__in={job.message_id for job in jobs if job.message_id}):
        message.parts = [parts.get(part.get("jobId"), part) for part in message.parts]
        if message.status in WAITING:
            undecided = {part.get("state") for part in message.parts if part.get("approved") is None}
            message.status = next((state for state in WAITING if state in undecided), "complete")
        message.version = conversation.version
        message.folded_lookups = folded_fields(message.role, message.parts)["folded_lookups"]
        message.cards_edition = ""
        message.save(update_fields=["parts", "status", "version", "folded_lookups", "cards_edition"])


def waiting(conversation: Conversation) -> list[Job]:
    if not conversation.may_have_waiting_calls:
        return []
    return list(Job.objects.filter(conversation=conversation, state__in=WAITING).prefetch_related("turn"))


def awaits_decision(conversation: Conversation) -> bool:
    """Whether the last answer has a call that waits for the user."""
    waits = Job.objects.filter(conversation=conversation, state__in=WAITING)
    return waits.filter(message_id=branches.last_taken_id(conversation) or 0).exists()


def decline_all(conversation: Conversation) -> None:
    """On any branch of a locked conversation."""
    decline(conversation, waiting(conversation))
    conversation.may_have_waiting_calls = False


def decline(conversation: Conversation, jobs: list[Job]) -> None:
    for job in jobs:
        close(job, "denied")
        job.turn.conversation = conversation
        save(job.turn, [job])
    if jobs:
        show(conversation, jobs)


def answer(conversation: Conversation, question: Job, text: str) -> None:
    question.output = text
    close(question, None)
    question.turn.conversation = conversation
    save(question.turn, [question])
    show(conversation, [question])


def assign(conversation: Conversation, approved: list[Job], turn: Turn) -> None:
    """Move approved calls to the turn that will run them. A turn is claimed once, so they run at most once."""
    for job in approved:
        job.state, job.turn = "running", turn
        job.save(update_fields=["state", "turn"])
    show(conversation, approved)
