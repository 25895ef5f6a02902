"""The private names of Pydantic AI that we need. A test fails if one goes or changes its meaning."""

import weakref
from collections.abc import Callable
from typing import Any

from pydantic_ai import direct
from pydantic_ai.capabilities import Hooks, ModelFallback
from pydantic_ai.models import Model, StreamedResponse
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.usage import RequestUsage


def recognise_running_totals(stream: StreamedResponse) -> None:
    """Keep Pydantic AI from adding up usage when a server sends the running total in each chunk.

    A chunk that counts the input again holds a total. The profile's `openai_chat_streaming_repeats_usage_totals` cannot
    replace this: it must be known in advance, and undercounts a server that sends increments.
    """
    # A strong reference would be a cycle, which keeps the stream and its HTTP response until a full garbage collection.
    add, weak_stream = type(stream)._add_usage, weakref.proxy(stream)

    def add_or_replace(usage: RequestUsage, *, cumulative: bool = False, **options: Any) -> None:
        add(weak_stream, usage, cumulative=cumulative or usage.input_tokens > 0, **options)

    stream._add_usage = add_or_replace  # type: ignore[method-assign]


def wrap_direct_models(wrap: Callable[[Model], Model]) -> None:
    """From now on, the model of each request through `pydantic_ai.direct` passes through `wrap`."""
    prepare = direct._prepare_model
    direct._prepare_model = lambda model, instrument: wrap(prepare(model, instrument))


def judges_responses(fallback: FallbackModel | ModelFallback[Any]) -> bool:
    """Whether its `fallback_on` looks at responses, and not only at errors."""
    return bool(fallback._predicates.response_handlers)


def has_hook(hooks: Hooks[Any], name: str) -> bool:
    return bool(hooks._get(name))
