"""The tokens that users have spent."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import Any

from django.db import IntegrityError
from django.db.models import F, Sum

from chat_scopes.models import Conversation, Job, Turn, Usage
from chat_scopes.store.database import atomic


def charge(conversation: Conversation, job: Job) -> None:
    """Charging the same job again changes nothing."""
    if job.input_tokens or job.output_tokens:
        usage = Usage(
            job_uuid=job.uuid,
            user_id=conversation.owner_id,
            kind=conversation.kind,
            scope_key=conversation.scope_key,
            type=job.type,
            model=job.name,
            input_tokens=job.input_tokens,
            output_tokens=job.output_tokens,
            estimated=job.estimated,
        )
        Usage.objects.bulk_create([usage], ignore_conflicts=True)


def charge_if_deleted(turn: Turn, jobs: Iterable[Job]) -> None:
    """Charge for a turn whose conversation was cleared or deleted while it ran. Its tokens were still spent."""
    if not Turn.objects.filter(pk=turn.pk).exists():
        with suppress(IntegrityError), atomic():  # The user may have been deleted too.
            for job in jobs:
                charge(turn.conversation, job)


def tokens_since(user_id: Any, start: datetime) -> int:
    rows = Usage.objects.filter(user_id=user_id, created_at__gte=start)
    return int(rows.aggregate(spent=Sum(F("input_tokens") + F("output_tokens"), default=0))["spent"])
