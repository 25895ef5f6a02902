"""The tokens and the money that users and accounts have spent. Prices ship with `genai-prices`: nothing is fetched."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache
from typing import Any

from django.db import IntegrityError
from django.db.models import F, Sum

from chat_scopes.conf import Price, conf
from chat_scopes.models import Allowance, Conversation, Job, Turn, Usage
from chat_scopes.store.database import atomic
from chat_scopes.values.context import MAX_COST, TokenUsage

logger = logging.getLogger("chat_scopes")

# Asked for "gpt-4o", a provider answers as "gpt-4o-2024-08-06".
_RELEASE_DATE = re.compile(r"[-@]\d{4}-?\d\d-?\d\d$")


def charge(turn: Turn, job: Job) -> None:
    """Charging the same job again changes nothing."""
    used, conversation = job.used, turn.conversation
    if used and (used.input_tokens or used.output_tokens or used.cost):
        usage = Usage(
            job_uuid=job.uuid,
            user_id=turn.actor_id,
            account=turn.paying_account,
            kind=conversation.kind,
            scope_key=conversation.scope_key,
            type=job.type,
            model=job.name,
            input_tokens=used.input_tokens,
            output_tokens=used.output_tokens,
            cache_read_tokens=used.cache_read_tokens,
            cache_write_tokens=used.cache_write_tokens,
            cost=cost_of(used, job.started_at),
            estimated=job.estimated,
        )
        Usage.objects.bulk_create([usage], ignore_conflicts=True)
        if usage.cost is None and conf().limits_cost:
            _warn_once(usage.model)


def charge_apart(turn: Turn, jobs: Sequence[Job]) -> None:
    """Charge for jobs that may never be saved, since their turn was ended or deleted. Their tokens were still spent."""
    with suppress(IntegrityError), atomic():  # The user may be deleted at this very moment.
        # Lock the user's allowance row, so that they cannot be erased while we charge them. No row means they are gone.
        if Allowance.objects.filter(pk=turn.actor_id).update(used=F("used")):
            return _charge_all(turn, jobs)
    # The user is gone too, and their account still pays.
    return _charge_all(Turn(account=turn.paying_account, conversation=Conversation(kind=turn.conversation.kind)), jobs)


def tokens_since(user_id: Any, start: datetime) -> int:
    rows = Usage.objects.filter(user_id=user_id, created_at__gte=start)
    return int(rows.aggregate(spent=Sum(F("input_tokens") + F("output_tokens")))["spent"] or 0)


def cost_since(start: datetime, **whose: Any) -> Decimal:
    """What the rows that match `whose` have cost. One without a price adds nothing."""
    rows = Usage.objects.filter(created_at__gte=start, **whose)
    return Decimal(rows.aggregate(spent=Sum("cost", default=0))["spent"])


def cost_of(used: TokenUsage, at: datetime) -> Decimal | None:
    """In US dollars: by `PRICES`, or else as the backend reported it, or else by the library. None if none knows."""
    own = _own_price(used)
    if own is None and (used.cost is not None or not used.model):
        return used.cost
    # Importing the library takes a while, and a site whose agents report no usage never needs it.
    from genai_prices import Usage, calc_price
    from genai_prices.types import ModelPrice

    try:
        tokens = Usage(
            input_tokens=used.input_tokens,
            output_tokens=used.output_tokens,
            cache_read_tokens=used.cache_read_tokens,
            cache_write_tokens=used.cache_write_tokens,
        )
        if own:
            rates = ModelPrice(**{f"{name.lower()}_mtok": rate for name, rate in own})
            cost = rates.calc_price(tokens)["total_price"]
        else:
            provider, when = used.provider or None, at.astimezone(UTC)
            cost = calc_price(tokens, used.model, provider_id=provider, genai_request_timestamp=when).total_price
    except (LookupError, ValueError):  # An unknown model, or counts that cannot be true.
        return None
    return cost if cost < MAX_COST else None


def _own_price(used: TokenUsage) -> Price | None:
    models = (used.model, _RELEASE_DATE.sub("", used.model))
    names = [name for model in models for name in (f"{used.provider}:{model}", model)]
    return next((conf().PRICES[name] for name in names if name in conf().PRICES), None)


def _charge_all(turn: Turn, jobs: Sequence[Job]) -> None:
    with atomic():
        for job in jobs:
            charge(turn, job)


@cache
def _warn_once(model: str) -> None:
    logger.warning("model %r has no price, so its requests count towards no cost limit. Add it to PRICES.", model)
