"""What a runner writes while its turn runs. `status = running` fences off a runner that was taken for dead."""

import json
from contextlib import nullcontext
from datetime import timedelta
from typing import Any

from django.db import connection
from django.db.models import Case, F, QuerySet, TextField, Value, When
from django.db.models.functions import Now

from chat_scopes.bus import Checkpoint
from chat_scopes.conf import conf
from chat_scopes.models import Job, Turn
from chat_scopes.store import jobs
from chat_scopes.store.locking import atomic, changing


class LeaseLost(Exception):
    """The turn has ended without its runner."""


def renewed(seconds: float | None = None) -> Any:
    """By the database's clock, which all processes share."""
    return Now() + timedelta(seconds=conf().LEASE_SECONDS if seconds is None else seconds)


def write(turns: QuerySet[Turn], **fields: Any) -> int:
    """One statement, in no transaction where that is possible, so that a paused process holds no lock."""
    with atomic() if connection.vendor == "sqlite" else nullcontext():
        return turns.update(**fields)


def beat(drafts: dict[int, Checkpoint | None], seconds: float | None = None) -> dict[int, bool]:
    """Renew these turns' leases and save their new drafts. For each that still runs: whether it is asked to stop."""
    running = _running(*drafts)
    write(running, lease_until=renewed(seconds), **_newer({pk: draft for pk, draft in drafts.items() if draft}))
    return {pk: version is not None for pk, version in running.values_list("pk", "stop_version")}


def save_step(turn: Turn, draft: Checkpoint, history: str | None, changed: list[Job]) -> None:
    approved = [job for job in changed if job.approved]
    with changing(turn.conversation_id) if approved else atomic() as conversation:
        fields = _newer({turn.pk: draft}) | ({} if history is None else {"history": history})
        if not _running(turn.pk).update(**fields):
            raise LeaseLost
        jobs.save(turn, changed)
        if conversation:
            jobs.show(conversation, approved)


def hold(turn: Turn) -> None:
    """Fence the other writes of the current transaction."""
    if not _running(turn.pk).update(lease_until=renewed()):
        raise LeaseLost


def expired() -> QuerySet[Turn]:
    return Turn.objects.filter(live_for__gt=0, lease_until__lt=Now()).defer("draft", "history")


def _running(*ids: int) -> QuerySet[Turn]:
    return Turn.objects.filter(pk__in=ids, status=Turn.Status.RUNNING)


def _newer(drafts: dict[int, Checkpoint]) -> dict[str, Any]:
    """The heartbeat and a step both save drafts, and neither may undo the other."""
    if not drafts:
        return {}
    parts, numbers = [], []
    for pk, draft in drafts.items():
        text = Value(json.dumps(draft.parts, ensure_ascii=False))
        parts.append(When(pk=pk, draft_seq__lt=draft.seq, then=text))
        numbers.append(When(pk=pk, draft_seq__lt=draft.seq, then=draft.seq))
    # MariaDB assigns from left to right, so the number must come last.
    return {
        "draft": Case(*parts, default=F("draft"), output_field=TextField()),
        "draft_seq": Case(*numbers, default=F("draft_seq")),
    }
