"""What a runner writes while its turn runs.

Each write requires that the turn's status is still `running`. That is the fence: once a turn has been recovered,
a runner that was only frozen can change nothing when it wakes up.
"""

import json
from contextlib import nullcontext, suppress
from datetime import timedelta
from typing import Any, NamedTuple

from django.db.models import QuerySet, TextField, functions
from django.db.models.expressions import RawSQL

from chat_scopes.conf import conf
from chat_scopes.models import Job, Turn
from chat_scopes.store import jobs
from chat_scopes.store.database import StatementTooLarge, atomic, connection, unlocked
from chat_scopes.store.locking import changing


class LeaseLost(Exception):
    """The turn was ended by someone other than its runner."""


class Checkpoint(NamedTuple):
    """A streaming answer's parts, as of the batch numbered `seq`."""

    seq: int
    parts: list[Any]
    activity: str = ""


class Pulse(NamedTuple):
    """What a heartbeat reads back: how much of the draft is saved, and whether it is stopped or steered."""

    saved_seq: int
    stopping: bool
    steered: bool


class Now(functions.Now):
    """The database's clock, which all processes share. MariaDB's own is local time, which jumps twice a year."""

    def as_mysql(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        return self.as_sql(compiler, connection, template="UTC_TIMESTAMP(6)", **extra)


def renewed(seconds: float | None = None) -> Any:
    return Now() + timedelta(seconds=conf().LEASE_SECONDS if seconds is None else seconds)


def write(turns: QuerySet[Turn], **fields: Any) -> int:
    """Update in one statement with no transaction, so that a process that freezes holds no lock."""
    with atomic() if connection().vendor == "sqlite" else nullcontext():
        return turns.update(**fields)


def beat(drafts: dict[int, Checkpoint | None], seconds: float | None = None) -> dict[int, Pulse]:
    """Renew these turns' leases and save their new drafts. Returns the pulse of each that still runs."""
    writable = unlocked(Turn, *drafts)
    new = {pk: draft for pk in writable if (draft := drafts[pk])}
    try:
        write(_running(*writable), lease_until=renewed(seconds), **_newer(new))
    except StatementTooLarge:
        write(_running(*writable), lease_until=renewed(seconds))
        for pk, draft in new.items():
            with suppress(StatementTooLarge):  # That turn fails at its next step, and says why.
                write(_running(pk), **_newer({pk: draft}))
    rows = _running(*drafts).values_list("pk", "draft_seq", "stop_version", "steered")
    return {pk: Pulse(seq, version is not None, steered) for pk, seq, version, steered in rows}


def save_step(turn: Turn, draft: Checkpoint, state: str | None, changed: list[Job]) -> None:
    """Save the draft, the backend's state and the changed jobs together."""
    approved = [job for job in changed if job.approved]
    with changing(turn.conversation_id) if approved else atomic() as conversation:
        fields = _newer({turn.pk: draft}) | ({} if state is None else {"history": state})
        if not _running(turn.pk).update(**fields):
            raise LeaseLost
        jobs.save(turn, changed)
        if conversation:  # Read them again, since a tool may have saved its call's batch.
            jobs.show(conversation, list(Job.objects.filter(uuid__in=[job.uuid for job in approved])))


def hold(turn: Turn) -> None:
    """Lock the turn for the rest of the transaction, or raise `LeaseLost`."""
    if not _running(turn.pk).update(lease_until=renewed()):
        raise LeaseLost


def give_up(turn_id: int) -> None:
    """End the lease of a turn that this process will not run, so that another takes it over at once."""
    write(Turn.objects.filter(pk=turn_id), lease_until=renewed(0))


def expired() -> QuerySet[Turn]:
    return Turn.objects.filter(live_for__gt=0, lease_until__lt=Now()).defer("draft", "history")


def _running(*ids: int) -> QuerySet[Turn]:
    return Turn.objects.filter(pk__in=ids, status=Turn.Status.RUNNING)


def _newer(drafts: dict[int, Checkpoint]) -> dict[str, Any]:
    """The update that saves each draft unless a newer one is stored, since the heartbeat and steps both save."""
    if not drafts:
        return {}
    # Raw SQL, because Django takes longer to compile a `When` for each turn than the database takes to run them.
    cases = "CASE " + "WHEN id = %s AND draft_seq < %s THEN %s " * len(drafts)
    parts = [value for pk, new in drafts.items() for value in (pk, new.seq, json.dumps(new.parts, ensure_ascii=False))]
    numbers = [value for pk, new in drafts.items() for value in (pk, new.seq, new.seq)]
    activities = [value for pk, new in drafts.items() for value in (pk, new.seq, new.activity)]
    # MariaDB assigns from left to right, so the number must come last.
    return {
        "draft": RawSQL(cases + "ELSE draft END", parts, TextField()),
        "activity": RawSQL(cases + "ELSE activity END", activities, TextField()),
        "draft_seq": RawSQL(cases + "ELSE draft_seq END", numbers),
    }
