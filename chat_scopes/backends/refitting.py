"""For an agent that builds its own requests: starts it over with less when its provider refuses one for its size."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from chat_scopes.backends import compaction, events, provider_errors
from chat_scopes.backends.base import AgentBackend, Emit, Failed, Outcome, PlainModel, Request
from chat_scopes.files import fitting
from chat_scopes.values import context_window
from chat_scopes.values.context import Source
from chat_scopes.values.file_contents import File
from chat_scopes.values.memory import Exchange, State

# Runs the agent once. It also returns whether the agent showed or did anything, after which it cannot start over.
Attempt = Callable[[Request], Awaitable[tuple[Outcome, bool]]]


async def run(
    attempt: Attempt, request: Request, summary_model: PlainModel | None, retell: Callable[[Exchange], str], emit: Emit
) -> Outcome:
    window = context_window.current()
    while True:
        outcome, has_acted = await attempt(request)
        if not (isinstance(outcome, Failed) and outcome.kind == "too_long"):
            return outcome
        memory, overflow = request.memory, provider_errors.sizes_in(outcome.cause)
        window.narrow(overflow, memory.tokens)
        if overflow.rules_out(memory.prompt):
            break
        if has_acted:  # The next turn starts from the narrower window.
            return Failed("outgrown", outcome.cause) if memory.tokens > window.tokens * compaction.FULL else outcome
        less = await fitting.with_text(memory)
        less = await compaction.compact(less, summary_model, retell, emit, overflowed=True)
        if len(less.exchanges) == len(memory.exchanges) and less.tokens >= memory.tokens:
            break
        context = replace(request.context, history=less.entries(), files=less.files)
        request = replace(request, memory=less, context=context)
    window.forget_guesses()
    return outcome


@dataclass(frozen=True)
class Refitting:
    """Wraps a backend that lets its provider's errors pass, as a generator's does."""

    backend: AgentBackend
    summary_model: PlainModel | None

    async def run(self, request: Request, emit: Emit) -> Outcome:
        return await run(lambda each: self._attempt(each, emit), request, self.summary_model, self.retell, emit)

    def retell(self, exchange: Exchange) -> str:
        return self.backend.retell(exchange)

    async def _attempt(self, request: Request, emit: Emit) -> tuple[Outcome, bool]:
        has_acted = bool(request.decisions or request.answers)

        async def watch(*new: events.Event) -> None:
            nonlocal has_acted
            has_acted = has_acted or any(
                isinstance(each, str | events.CallStarted | File | Source | State) for each in new
            )
            await emit(*new)

        try:
            return await self.backend.run(request, watch), has_acted
        except Exception as error:
            if provider_errors.overflow_of(error, request.memory.tokens) is None:
                raise
            await emit(events.RequestEnded(failure="error"))
            return Failed("too_long", error), has_acted
