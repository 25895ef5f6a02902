"""Turns a backend's events into the answer's parts and the turn's jobs, and saves them."""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any
from uuid import UUID

from django.utils import timezone

from chat_scopes.backends import events
from chat_scopes.backends.base import AnswerTooLong, Paused
from chat_scopes.conf import conf
from chat_scopes.files import uploads
from chat_scopes.files.state_media import StateKeeper
from chat_scopes.models import Job, Turn
from chat_scopes.rendering import safe_url
from chat_scopes.runtime import tool_view
from chat_scopes.runtime.accounting import ModelRequests, side_job
from chat_scopes.runtime.draft import Draft
from chat_scopes.runtime.failures import LimitReached
from chat_scopes.runtime.permission import Permission
from chat_scopes.runtime.pools import Pools, through_outages
from chat_scopes.runtime.referrals import Referrals
from chat_scopes.store import files, history, jobs, leases, usage
from chat_scopes.store.turns import LiveTurn
from chat_scopes.values.context import Source, TokenUsage, TurnContext
from chat_scopes.values.file_contents import File
from chat_scopes.values.memory import State
from chat_scopes.values.shapes import Failure, SourcePart, epoch_ms
from chat_scopes.values.storage_threads import in_storage
from chat_scopes.values.text import storable, storable_values

PROVENANCE_RANK = {"search": 0, "page": 1, "browser": 2}
MAX_SOURCE_TITLE = 300
STREAMING = (str, events.StillWorking, events.Busy)


class Saver:
    """Saves a running turn's draft, its backend's state and the jobs that have changed."""

    def __init__(self, turn: Turn, draft: Draft, pools: Pools) -> None:
        self.states = StateKeeper(turn)
        self.unsaved: dict[UUID, Job] = {}
        self.is_due = False  # Whether to save even if no job has changed.
        self.turn_has_ended = False
        self._turn, self._draft, self._pools = turn, draft, pools
        self._saving = asyncio.Lock()

    def keep(self, job: Job) -> None:
        self.unsaved[job.uuid] = job

    async def save(self) -> None:
        """Raises `LeaseLost` if the turn has ended, so that no tool runs for a turn that is over."""
        async with self._saving:
            saving = {key: copy(job) for key, job in self.unsaved.items()}
            if saving or self.is_due:
                self.is_due = False
                await self.write(leases.save_step, self._draft.checkpoint, self.states.latest, [*saving.values()])
                # A job that a parallel call has changed meanwhile stays unsaved.
                self.unsaved = {
                    key: job for key, job in self.unsaved.items() if key not in saving or job.state != saving[key].state
                }

    async def save_usage(self) -> None:
        if self.turn_has_ended:
            await self.write(usage.charge_apart, [copy(job) for job in self.unsaved.values()])
        else:
            await self.save()

    async def write(self, store_function: Any, *args: Any) -> None:
        await through_outages(self._pools.in_store, store_function, self._turn, *args)


class Recorder:
    _context: TurnContext

    def __init__(self, live: LiveTurn, draft: Draft, pools: Pools) -> None:
        self.summarised_through: int | None = None
        self.first_text_ms: int | None = None
        self.referrals: Referrals | None = None  # Only if a tool of the turn's kind has `APPROVERS`.
        self._turn, self._answer_id, self._draft, self._pools = live.turn, live.answer.pk, draft, pools
        self._saver = Saver(live.turn, draft, pools)
        self._starting_call = asyncio.Lock()
        self._requests = ModelRequests(draft, self._saver.keep)
        self.permission = Permission(live.turn, pools, self._requests, self._saver.save_usage)
        # The open tool calls with their real arguments, by the backend's id.
        self._calls: dict[str, tuple[Job, Any]] = {}
        self._part_indexes: dict[UUID | str, int] = {}  # By job id, or by a source's URL.
        self._failures_in_a_row: Counter[str] = Counter()  # By tool name.
        self._ended_calls: dict[str, Job] = {}
        self._call_count = 0
        self._room = conf().MAX_ANSWER_CHARACTERS

    @property
    def state(self) -> str | None:
        return self._saver.states.latest

    @property
    def has_open_calls(self) -> bool:
        return bool(self._calls)

    @property
    def models_used(self) -> set[str]:
        return self._requests.models

    def forget_tentative_request(self) -> None:
        self._requests.forget_tentative()

    def begin(self, context: TurnContext, approved: list[Job]) -> None:
        """Call this before the backend runs. `approved` are the calls of an earlier answer that this turn will run."""
        self._context = context
        self.permission.begin(context)
        self._calls = {job.call_id: (job, None) for job in approved}
        if any(tool.APPROVERS for tool in conf().SCOPES[context.kind].TOOLS.values()):
            self.referrals = Referrals(context, self._pools.service_of(self._turn.actor_id))

    async def emit(self, *new: events.Event) -> None:
        last = new[-1] if new else None
        if isinstance(last, STREAMING):
            self.permission.watch_access()
        if isinstance(last, str) and len(new) == 1 and not self._saver.is_due:  # Nearly every call is one delta.
            self._write(last)
        elif isinstance(last, events.CallStarted):  # A tool is about to run.
            async with self._starting_call:  # One at a time, so that parallel calls show in the model's order.
                await self.permission.check_access()
                if self.referrals:
                    self.referrals.check_may_start(last.name, self._calls.get(last.id, [None])[0])
                await self._record_all(new)
        else:
            await self._record_all(new)

    async def pause(self, paused: Paused) -> Paused:
        """Mark and return what waits for a person. Readers see it once the turn has ended, when they can reply."""
        waiting = []
        for call in paused.calls:
            job = await self._start_call(call)
            await tool_view.apply(self._context, job, call.arguments, None, whole_input=True)
            jobs.await_approval(job, call.metadata)
            self._saver.keep(job)
            if self.referrals:
                await self.referrals.refer(job, call.arguments)
            if job.state == "awaiting_approval":
                waiting.append(call)
        for question in paused.questions:
            options = dict.fromkeys(filter(None, (str(option).strip() for option in question.options)))
            asked = storable_values({"question": str(question.text), "options": list(options)})
            job = await self._start_call(events.CallStarted(question.id, question.name, asked))
            # A question is written for the user, so `TOOL_VIEW` does not hide it and no limit cuts it.
            job.input, job.output, job.truncated, job.is_question = asked, None, False, True
            job.state, job.failure = "awaiting_answer", ""
            self._saver.keep(job)
        return replace(paused, calls=waiting)

    def close(self, failure: Failure) -> list[Job]:
        """End the open requests with this failure, and return the jobs that have yet to be saved."""
        self._draft.close()
        self.permission.close()
        self._saver.turn_has_ended = True
        if self._calls:  # The agent was running a tool, not asking the model.
            self._requests.forget_tentative()
        self._requests.end_all(failure)
        for job, _arguments in self._calls.values():
            if job.state == "running" and job.failure:
                jobs.close(job, "error")
                self._saver.keep(job)
        return [copy(job) for job in self._saver.unsaved.values()]

    async def _record_all(self, new: Sequence[events.Event]) -> None:
        must_save = False
        for event in new:
            if isinstance(event, str):
                self._write(event)
            else:
                await self._record(event)
                must_save |= isinstance(event, events.CallStarted | events.CallEnded)
        if must_save or self._saver.is_due:
            await self._saver.save()

    def _write(self, text: str) -> None:
        self._draft.write(text[: self._room])
        if self.first_text_ms is None and text.strip():
            self.first_text_ms = max(0, epoch_ms(timezone.now()) - epoch_ms(self._turn.created_at))
        self._take_room(len(text))

    def _take_room(self, characters: int) -> None:
        if characters > self._room:
            self._room = 0
            raise AnswerTooLong
        self._room -= characters

    async def _record(self, event: events.Event) -> None:
        self._draft.heard_at = time.monotonic()
        match event:
            case events.TextEnded():
                self._draft.end_text()
            case Source():
                self._cite(event)
            case File():
                await self._give(event)
            case events.FilesGiven():
                await self._saver.write(files.set_notices, event.notices)
            case events.FilesRefused():
                await self._saver.write(files.set_refused, event.models)
            case events.TextWithdrawn():
                self._draft.withdraw(event.characters)
                self._room += event.characters
                self._saver.is_due = True
            case events.Busy():
                self._draft.set_activity(event.what)
            case events.RequestDue():
                await self.permission.admit_request(event)
            case events.CallDue():
                await self.permission.check_access()
            case events.RequestStarted():
                self._requests.start(event)
            case events.RequestEnded():
                self._draft.set_activity("")
                self._requests.end(event.usage, event.failure, event.id)
                if self.permission.is_closed:  # A tool has left an agent running in the background.
                    await self._saver.save_usage()
            case TokenUsage():
                self._requests.report(event)
                await self.permission.after_unannounced_request()
            case events.CallStarted():
                await self._start_call(event)
            case events.CallRaised():
                self._calls[event.id][0].failure = "error"
            case events.CallEnded():
                await self._end_call(event)
            case events.ResultShortened():
                await self._mark_shortened(event.id)
            case events.SideRequest():
                self._saver.keep(side_job(event))
            case events.Summarised():
                await self._saver.write(history.save_summary, event.answer_id, event.position, event.text)
                self.summarised_through = event.position
            case events.LeftOut():
                await self._saver.write(history.mark_left_out, event.position)
                self.summarised_through = event.position
            case events.SaveNow():
                self._saver.is_due = True
            case State():
                await self._saver.states.keep(replace(event, parts=len(self._draft.parts)))

    async def _start_call(self, call: events.CallStarted) -> Job:
        if call.id not in self._calls:
            self._call_count += 1
            if self._call_count > (limit := conf().MAX_TOOL_CALLS):
                raise LimitReached("too_many_calls", limit)
            job = Job(type="tool", name=jobs.name(call.name), call_id=storable(call.id), message_id=self._answer_id)
            job.attempts = self._failures_in_a_row[job.name] + 1
            self._calls[call.id] = (job, call.arguments)
            await tool_view.apply(self._context, job, call.arguments, None)
            self._draft.end_text()
            self._draft.set_activity("")
            self._draft.lead = ""
            self._saver.keep(job)
            self._show(job)
        job, arguments = self._calls[call.id]
        if job.approved and arguments is None:
            # Its row exists already. Saving it again before the tool runs checks that this turn is still live.
            self._calls[call.id] = (job, call.arguments)
            self._saver.keep(job)
        return job

    async def _end_call(self, ended: events.CallEnded) -> None:
        job, arguments = self._calls[ended.id]
        if not ended.failure:  # The output of a failed call is an exception's text, which no client may see.
            await tool_view.apply(self._context, job, arguments, ended.output)
        del self._calls[ended.id]
        failures = self._failures_in_a_row
        failures[job.name] = max(failures[job.name], job.attempts) if ended.failure else 0
        jobs.close(job, ended.failure)
        self._ended_calls[ended.id] = job
        self._saver.keep(job)
        self._show(job)

    async def _mark_shortened(self, call_id: str) -> None:
        if job := self._ended_calls.get(call_id):
            job.shortened = True
            self._show(job)
            if job.uuid not in self._saver.unsaved:
                await self._saver.write(jobs.mark_shortened, job)

    async def _give(self, file: File) -> None:
        stored = await in_storage(uploads.from_agent, self._pools.readers, self._turn, self._answer_id, file)
        self._draft.end_text()
        self._draft.put(files.as_part(stored))

    def _cite(self, source: Source) -> None:
        """List a source once. If it comes again, the stronger provenance wins."""
        url = safe_url(storable(source.url))
        if url is None:
            return
        title = " ".join(storable(source.title).split())[:MAX_SOURCE_TITLE]
        if (index := self._part_indexes.get(url)) is not None:
            listed = self._draft.parts[index]
            if PROVENANCE_RANK[source.provenance] <= PROVENANCE_RANK[listed["provenance"]]:
                return
            title = title or listed["title"]
        self._take_room(len(url) + len(title))
        part: SourcePart = {"type": "source", "url": url, "title": title, "provenance": source.provenance}
        self._part_indexes[url] = self._draft.put(part, index)

    def _show(self, job: Job) -> None:
        if job.message_id == self._answer_id:  # An approved call's part is in an earlier answer; saving updates it.
            self._part_indexes[job.uuid] = self._draft.put(jobs.as_part(job), self._part_indexes.get(job.uuid))
