"""Counts a turn's model requests, and records the tokens of each in a `Job` row."""

from collections.abc import Callable
from dataclasses import replace

from chat_scopes.backends.events import RequestStarted, SideRequest
from chat_scopes.conf import conf
from chat_scopes.models import Job
from chat_scopes.runtime.draft import Draft
from chat_scopes.runtime.failures import LimitReached
from chat_scopes.store import jobs
from chat_scopes.values import sentences
from chat_scopes.values.context import TokenUsage
from chat_scopes.values.shapes import Failure, text_of
from chat_scopes.values.text import tokens_in


class ModelRequests:
    """At most one request is open at a time. `finished` is given the job of each that ends."""

    def __init__(self, draft: Draft, finished: Callable[[Job], None]) -> None:
        self._draft, self._finished = draft, finished
        self._open: tuple[RequestStarted, Job, int] | None = None  # With the size of the answer when it began.
        self._count = 0

    def start(self, started: RequestStarted) -> None:
        if not started.tentative:
            self._count_one()
        self._open = started, Job(type="model"), self._written()

    def report(self, usage: TokenUsage) -> None:
        """Record a whole request. If one is open, this is its count."""
        if self._open is None or self._open[0].tentative:
            self.start(RequestStarted(lambda: usage))
        self.end(usage, None)

    def end(self, usage: TokenUsage | None, failure: Failure | None) -> None:
        """Without a final count, as after a Stop, the request is charged for what is known or estimated so far."""
        if self._open is None:
            return
        (started, job, before), self._open = self._open, None
        if usage is None or not (usage.input_tokens or usage.output_tokens or usage.cost):
            so_far = started.spent()
            written = max(so_far.output_tokens, self._written() - before)
            turned_down = failure == "error" and not written  # Providers do not bill such a request.
            if started.tentative and (failure is None or turned_down):
                return
            model = usage.model if usage and usage.model else so_far.model
            usage = TokenUsage(model=model) if turned_down else replace(so_far, model=model, output_tokens=written)
            job.estimated = not turned_down
        self._finished(_closed(job, usage, failure))

    def forget_tentative(self) -> None:
        if self._open and self._open[0].tentative:
            self._open = None

    def _written(self) -> int:
        self._draft.publish()
        return tokens_in(text_of(self._draft.parts))

    def _count_one(self) -> None:
        self._count += 1
        if self._count > (limit := conf().MAX_MODEL_REQUESTS):
            raise LimitReached(sentences.TOO_MANY_REQUESTS % {"count": limit})


def side_job(request: SideRequest) -> Job:
    return _closed(Job(type=request.type, started_at=request.started_at), request.usage, request.failure)


def _closed(job: Job, usage: TokenUsage, failure: Failure | None) -> Job:
    job.name, job.input_tokens, job.output_tokens = jobs.name(usage.model), usage.input_tokens, usage.output_tokens
    job.used = usage
    jobs.close(job, failure)
    return job
