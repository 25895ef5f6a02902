"""What Pydantic AI's responses used: the agent's own, and those of the agents that its tools run."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import replace
from datetime import UTC, datetime

from django.utils import timezone
from pydantic_ai import capture_run_messages
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.usage import RequestUsage, RunUsage

from chat_scopes.backends.events import SideRequest
from chat_scopes.backends.pydantic_ai.models import name_of
from chat_scopes.values.context import TokenUsage


def usage_of(response: ModelResponse, model: str) -> TokenUsage:
    """Pydantic AI's cost is kept: it knows the endpoint, the service tier, hosted searches and a gateway's own bill."""
    used = _counted(response.usage, model, response.pricing_provider or response.provider_name or "")
    if used.cost is None:  # It is filled in only later for a stream, and never outside an agent.
        with suppress(LookupError, ValueError):
            return replace(used, cost=response.cost().total_price)
    return used


class SubAgents:
    """Collects the requests of agents that run inside tools, during one round of tool calls.

    The messages of a tool's first run can be captured, and name the model. Of any other run there is only what it has
    added to `ctx.usage`: tokens and cost, without a model.
    """

    def __init__(self, shared: RunUsage) -> None:
        self._shared, self._reported = shared, copy(shared)
        self._runs: list[list[ModelMessage]] = []
        self._began, self._started_at = datetime.now(UTC), timezone.now()

    @contextmanager
    def watching(self) -> Iterator[None]:
        with capture_run_messages() as messages:
            self._runs.append(messages)
            yield

    def unreported(self) -> list[SideRequest]:
        """Each request is returned once. Call this when the round is over."""
        runs, self._runs = self._runs, []
        if not runs:
            return []
        # An older response is history that the tool passed in.
        responses = [
            each for run in runs for each in run if isinstance(each, ModelResponse) and each.timestamp >= self._began
        ]
        used = [usage_of(response, name_of(None, response.model_name)) for response in responses]
        for response in responses:
            self._reported.incr(response.usage)
        rest = self._shared - self._reported
        if rest.input_tokens > 0 and rest.output_tokens >= 0:
            rest.cost = rest.cost if rest.cost and rest.cost > 0 else None
            used.append(_counted(rest, model="", provider=""))
        return [SideRequest(type="model", started_at=self._started_at, usage=usage) for usage in used]


def _counted(used: RequestUsage | RunUsage, model: str, provider: str) -> TokenUsage:
    return TokenUsage(
        model=model,
        provider=provider,
        input_tokens=used.input_tokens,
        output_tokens=used.output_tokens,
        cache_read_tokens=used.cache_read_tokens,
        cache_write_tokens=used.cache_write_tokens,
        cost=used.cost,
    )
