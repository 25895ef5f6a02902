"""What has become of a call's batch of changes. It is recorded in the transaction that writes the site's rows."""

from typing import Any
from uuid import UUID

from django.db.models import Max, Q

from chat_scopes.models import Conversation, Job, Message, Turn
from chat_scopes.store import jobs, leases
from chat_scopes.store.locking import changing
from chat_scopes.values.errors import Refused
from chat_scopes.values.row_changes import ChangeBatch, ChangeState

UNSETTLED: tuple[ChangeState, ...] = ("proposed", "saving")


def approved_in(workflow_id: UUID) -> list[Job]:
    """The calls whose batches this turn has yet to save."""
    turn = Turn.objects.only("pk").filter(uuid=workflow_id, status=Turn.Status.RUNNING)
    calls = Job.objects.filter(turn__in=turn, approved=True, state="running", change_state="proposed")
    return list(calls.order_by("pk"))


def mark_saving(job: Job) -> None:
    """Commit this before rows in another database are written, since our transaction does not cover those."""
    with changing(job.conversation_id) as conversation:
        leases.hold(Turn(pk=job.turn_id))
        if not _move(conversation, job, ("proposed",), "saving"):
            raise Refused("conflict", "These changes have been saved already.")


def mark_saved(job: Job, batch: ChangeBatch) -> None:
    """Raises `LeaseLost` if the turn has ended, so a batch that is not marked by then is never saved."""
    with changing(job.conversation_id) as conversation:
        leases.hold(Turn(pk=job.turn_id))
        if not _move(conversation, job, UNSETTLED, "saved", batch=batch):
            raise Refused("conflict", "These changes have been saved already.")


def mark_not_saved(job: Job) -> bool:
    """False if the batch was saved after all."""
    with changing(job.conversation_id) as conversation:
        return _move(conversation, job, UNSETTLED, "not_saved")


def mark_undone(job: Job) -> None:
    with changing(job.conversation_id) as conversation:
        newest = Message.objects.filter(conversation=conversation).aggregate(id=Max("pk"))["id"]
        if not _move(conversation, job, ("saved",), "undone", undone_after=newest):
            raise Refused("conflict", "These changes have been undone already.")


def unknown_to_the_agent(turn: Turn) -> list[Job]:
    """The actor's calls on the current branch whose results do not tell what became of their batches."""
    branch = Message.objects.filter(conversation=turn.conversation_id, position__isnull=False).values("pk")
    calls = Job.objects.filter(conversation=turn.conversation_id, turn__actor=turn.actor_id, message_id__in=branch)
    broken_off = Q(state="interrupted", approved=True) & ~Q(change_state="")
    return list(calls.filter(Q(change_state="undone") | broken_off).order_by("pk"))


def _move(conversation: Conversation, job: Job, old: tuple[ChangeState, ...], new: ChangeState, **fields: Any) -> bool:
    row = Job.objects.filter(pk=job.pk)
    if not row.filter(change_state__in=old).update(change_state=new, **fields):
        return False
    jobs.show(conversation, list(row))
    return True
