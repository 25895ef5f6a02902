"""Turns a backend's events into the answer's parts and the turn's jobs, and saves them."""

import asyncio
import time
from collections import Counter
from copy import copy
from dataclasses import replace
from typing import Any
from urllib.parse import urldefrag
from uuid import UUID

from django.utils.translation import gettext as _

from chat_scopes.backends import events
from chat_scopes.conf import conf
from chat_scopes.models import Job
from chat_scopes.rendering import safe_url
from chat_scopes.runtime import tool_view
from chat_scopes.runtime.draft import Draft
from chat_scopes.runtime.pools import Pools, through_outages
from chat_scopes.store import history, jobs, leases
from chat_scopes.store.turns import LiveTurn
from chat_scopes.values.context import Source, TokenUsage, TurnContext
from chat_scopes.values.memory import State
from chat_scopes.values.shapes import Failure, SourcePart, text_of
from chat_scopes.values.text import storable, tokens_in

PROVENANCE_RANK = {"search": 0, "page": 1, "browser": 2}
MAX_NAME = 200
MAX_SOURCE_TITLE = 300


class LimitReached(Exception):
    """Its message is a sentence for the user."""


class Recorder:
    _context: TurnContext

    def __init__(self, live: LiveTurn, draft: Draft, pools: Pools) -> None:
        self.state: str | None = None
        self._turn, self._answer_id, self._draft, self._pools = live.turn, live.answer.pk, draft, pools
        self._unsaved: dict[UUID, Job] = {}
        self._saving = asyncio.Lock()
        # The open model request, and the index of the first part that it may write.
        self._request: Job | None = None
        self._request_start = 0
        # The open tool calls with their real arguments, by the backend's id.
        self._calls: dict[str, tuple[Job, Any]] = {}
        self._part_indexes: dict[UUID | str, int] = {}  # By job id, or by a source's URL.
        self._failures_in_a_row: Counter[str] = Counter()  # By tool name.
        self._job_counts: Counter[str] = Counter()  # By job type.

    def begin(self, context: TurnContext, approved: list[Job]) -> None:
        """Call this before the backend runs. `approved` are the calls of an earlier answer that this turn will run."""
        self._context = context
        self._calls = {job.call_id: (job, None) for job in approved}

    async def emit(self, *new: events.Event) -> None:
        must_save = False
        for event in new:
            if isinstance(event, str):
                self._draft.write(event)
            else:
                await self._record(event)
                must_save |= isinstance(event, events.CallStarted | events.CallEnded | TokenUsage)
        if must_save:
            await self._save()

    async def pause(self, calls: list[events.CallStarted]) -> None:
        """Mark these calls as awaiting approval. Readers see that once the turn has ended, when they can decide."""
        for call in calls:
            job = await self._start_call(call)
            await tool_view.apply(self._context, job, call.arguments, None, whole_input=True)
            job.state, job.failure = "awaiting_approval", ""
            self._unsaved[job.uuid] = job

    def close(self, failure: Failure) -> list[Job]:
        """End the open request with this failure, and return the jobs that have yet to be saved."""
        self._draft.close()
        self._end_request(None, failure)
        for job, _arguments in self._calls.values():
            if job.state == "running" and job.failure:
                self._finish(job, "error")
        return [copy(job) for job in self._unsaved.values()]

    async def _record(self, event: events.Event) -> None:
        self._draft.heard_at = time.monotonic()
        match event:
            case events.TextEnded():
                self._draft.end_text()
            case Source():
                self._cite(event)
            case events.RequestStarted():
                self._start_request(event.model, event.estimated_input_tokens)
            case events.RequestEnded():
                self._end_request(event.usage, event.failure)
            case TokenUsage():  # If a request is open, this is its count.
                (self._request or self._start_request("", 0)).name = _name(event.model)
                self._end_request(event, None)
            case events.CallStarted():
                await self._start_call(event)
            case events.CallRaised():
                self._calls[event.id][0].failure = "error"
            case events.CallEnded():
                await self._end_call(event)
            case events.SideRequest():
                job = side_job(event)
                self._unsaved[job.uuid] = job
            case events.Summarised():
                await self._in_store(history.save_summary, event.answer_id, event.text)
            case State():
                self.state = replace(event, parts=len(self._draft.parts)).dumps()

    def _start_request(self, model: str, estimated_input_tokens: int) -> Job:
        self._count("model", conf().MAX_MODEL_REQUESTS, _("An answer can make at most %(count)d model requests."))
        self._request = Job(type="model", name=_name(model), input_tokens=estimated_input_tokens)
        self._request_start = len(self._draft.parts)
        return self._request

    def _end_request(self, usage: TokenUsage | None, failure: Failure | None) -> None:
        """Without a count from the provider, as after a Stop, the tokens are estimated. A Stop must not be free."""
        job, self._request = self._request, None
        if job is None:
            return
        self._draft.publish()
        written = tokens_in(text_of(self._draft.parts[self._request_start :]))
        if usage and (usage.input_tokens or usage.output_tokens):
            job.input_tokens, job.output_tokens = usage.input_tokens, usage.output_tokens
        elif failure == "error" and not written:  # Providers do not bill a request that they turned down.
            job.input_tokens = 0
        else:
            job.output_tokens, job.estimated = written, True
        self._finish(job, failure)

    async def _start_call(self, call: events.CallStarted) -> Job:
        if call.id not in self._calls:
            self._count("tool", conf().MAX_TOOL_CALLS, _("An answer can make at most %(count)d tool calls."))
            job = Job(type="tool", name=_name(call.name), call_id=storable(call.id), message_id=self._answer_id)
            job.attempts = self._failures_in_a_row[job.name] + 1
            self._calls[call.id] = (job, call.arguments)
            await tool_view.apply(self._context, job, call.arguments, None)
            self._draft.end_text()
            self._show(job)
        job, arguments = self._calls[call.id]
        if job.approved and arguments is None:
            # Its row exists already. Saving it again before the tool runs checks that this turn is still live.
            self._calls[call.id], self._unsaved[job.uuid] = (job, call.arguments), job
        return job

    async def _end_call(self, ended: events.CallEnded) -> None:
        job, arguments = self._calls[ended.id]
        if not ended.failure:  # The output of a failed call is an exception's text, which no client may see.
            await tool_view.apply(self._context, job, arguments, ended.output)
        del self._calls[ended.id]
        failures = self._failures_in_a_row
        failures[job.name] = max(failures[job.name], job.attempts) if ended.failure else 0
        self._finish(job, ended.failure)
        self._show(job)

    def _cite(self, source: Source) -> None:
        """List a source once. If it comes again, the stronger provenance wins."""
        url = safe_url(storable(source.url))
        if url is None:
            return
        key = urldefrag(url).url
        title = " ".join(storable(source.title).split())[:MAX_SOURCE_TITLE]
        if (index := self._part_indexes.get(key)) is not None:
            listed = self._draft.parts[index]
            if PROVENANCE_RANK[source.provenance] <= PROVENANCE_RANK[listed["provenance"]]:
                return
            title = title or listed["title"]
        part: SourcePart = {"type": "source", "url": url, "title": title, "provenance": source.provenance}
        self._part_indexes[key] = self._draft.put(part, index)

    async def _save(self) -> None:
        """Raises `LeaseLost` if the turn has ended, so that no tool runs for a turn that is over."""
        async with self._saving:
            if saving := {key: copy(job) for key, job in self._unsaved.items()}:
                await self._in_store(leases.save_step, self._draft.checkpoint, self.state, [*saving.values()])
                # A parallel call may have changed a job meanwhile. That one stays unsaved.
                self._unsaved = {
                    key: job
                    for key, job in self._unsaved.items()
                    if key not in saving or job.state != saving[key].state
                }

    async def _in_store(self, write: Any, *args: Any) -> None:
        await through_outages(self._pools.in_store, write, self._turn, *args)

    def _finish(self, job: Job, failure: Failure | None) -> None:
        jobs.close(job, failure if failure in ("denied", "interrupted") else "failed" if failure else "done", failure)
        self._unsaved[job.uuid] = job

    def _show(self, job: Job) -> None:
        self._unsaved[job.uuid] = job
        if job.message_id == self._answer_id:  # An approved call's part is in an earlier answer; saving updates it.
            self._part_indexes[job.uuid] = self._draft.put(jobs.as_part(job), self._part_indexes.get(job.uuid))

    def _count(self, type: str, limit: int, sentence: str) -> None:
        self._job_counts[type] += 1
        if self._job_counts[type] > limit:
            raise LimitReached(sentence % {"count": limit})


def side_job(request: events.SideRequest) -> Job:
    usage = request.usage
    job = Job(type=request.type, name=_name(usage.model), started_at=request.started_at)
    job.input_tokens, job.output_tokens = usage.input_tokens, usage.output_tokens
    jobs.close(job, "failed" if request.failure else "done", request.failure)
    return job


def _name(text: str) -> str:
    return storable(text)[:MAX_NAME]
