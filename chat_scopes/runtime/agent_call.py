"""Gathers what a turn's backend needs, and calls it."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from chat_scopes import signals
from chat_scopes.backends import compaction, side_requests, tool_guard
from chat_scopes.backends.base import GivenTools, Outcome, Paused, PlainModel, Request, Verdict
from chat_scopes.backends.wiring import Wiring, name_of_writer
from chat_scopes.conf import conf
from chat_scopes.data.agent_tools import DataTools
from chat_scopes.data.changing import batches, reminders
from chat_scopes.files import fitting, state_media
from chat_scopes.models import Job, Turn
from chat_scopes.policy import admission, scopes
from chat_scopes.runtime.accounting import side_job
from chat_scopes.runtime.draft import Draft
from chat_scopes.runtime.failures import LimitReached
from chat_scopes.runtime.handing_over import HandOverTool
from chat_scopes.runtime.pools import BACKGROUND, Pools, through_outages
from chat_scopes.runtime.recorder import Recorder
from chat_scopes.runtime.steering import Steering
from chat_scopes.runtime.turn_wrapper import wrapped
from chat_scopes.store import files, history, jobs, locking, turns, usage
from chat_scopes.store.turns import LiveTurn
from chat_scopes.values import privacy
from chat_scopes.values.context import TurnContext
from chat_scopes.values.context_window import ContextWindow
from chat_scopes.values.error_texts import ErrorText
from chat_scopes.values.errors import Refused
from chat_scopes.values.grants import Cause, Grant
from chat_scopes.values.memory import CONTINUE, Memory
from chat_scopes.values.text import as_text

# A turn that ended in one of these ways may not have got as far as asking for a title.
UNFINISHED = (Turn.Status.STOPPED, Turn.Status.INTERRUPTED, Turn.Status.FAILED)


@dataclass(frozen=True, kw_only=True)
class Prepared:
    context: TurnContext
    wiring: Wiring
    window: ContextWindow
    memory: Memory
    decided_calls: list[Job]
    answers: dict[str, str]


class AgentCall:
    def __init__(self, live: LiveTurn, draft: Draft, pools: Pools, wire: Callable[[TurnContext, Any], Wiring]) -> None:
        self.turn, self.draft = live.turn, draft
        self.recorder = Recorder(live, draft, pools)
        self.steering = Steering(self.recorder, acts_on_replies=self.turn.trigger == Turn.Trigger.APPROVAL)
        self.title_task: asyncio.Task[None] | None = None
        self._live, self._pools, self._wire = live, pools, wire
        self._announced = False
        self._left_to_agent: Mapping[str, Any] = {}  # The offered models, if the agent calls its model by itself.

    def model_that_wrote(self) -> str | None:
        """The answer's name in `MODELS`, if the agent may have ignored the choice and its usage tells."""
        used = self.recorder.models_used
        return name_of_writer(self._left_to_agent, self.turn.model, used) if self._left_to_agent and used else None

    async def run(self) -> Outcome:
        actor_id = self.turn.actor_id
        async with self._pools.for_agent_of(actor_id):
            in_service = self._pools.service_of(BACKGROUND if self.turn.scheduled else actor_id)
            prepared = await through_outages(in_service, self._prepare)
            with prepared.window.applied():
                outcome = await self._answer(prepared)
            if prepared.window.has_narrowed:
                learnt = self.turn.conversation, _name(prepared.wiring.model) or self.turn.model, prepared.window.tokens
                await through_outages(self._pools.in_store, history.learn_window, *learnt)
            return outcome

    async def _answer(self, prepared: Prepared) -> Outcome:
        wiring, recorder = prepared.wiring, self.recorder
        self._start_title(wiring.title_model, prepared.memory)
        recorder.summarised_through = prepared.memory.summarised_through
        recorder.begin(prepared.context, approved=[])  # A summary's requests are checked against the budgets.
        memory = await state_media.restored(await fitting.with_text(prepared.memory), self.turn.conversation_id)
        memory = await compaction.compact(memory, wiring.summary_model, wiring.backend.retell, recorder.emit)
        context = replace(prepared.context, history=memory.entries(), files=memory.files)
        self.draft.lead = _unfinished_text(memory) if context.continues else ""
        recorder.begin(context, approved=[job for job in prepared.decided_calls if job.approved])
        decisions = {
            job.call_id: Verdict(bool(job.approved), _reason(job, self.turn), job.metadata)
            for job in prepared.decided_calls
        }
        async with wrapped(context):
            request = Request(
                context=context,
                memory=memory,
                decisions=decisions,
                answers=prepared.answers,
                is_retry=self.turn.trigger == Turn.Trigger.RESUME,
                tools=_given_tools(context.kind),
                approvers=recorder.referrals,
            )
            with tool_guard.guarding(recorder.referrals):
                outcome = await wiring.backend.run(request, self.steering.emit)
            if isinstance(outcome, Paused):
                await self.steering.give_way()  # Otherwise the queue would wait behind what the agent asks.
                outcome = await recorder.pause(outcome)
        if outcome == Paused():
            _check_may_try_again(prepared.decided_calls, memory)
        return outcome

    def _prepare(self) -> Prepared:
        live, conversation = self._live, self.turn.conversation
        if not self._announced:  # This method is repeated after a database fault.
            self._announced = True
            turns.send_signal(signals.turn_started, self.turn)
        grant = live.grant
        if grant is None or not grant.budget_checked:
            grant = admission.admit_actor(self.turn, Cause.PICK_UP)
        if (model := grant.model_among(self.turn.model)) != self.turn.model:  # The offer changed while it was pending.
            turns.set_model(self.turn, model)
        untold: list[str] = []
        # A conversation's first message has no history to read.
        if live.prompt and live.prompt.position == 0 and not files.ids_in(live.prompt.parts):
            memory = Memory(
                exchanges=[], prompt=live.prompt.text, time_zone=live.prompt.time_zone, page=live.prompt.page or {}
            )
        else:
            memory = history.recall(conversation, live.answer)
            if batches.may_change(scopes.get_kind(conversation.kind).settings.DATA):
                memory, untold = reminders.with_reminders(memory, self.turn)
        if self.turn.trigger == Turn.Trigger.RETRY:
            denials = [_describe_denial(call, self.turn) for call in history.denied_in_other_versions(live.answer)]
            memory = replace(memory, prompt="\n\n".join([*denials, memory.prompt]))
        context = self._context(grant, memory, untold)
        after_pause = self.turn.trigger == Turn.Trigger.APPROVAL
        asked = memory.exchanges[-1].questions if after_pause else {}
        wiring = self._wire(context, grant.models.get(model))
        self._left_to_agent = {} if wiring.model else grant.models
        known = wiring.model.context_window() if wiring.model else None
        learnt = history.learnt_window(conversation, _name(wiring.model) or model)
        return Prepared(
            context=context,
            wiring=wiring,
            window=ContextWindow(conf().CONTEXT_TOKENS, known, learnt),
            memory=memory,
            decided_calls=history.decided_calls(memory) if after_pause else [],
            answers={call_id: answer for call_id, answer in asked.items() if answer is not None},
        )

    def _context(self, grant: Grant, memory: Memory, untold: list[str]) -> TurnContext:
        continues = self.turn.trigger in (Turn.Trigger.CONTINUATION, Turn.Trigger.RESUME)
        return TurnContext(
            user=grant.user,
            scope=grant.scope,
            kind=self.turn.conversation.kind,
            conversation_id=self.turn.conversation.uuid,
            workflow_id=self.turn.uuid,
            prompt="\n\n".join([*untold, CONTINUE]) if continues else memory.prompt,
            scheduled=self.turn.scheduled,
            continues=continues,
            time_zone=memory.time_zone or None,
            page=memory.page,
            model=self.turn.model or None,
        )

    def _start_title(self, model: PlainModel | None, memory: Memory) -> None:
        is_first = not memory.summary and all(exchange.turn_status in UNFINISHED for exchange in memory.exchanges)
        if is_first and not self.turn.conversation.title:
            first_prompt = memory.exchanges[0].prompt if memory.exchanges else memory.prompt
            self.title_task = asyncio.create_task(self._give_title(model, first_prompt), name="chat-scopes title")

    async def _give_title(self, model: PlainModel | None, prompt: str) -> None:
        if model and not await self.recorder.permission.admit_title():
            model = None
        title, request = await side_requests.make_title(model, prompt)
        requests = [side_job(request)] if request else []
        await through_outages(self._pools.in_store, _save_title, self.turn, title, requests)


def _given_tools(kind: str) -> list[GivenTools]:
    settings = conf().SCOPES[kind]
    data: list[GivenTools] = [DataTools(kind)] if settings.DATA else []
    return [*data, HandOverTool()] if settings.HAND_OVER_TO else data


def _check_may_try_again(decided_calls: list[Job], memory: Memory) -> None:
    """For a turn whose calls failed before anyone was asked. Another follows by itself, which must not go on for ever.

    An agent that was told that nobody can approve has had its try. One whose changes were invalid may mend them.
    """
    if any(call.approved is None and not call.denial_reason for call in decided_calls):
        raise Refused("conflict", ErrorText("no_approver"), cause="APPROVERS names nobody who can decide")
    if 1 + sum(map(jobs.found_no_approver, memory.answer_so_far())) >= (limit := conf().MAX_MODEL_REQUESTS):
        raise LimitReached("too_many_requests", limit)


def _reason(call: Job, turn: Turn) -> str:
    """Why a call was denied. An approver's words are marked as someone else's."""
    if call.approved:
        return ""
    if call.approved is None:
        why = call.denial_reason or f"{ErrorText('no_approver')} Tell the user so."
        return f"It was not the user who denied it. {why}"
    by_approver = call.approvers is not None and call.decided_by_id != turn.actor_id
    return privacy.approvers_denial(call.denial_reason) if by_approver else call.denial_reason


def _describe_denial(call: Job, turn: Turn) -> str:
    reason = f" Their reason: {given}" if (given := _reason(call, turn)) else ""
    return f"[In an earlier try, the user did not approve your call of {call.name} with {as_text(call.input)}.{reason}]"


def _name(model: PlainModel | None) -> str:
    return f"{model.provider}:{model.name}" if model else ""


def _unfinished_text(memory: Memory) -> str:
    """The text in which the answer so far ends, unless it ends in a tool call."""
    written = [part for part in memory.answer_so_far() if part["type"] in ("text", "tool")]
    return written[-1]["text"] if written and written[-1]["type"] == "text" else ""


def _save_title(turn: Turn, title: str | None, requests: list[Job]) -> None:
    with suppress(Refused), locking.changing(turn.conversation_id) as conversation:
        if Turn.objects.filter(pk=turn.pk).exists():
            jobs.save(turn, requests)
            conversation.title = conversation.title or title or ""
            return
    usage.charge_apart(turn, requests)
