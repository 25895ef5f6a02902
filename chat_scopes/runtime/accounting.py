"""Counts a turn's model requests, and records the tokens of each in a `Job` row."""

import asyncio
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace

from chat_scopes.backends.events import RequestStarted, SideRequest
from chat_scopes.conf import conf
from chat_scopes.models import Job
from chat_scopes.runtime.draft import Draft
from chat_scopes.runtime.failures import LimitReached
from chat_scopes.store import jobs
from chat_scopes.values.context import TokenUsage
from chat_scopes.values.shapes import Failure, text_of
from chat_scopes.values.text import tokens_in


@dataclass(frozen=True)
class OpenRequest:
    started: RequestStarted
    written_before: int  # The size of the answer when it began, in tokens.
    job: Job = field(default_factory=lambda: Job(type="model"))
    ended: asyncio.Event = field(default_factory=asyncio.Event)


class ModelRequests:
    """`finished` is given the job of each request that ends."""

    def __init__(self, draft: Draft, finished: Callable[[Job], None]) -> None:
        self._draft, self._finished = draft, finished
        self._open: dict[Hashable, OpenRequest] = {}
        self._count = 0
        self.models: set[str] = set()  # Those that the ended requests have named.

    @property
    def running(self) -> list[OpenRequest]:
        """The open requests that have an id. Only those are sure to be under way."""
        return [request for key, request in self._open.items() if key is not None]

    def any_is_open(self, ids: Iterable[Hashable]) -> bool:
        return any(id in self._open for id in ids)

    def start(self, started: RequestStarted) -> None:
        if not started.tentative:
            self._count_one()
        self._open[started.id] = OpenRequest(started, self._written())

    def report(self, usage: TokenUsage) -> None:
        """Record a whole request. If one without an id is open, this is its count."""
        if None not in self._open or self._open[None].started.tentative:
            self.start(RequestStarted(lambda: usage))
        self.end(usage, None)

    def end(self, usage: TokenUsage | None, failure: Failure | None, id: Hashable = None) -> None:
        """Without a final count, as after a Stop, the request is charged for what is known or estimated so far."""
        if (request := self._open.pop(id, None)) is None:
            return
        request.ended.set()
        started, job = request.started, request.job
        if usage is None or not (usage.input_tokens or usage.output_tokens or usage.cost):
            so_far = started.spent()
            # Only a request that runs alone is known to have written the answer's new text.
            written = max(so_far.output_tokens, self._written() - request.written_before if id is None else 0)
            turned_down = failure == "error" and not written  # Providers do not bill such a request.
            if started.tentative and (failure is None or turned_down):
                return
            model = usage.model if usage and usage.model else so_far.model
            usage = TokenUsage(model=model) if turned_down else replace(so_far, model=model, output_tokens=written)
            job.estimated = not turned_down
        self.models.update(filter(None, [usage.model]))
        self._finished(_closed(job, usage, failure))

    def end_all(self, failure: Failure) -> None:
        """A request with an id reports its own error. If it is still open, it was not turned down, and is charged."""
        for id in list(self._open):
            self.end(None, "interrupted" if id is not None and failure == "error" else failure, id)

    def forget_tentative(self) -> None:
        if None in self._open and self._open[None].started.tentative:
            del self._open[None]

    def _written(self) -> int:
        self._draft.publish()
        return tokens_in(text_of(self._draft.parts))

    def _count_one(self) -> None:
        self._count += 1
        if self._count > (limit := conf().MAX_MODEL_REQUESTS):
            raise LimitReached("too_many_requests", limit)


def side_job(request: SideRequest) -> Job:
    return _closed(Job(type=request.type, started_at=request.started_at), request.usage, request.failure)


def _closed(job: Job, usage: TokenUsage, failure: Failure | None) -> Job:
    job.name, job.input_tokens, job.output_tokens = jobs.name(usage.model), usage.input_tokens, usage.output_tokens
    job.used = usage
    jobs.close(job, failure)
    return job
