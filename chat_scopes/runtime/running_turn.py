"""Watches over one claimed turn: its deadlines, a stop, and what its end is called."""

import asyncio
import logging
import re
import time
import traceback
from contextlib import nullcontext
from dataclasses import replace

from asgiref.sync import ThreadSensitiveContext
from django.utils.translation import gettext as _

from chat_scopes.conf import conf
from chat_scopes.models import Job, Message, Turn
from chat_scopes.runtime.agent_call import HeadStart, work
from chat_scopes.runtime.draft import Draft, Ticker
from chat_scopes.runtime.pools import Lane, on_calling_thread
from chat_scopes.runtime.recorder import LimitReached, Recorder
from chat_scopes.store.leases import LeaseLost
from chat_scopes.store.turns import Outcome
from chat_scopes.values.errors import Refused
from chat_scopes.values.shapes import Failure

logger = logging.getLogger("chat_scopes")

Status = Turn.Status

SHORTEST_QUOTE = 8


class Run:
    def __init__(self, answer: Message, ticker: Ticker, head_start: HeadStart | None) -> None:
        assert answer.turn
        self.turn, self.answer = answer.turn, answer
        self.draft = Draft(str(self.turn.conversation.uuid), str(self.turn.uuid), answer.pk, ticker)
        self.saved_seq = 0
        self.jobs: list[Job] = []
        self.deadline = time.monotonic() + conf().MAX_TURN_SECONDS
        self.asides: set[asyncio.Task[None]] = set()
        self._recorder = Recorder(self.turn, answer.pk, self.draft)
        self._head_start = head_start
        self._loop = asyncio.get_running_loop()
        self._verdict: asyncio.Future[Outcome | None] = self._loop.create_future()

    def stop(self) -> None:
        """From any thread, like `abandon`."""
        self._loop.call_soon_threadsafe(self._decide, Outcome(status=Status.STOPPED))

    def abandon(self) -> None:
        self._loop.call_soon_threadsafe(self._decide, None)

    async def outcome(self) -> Outcome | None:
        """Run the agent. None means that the turn was ended elsewhere and nothing may be written."""
        task = asyncio.create_task(self._work(), name=f"chat-scopes agent {self.turn.uuid}")
        task.add_done_callback(self._worked)
        while not self._verdict.done():
            silence_ends = self.draft.heard_at + conf().MAX_SILENCE_SECONDS
            if (left := min(self.deadline, silence_ends) - time.monotonic()) > 0:
                await asyncio.wait([self._verdict], timeout=left)
            else:
                self._decide(timed_out(silent=silence_ends < self.deadline))
        outcome = self._verdict.result()
        failure: Failure = "error" if outcome and outcome.error_code == "turn_failed" else "interrupted"
        self.jobs = self._recorder.close("timeout" if outcome and outcome.error_code == "turn_timeout" else failure)
        # A thread cannot be killed, so the turn does not wait for its agent to unwind.
        task.cancel()
        parts = list(self.draft.parts)
        return outcome and replace(outcome, parts=parts, history=self._recorder.history, jobs=self.jobs)

    async def _work(self) -> None:
        # Whatever the host sends through `sync_to_async`, the async ORM included, runs in its user's lane.
        lane = ThreadSensitiveContext(executor=Lane.of(self.turn.conversation.owner_id))
        async with nullcontext() if on_calling_thread.get() else lane:
            await work(self.turn, self.answer, self._recorder, self.asides, self._head_start)

    def _worked(self, task: asyncio.Task[None]) -> None:
        error = asyncio.CancelledError("The agent was cancelled.") if task.cancelled() else task.exception()
        if self._verdict.done():
            return
        if error is None:
            self._decide(
                Outcome(status=Status.AWAITING_APPROVAL if self._recorder.awaits_approval else Status.COMPLETED)
            )
        else:
            self._decide(None if isinstance(error, LeaseLost) else self._failed(error))

    def _failed(self, error: BaseException) -> Outcome:
        ids = (self.turn.conversation.uuid, self.turn.uuid)
        cause = "".join(traceback.format_exception(error))
        logger.error("turn failed conversation_id=%s workflow_id=%s\n%s", *ids, self._without_text(cause))
        return Outcome(
            status=Status.FAILED,
            error_code="turn_failed",
            error_message=str(error)
            if isinstance(error, LimitReached | Refused)
            else _("The answer failed. Try again."),
            error_cause=cause,
        )

    def _without_text(self, cause: str) -> str:
        """An exception may quote the prompt, and a validation error quotes the model's arguments."""
        prompt = self._recorder.context.prompt if hasattr(self._recorder, "context") else ""
        for quoted in (prompt, repr(prompt)[1:-1]) if len(prompt) > SHORTEST_QUOTE else ():
            cause = cause.replace(quoted, "[prompt]")
        return re.sub(r"input_value=.*", "input_value=...", cause)

    def _decide(self, outcome: Outcome | None) -> None:
        if not self._verdict.done():
            self._verdict.set_result(outcome)


def timed_out(*, silent: bool = False) -> Outcome:
    if silent:
        sentence = _("The model or a tool was silent for %(count)g seconds.") % {"count": conf().MAX_SILENCE_SECONDS}
    else:
        sentence = _("An answer can take at most %(count)g seconds.") % {"count": conf().MAX_TURN_SECONDS}
    return Outcome(status=Status.FAILED, error_code="turn_timeout", error_message=sentence, error_cause=sentence)
