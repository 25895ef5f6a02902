"""What a model request cost. The prices are those that ship with `genai-prices`: nothing is fetched."""

import re
from datetime import UTC, datetime
from decimal import Decimal

from chat_scopes.conf import Price, conf
from chat_scopes.values.context import MAX_COST, TokenUsage

# Asked for "gpt-4o", a provider answers as "gpt-4o-2024-08-06".
_RELEASE_DATE = re.compile(r"[-@]\d{4}-?\d\d-?\d\d$")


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
