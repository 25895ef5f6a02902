"""Answers a turn with a Pydantic AI agent, in as many attempts as the provider's faults call for."""

import logging
import random
from asyncio import sleep, to_thread
from dataclasses import dataclass
from typing import Any

from pydantic_ai import Agent, DeferredToolResults, ToolDenied
from pydantic_ai.exceptions import FallbackExceptionGroup, UserError
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, TextPart

from chat_scopes.backends import compaction, events
from chat_scopes.backends.base import Emit, Failed, Outcome, PlainModel, Request, Verdict
from chat_scopes.backends.pydantic_ai import faults, sizes, state
from chat_scopes.backends.pydantic_ai.attachments import TurnFiles, with_references
from chat_scopes.backends.pydantic_ai.attempt import Attempt, RequestFailed
from chat_scopes.backends.pydantic_ai.responses import ResponseReader
from chat_scopes.backends.pydantic_ai.tools import DjangoExecutor
from chat_scopes.conf import conf
from chat_scopes.values import context_window
from chat_scopes.values.context import CutShort
from chat_scopes.values.context_window import Overflow
from chat_scopes.values.memory import CONTINUE, Exchange, Memory

logger = logging.getLogger("chat_scopes")

FIRST_WAIT_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 60.0


@dataclass(frozen=True)
class PydanticBackend:
    agent: Agent[Any, Any]
    model: Any  # In place of the agent's own, if not None.
    summary_model: PlainModel | None

    async def run(self, request: Request, emit: Emit) -> Outcome:
        with Agent.using_thread_executor(DjangoExecutor()):
            try:
                return await Attempts(self, request, emit).answer()
            except UserError as error:  # Such as a missing key, or an unknown model's name.
                return Failed("misconfigured", error)

    def retell(self, exchange: Exchange) -> str:
        return state.retell(exchange)


class Attempts:
    """Each attempt after the first resumes at the request that failed, so no tool runs twice."""

    def __init__(self, backend: PydanticBackend, request: Request, emit: Emit) -> None:
        self._backend, self._request, self._emit = backend, request, emit
        self._reader = ResponseReader(emit)
        self._earlier: list[ModelMessage] = []  # The turns before this one.
        self._carried: list[ModelMessage] = []  # What this turn's failed attempts have done.
        self._files = TurnFiles(request.memory, emit)
        self._retries = 0
        self._memory = request.memory
        self._shrunk_from: int | None = None  # The size of the last request that was refused and then cut.

    async def answer(self) -> Outcome:
        backend, request = self._backend, self._request
        await self._load(request.memory)
        # After tool results, a retry simply makes the request that failed.
        resumes = request.is_retry and self._earlier and isinstance(self._earlier[-1], ModelRequest)
        prompt = None if resumes else with_references(request.context.prompt, request.memory.files) or None
        approvals = {call_id: _approval(decision) for call_id, decision in request.decisions.items()}
        metadata = {call_id: decision.metadata for call_id, decision in request.decisions.items() if decision.metadata}
        results = DeferredToolResults(approvals=approvals, metadata=metadata) if approvals else None
        while True:
            attempt = Attempt(
                backend.agent, backend.model, request, self._emit, self._reader, self._carried, self._files
            )
            try:
                return await attempt.run(prompt, self._earlier, results)
            except RequestFailed as failure:
                if len(attempt.messages) > len(self._carried) + 1:  # A request has worked since the last fault.
                    self._retries, self._shrunk_from = 0, None
                self._carried, prompt, results = attempt.messages, None, None
                await self._reader.flush()
                await self._emit(events.RequestEnded(failure="error"))
                if outcome := await self._recover(failure, attempt.sent):
                    return outcome

    async def _recover(self, failure: RequestFailed, sent: int) -> Outcome | None:
        """Prepare another attempt, or return how the turn ends."""
        fault, shown = failure.fault, self._reader.text()
        failed = Failed(fault.reason, failure.__cause__ or failure, fault.retry_after)
        if shown.strip() and (fault.broke_off or fault.reason == "refused"):
            self._log("an answer was cut short", fault.reason)
            return CutShort(reason="dropped" if fault.broke_off else "filtered")
        if self._reader.used_hosted_tool:  # The provider would run it again.
            return failed
        # Of several models that failed, one that may recover is waited for.
        may_be_size = fault.reason == "too_long" or not isinstance(failed.cause, FallbackExceptionGroup)
        if may_be_size and (overflow := faults.overflow_of(failed.cause, sent)):
            return None if await self._send_less(overflow, sent) else Failed("too_long", failed.cause)
        if not shown.strip() and self._files.give_way(fault, failed.cause):
            self._log("a model request is tried again with less of its files", fault.reason)
            return None
        backoff = FIRST_WAIT_SECONDS * 2**self._retries * random.uniform(0.5, 1)
        wait = min(backoff, LONGEST_WAIT_SECONDS) if fault.retry_after is None else fault.retry_after
        too_far = wait > min(LONGEST_WAIT_SECONDS, conf().MAX_SILENCE_SECONDS / 2)
        if not fault.passing or too_far or self._retries >= conf().MAX_MODEL_RETRIES:
            return failed
        if shown.strip() and self._reader.continue_after(shown):  # It cannot be taken back, so ask for the rest.
            self._carried = [*self._carried, ModelResponse([TextPart(shown)]), state.from_user(CONTINUE)]
        self._retries += 1
        self._log("a model request is tried again", fault.reason)
        await self._emit(events.Busy("waiting"))
        await sleep(wait)
        return None

    async def _send_less(self, overflow: Overflow, sent: int) -> bool:
        """Cut the prompt's files; then all else, for as long as that makes the request smaller; then its images."""
        window, is_first = context_window.current(), self._shrunk_from is None
        if is_first and self._files.shrink(only_for_new=True):
            if not window.has_narrowed:
                window.narrow(overflow, sent)
            return True
        window.narrow(overflow, sent)
        is_helping = self._shrunk_from is None or context_window.SMALLEST < sent < self._shrunk_from
        if is_helping and not overflow.rules_out(self._memory.prompt):
            self._shrunk_from = sent
            await self._shrink(window.tokens // 4)
            return True
        window.forget_guesses()
        return self._files.shrink()

    async def _shrink(self, room: int) -> None:
        """Summarise the turns before this one, and cut the tool results that remain to about `room` tokens."""
        self._carried, cut_ids = sizes.with_short_results(
            self._carried, min(sizes.of_messages(self._carried) // 2, room)
        )
        await self._emit(*map(events.ResultShortened, cut_ids))
        summariser = self._backend.summary_model
        await self._load(await compaction.compact(self._memory, summariser, state.retell, self._emit, overflowed=True))
        self._earlier, _ = sizes.with_short_results(self._earlier, room)  # Those of an answer that is carried on.

    def _log(self, what: str, reason: str) -> None:
        logger.warning("%s: workflow_id=%s reason=%s", what, self._request.context.workflow_id, reason)

    async def _load(self, memory: Memory) -> None:
        self._earlier, self._memory = [], memory
        self._files.use(memory)
        if memory.exchanges or memory.summary:
            self._earlier = await to_thread(state.history, memory, deciding=bool(self._request.decisions))


def _approval(decision: Verdict) -> Any:
    reason = f" Their reason: {decision.reason}" if decision.reason else ""
    return decision.approved or ToolDenied(state.DECLINED + reason)
