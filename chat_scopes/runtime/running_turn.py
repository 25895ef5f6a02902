"""Watches over one turn while its agent runs, and decides how it ends: done, failed, stopped or timed out."""

import asyncio
import logging
import time
import traceback
from dataclasses import replace
from functools import partial

from chat_scopes.backends.base import AnswerTooLong, Failed, Outcome, Paused
from chat_scopes.conf import conf
from chat_scopes.models import Job, Turn
from chat_scopes.runtime import failures
from chat_scopes.runtime.agent_call import AgentCall
from chat_scopes.runtime.permission import AccessLost
from chat_scopes.store.endings import Ending
from chat_scopes.store.leases import Checkpoint, LeaseLost
from chat_scopes.values import refusal_log, tracebacks
from chat_scopes.values.context import CutShort
from chat_scopes.values.errors import Refused
from chat_scopes.values.shapes import Failure

logger = logging.getLogger("chat_scopes")

Status = Turn.Status

FAILURES: dict[str | None, Failure] = {"turn_failed": "error", "turn_timeout": "timeout"}


class RunningTurn:
    def __init__(self, call: AgentCall, loop: asyncio.AbstractEventLoop) -> None:
        self.call, self.turn = call, call.turn
        self.deadline = time.monotonic() + conf().MAX_TURN_SECONDS
        self.saved_seq = 0  # The last batch that the heartbeat has saved.
        self.jobs: list[Job] = []  # Those that were still unsaved at the end.
        self._loop = loop
        self._ending: asyncio.Future[Ending | None] = loop.create_future()

    @property
    def checkpoint(self) -> Checkpoint:
        return self.call.draft.checkpoint

    def stop(self) -> None:
        """End the turn as stopped. This, `steer` and `abandon` may be called from any thread."""
        self._loop.call_soon_threadsafe(self._decide, Ending(status=Status.STOPPED))

    def steer(self, is_wanted: bool = True) -> None:
        """End the turn as stopped once no tool call is under way, or call that off."""
        self._loop.call_soon_threadsafe(self.call.steering.want, is_wanted)

    def abandon(self) -> None:
        """Stop the agent and store nothing, because someone else has ended the turn or will."""
        self._loop.call_soon_threadsafe(self._decide, None)

    async def run(self) -> Ending | None:
        """Run the agent and return the ending to store, or None if the turn was abandoned."""
        draft, recorder = self.call.draft, self.call.recorder
        task = asyncio.create_task(self.call.run(), name=f"chat-scopes agent {self.turn.uuid}")
        task.add_done_callback(self._agent_returned)
        self.call.steering.attach(task, partial(self._decide, Ending(status=Status.STOPPED)))
        if self.turn.steered:  # While it was pending.
            self.call.steering.want(True)
        while not self._ending.done():
            silence_ends = draft.heard_at + conf().MAX_SILENCE_SECONDS
            if (left := min(self.deadline, silence_ends) - time.monotonic()) > 0:
                await asyncio.wait([self._ending], timeout=left)
            else:
                self._decide(failures.timed_out(silent=silence_ends < self.deadline))
        ending = self._ending.result()
        self.call.steering.detach()
        self.jobs = recorder.close(FAILURES.get(ending.error_code if ending else None, "interrupted"))
        # The agent may be waiting for a thread, which cannot be killed. So the turn ends without waiting for it.
        task.cancel()
        return ending and replace(
            ending,
            parts=list(draft.parts),
            state=recorder.state,
            jobs=self.jobs,
            model=self.call.model_that_wrote(),
            first_text_ms=recorder.first_text_ms,
            summarised_through=recorder.summarised_through,
        )

    def _agent_returned(self, task: asyncio.Task[Outcome]) -> None:
        error = asyncio.CancelledError("The agent was cancelled.") if task.cancelled() else task.exception()
        if self._ending.done():
            return
        if isinstance(error, LeaseLost):
            self._decide(None)
        elif isinstance(error, AccessLost):
            logger.warning("a turn was stopped: workflow_id=%s cause=%s", self.turn.uuid, error)
            self._decide(Ending(status=Status.STOPPED))
        elif isinstance(error, AnswerTooLong):
            logger.warning("an answer was cut short at MAX_ANSWER_CHARACTERS: workflow_id=%s", self.turn.uuid)
            self._decide(self._ending_of(CutShort(reason="length")))
        else:
            self._decide(self._ending_of(Failed("error", error) if error else task.result()))

    def _ending_of(self, outcome: Outcome) -> Ending:
        match outcome:
            case Paused(calls=[], questions=[]):  # Nobody could decide its calls.
                return Ending(status=Status.COMPLETED, resumes=True)
            case Paused():
                return Ending(status=Status.AWAITING_APPROVAL if outcome.calls else Status.AWAITING_ANSWER)
            case CutShort():
                return Ending(status=Status.COMPLETED, cut_short=outcome.reason)
            case Failed():
                self._log_failure(outcome)
                return failures.failed(outcome, "".join(traceback.format_exception(outcome.cause)))
        return Ending(status=Status.COMPLETED)

    def _log_failure(self, failed: Failed) -> None:
        conversation = self.turn.conversation
        if isinstance(failed.cause, Refused):  # Access or the budget ran out after the turn had begun.
            ids = {"conversation_id": conversation.uuid, "workflow_id": self.turn.uuid}
            refusal_log.log_once("turn", failed.cause, user_id=self.turn.actor_id, kind=conversation.kind, **ids)
        else:
            line = "turn failed conversation_id=%s workflow_id=%s reason=%s\n%s"
            cause = tracebacks.for_log(failed.cause, about_settings=failed.kind == "misconfigured")
            logger.error(line, conversation.uuid, self.turn.uuid, failed.kind, cause)

    def _decide(self, ending: Ending | None) -> None:
        """The first ending wins."""
        if not self._ending.done():
            self._ending.set_result(ending)
