"""The tokens and the money that users and accounts have spent."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import cache
from typing import Any

from django.db import IntegrityError
from django.db.models import F, Sum

from chat_scopes.conf import conf
from chat_scopes.models import Allowance, Conversation, Job, Turn, Usage
from chat_scopes.store import prices
from chat_scopes.store.database import atomic

logger = logging.getLogger("chat_scopes")


def charge(payer_id: Any, conversation: Conversation, job: Job) -> None:
    """Charging the same job again changes nothing."""
    used = job.used
    if used and (used.input_tokens or used.output_tokens or used.cost):
        usage = Usage(
            job_uuid=job.uuid,
            user_id=payer_id,
            account=conversation.account,
            kind=conversation.kind,
            scope_key=conversation.scope_key,
            type=job.type,
            model=job.name,
            input_tokens=used.input_tokens,
            output_tokens=used.output_tokens,
            cache_read_tokens=used.cache_read_tokens,
            cache_write_tokens=used.cache_write_tokens,
            cost=prices.cost_of(used, job.started_at),
            estimated=job.estimated,
        )
        Usage.objects.bulk_create([usage], ignore_conflicts=True)
        if usage.cost is None and conf().limits_cost:
            _warn_once(usage.model)


def charge_apart(turn: Turn, jobs: Sequence[Job]) -> None:
    """Charge for jobs that may never be saved, since their turn was ended or deleted. Their tokens were still spent."""
    conversation = turn.conversation
    with suppress(IntegrityError), atomic():  # The user may be deleted at this very moment.
        # Lock the user's allowance row, so that they cannot be erased while we charge them. No row means they are gone.
        if Allowance.objects.filter(pk=turn.actor_id).update(used=F("used")):
            return _charge_all(turn.actor_id, conversation, jobs)
    # The user is gone too, and their account still pays.
    return _charge_all(None, Conversation(account=conversation.account, kind=conversation.kind), jobs)


def tokens_since(user_id: Any, start: datetime) -> int:
    rows = Usage.objects.filter(user_id=user_id, created_at__gte=start)
    return int(rows.aggregate(spent=Sum(F("input_tokens") + F("output_tokens")))["spent"] or 0)


def cost_since(start: datetime, **whose: Any) -> Decimal:
    """What the rows that match `whose` have cost. One without a price adds nothing."""
    rows = Usage.objects.filter(created_at__gte=start, **whose)
    return Decimal(rows.aggregate(spent=Sum("cost", default=0))["spent"])


def _charge_all(payer_id: Any, conversation: Conversation, jobs: Sequence[Job]) -> None:
    with atomic():
        for job in jobs:
            charge(payer_id, conversation, job)


@cache
def _warn_once(model: str) -> None:
    logger.warning("model %r has no price, so its requests count towards no cost limit. Add it to PRICES.", model)
