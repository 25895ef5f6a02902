"""Turns what an agent does into the answer's parts and the turn's jobs."""

import asyncio
import logging
import time
from collections import Counter
from copy import copy
from typing import Any
from urllib.parse import urldefrag
from uuid import UUID

from django.utils.translation import gettext as _

from chat_scopes.conf import conf
from chat_scopes.models import Job, Turn
from chat_scopes.policy.scopes import get_kind, hook
from chat_scopes.rendering import safe_url
from chat_scopes.runtime.draft import Draft
from chat_scopes.runtime.pools import await_hook, persistently
from chat_scopes.store import jobs, leases
from chat_scopes.values.context import Source, TokenUsage, TurnContext
from chat_scopes.values.shapes import Failure, SourcePart, text_of
from chat_scopes.values.text import as_text, jsonable, storable, tokens_in

logger = logging.getLogger("chat_scopes")

PROVENANCE_RANK = {"search": 0, "page": 1, "browser": 2}


class LimitReached(Exception):
    """Its message is a sentence for the user."""


class Recorder:
    context: TurnContext

    def __init__(self, turn: Turn, answer_id: int, draft: Draft) -> None:
        self.turn, self.answer_id, self.draft = turn, answer_id, draft
        self.history: str | None = None
        self.awaits_approval = False
        self._unsaved: dict[UUID, Job] = {}
        self._saving = asyncio.Lock()
        self._request: Job | None = None
        self._request_start = 0
        self._calls: dict[str, tuple[Job, Any]] = {}
        self._indexes: dict[UUID | str, int] = {}
        self._failures: Counter[str] = Counter()
        self._counts: Counter[str] = Counter()

    def hear(self) -> None:
        self.draft.heard_at = time.monotonic()

    def begin_request(self, model: str, estimated_input: int) -> None:
        self._count("model", conf().MAX_MODEL_REQUESTS, _("An answer can make at most %(count)d model requests."))
        self._request = Job(type="model", name=storable(model)[:200], input_tokens=estimated_input)
        self._request_start = len(self.draft.parts)
        self.hear()

    def report(self, usage: TokenUsage) -> None:
        """A finished request. It takes the place of the open one, whose tokens would be estimated."""
        if self._request is None:
            self.begin_request("", 0)
        assert self._request
        self._request.name = storable(usage.model)[:200]
        self.end_request(usage)

    def end_request(self, usage: TokenUsage | None, failure: Failure | None = None) -> None:
        """Without a provider's count, as after a stop, the tokens are estimated: a stop must not be free."""
        job, self._request = self._request, None
        if job is None:
            return
        written = tokens_in(text_of(self.draft.parts[self._request_start :]))
        if usage and (usage.input_tokens or usage.output_tokens):
            job.input_tokens, job.output_tokens = usage.input_tokens, usage.output_tokens
        elif failure == "error" and not written:
            job.input_tokens = 0
        else:
            job.output_tokens, job.estimated = written, True
        self._finish(job, failure)

    def add(self, job: Job) -> None:
        self._unsaved[job.uuid] = job
        self.hear()

    def adopt(self, job: Job) -> None:
        """An approved call, whose part is in an earlier message."""
        self._calls[job.call_id] = (job, None)

    def is_open(self, call_id: str) -> bool:
        return call_id in self._calls

    async def call(self, call_id: str, name: str, arguments: Any) -> Job:
        if call_id not in self._calls:
            self._count("tool", conf().MAX_TOOL_CALLS, _("An answer can make at most %(count)d tool calls."))
            job = Job(type="tool", name=storable(name)[:200], call_id=storable(call_id), message_id=self.answer_id)
            job.attempts = self._failures[job.name] + 1
            self._calls[call_id] = (job, arguments)
            await self._view(job, arguments, None)
            self.draft.end_text()
            self._show(job)
        job, known = self._calls[call_id]
        if job.approved and known is None:
            # With something to write, the save ahead of the tool is a fence for this call too.
            self._calls[call_id], self._unsaved[job.uuid] = (job, arguments), job
        return job

    async def result(self, call_id: str, output: Any, failure: Failure | None = None) -> None:
        job, arguments = self._calls[call_id]
        # A failure's text is an exception's, which no client may see.
        if not failure:
            await self._view(job, arguments, output)
        del self._calls[call_id]
        self._failures[job.name] = max(self._failures[job.name], job.attempts) if failure else 0
        self._finish(job, failure)
        self._show(job)

    def fail(self, call_id: str) -> None:
        """The call raised, which may yet be handled; if the turn ends first, this is why."""
        self._calls[call_id][0].failure = "error"

    async def await_approval(self, call_id: str, name: str, arguments: Any) -> None:
        job = await self.call(call_id, name, arguments)
        await self._view(job, arguments, None, whole=True)
        # The part changes when the turn ends, since only then can it be decided.
        job.state, job.failure, self.awaits_approval = "awaiting_approval", "", True
        self._unsaved[job.uuid] = job

    def cite(self, source: Source) -> None:
        url = safe_url(storable(source.url))
        if url is None:
            return
        key = urldefrag(url).url
        title = " ".join(storable(source.title).split())[:300]
        if (index := self._indexes.get(key)) is not None:
            listed = self.draft.parts[index]
            if PROVENANCE_RANK[source.provenance] <= PROVENANCE_RANK[listed["provenance"]]:
                return
            title = title or listed["title"]
        part: SourcePart = {"type": "source", "url": url, "title": title, "provenance": source.provenance}
        self._indexes[key] = self.draft.put(part, index)

    async def save(self) -> None:
        """Raises `LeaseLost` if the turn has ended, so a tool that runs after it runs for a live turn."""
        async with self._saving:
            if saving := {key: copy(job) for key, job in self._unsaved.items()}:
                await persistently(leases.save_step, self.turn, self.draft.checkpoint, self.history, [*saving.values()])
                self._unsaved = {
                    key: job
                    for key, job in self._unsaved.items()
                    if key not in saving or job.state != saving[key].state
                }

    def close(self, failure: Failure) -> list[Job]:
        """The jobs that the turn's ending has to save."""
        self.draft.close()
        self.end_request(None, failure)
        for job, _arguments in self._calls.values():
            if job.state == "running" and job.failure:
                self._finish(job, "error")
        return [copy(job) for job in self._unsaved.values()]

    def _finish(self, job: Job, failure: Failure | None) -> None:
        jobs.close(job, failure if failure in ("denied", "interrupted") else "failed" if failure else "done", failure)
        self.add(job)

    def _show(self, job: Job) -> None:
        self._unsaved[job.uuid] = job
        if job.message_id == self.answer_id:
            self._indexes[job.uuid] = self.draft.put(jobs.as_part(job), self._indexes.get(job.uuid))

    def _count(self, type: str, limit: int, sentence: str) -> None:
        self._counts[type] += 1
        if self._counts[type] > limit:
            raise LimitReached(sentence % {"count": limit})

    async def _view(self, job: Job, arguments: Any, output: Any, *, whole: bool = False) -> None:
        shown = jsonable(arguments), jsonable(output)
        if view := hook(get_kind(self.context.kind).settings.TOOL_VIEW):
            try:
                shown = jsonable(await await_hook(view, self.context, job.name, *shown) or (None, None))
            except Exception:
                logger.exception("TOOL_VIEW failed, so the call is hidden: job_id=%s", job.uuid)
                shown = None, None
        limit = conf().MAX_TOOL_CHARACTERS
        cut_input, cut_output = (value if len(text := as_text(value)) <= limit else text[:limit] for value in shown)
        if not job.approved:
            job.input = shown[0] if whole else cut_input
        job.output = cut_output
        job.truncated = (not job.approved and job.input is not shown[0]) or cut_output is not shown[1]
