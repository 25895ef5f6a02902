"""Tries each part that a deployed site needs, and says what is wrong with it."""

import asyncio
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal
from uuid import uuid4

from django.db.migrations.executor import MigrationExecutor

from chat_scopes.backends import wiring
from chat_scopes.backends.base import PlainModel
from chat_scopes.conf import conf
from chat_scopes.models import Probe
from chat_scopes.policy import model_choices
from chat_scopes.policy.scopes import Kind, ModelKind, all_kinds
from chat_scopes.runtime import process, workers
from chat_scopes.store import database, probes
from chat_scopes.streaming.channel_layer import own_layer
from chat_scopes.values.context import TurnContext

PROMPT = "Reply with the word OK."
POLL_SECONDS = 0.1
CRON_SECONDS = 60


@dataclass(frozen=True)
class Finding:
    part: str
    verdict: Literal["ok", "skipped", "failed"]
    detail: str


class Skipped(Exception):
    """The part is not in use, or cannot be tried. The message says why."""


class Broken(Exception):
    """The message says what is wrong, and where to look."""


def run(user: Any, seconds: float) -> Iterator[Finding]:
    """Try every part, each for at most `seconds`. `user` is for the hooks that choose and set up models."""
    tables = _try("database", _database)
    yield tables
    for kind in all_kinds():
        yield _try(f"model of {kind.name}", partial(_models, kind, user, seconds))
    yield _try("channel layer", partial(_channel_layer, seconds))
    for part, trial in (("worker", _worker), ("upkeep", _upkeep)):
        if tables.verdict == "ok":
            yield _try(part, partial(trial, seconds))
        else:
            yield Finding(part, "skipped", "It answers through the database.")


def _try(part: str, trial: Callable[[], str]) -> Finding:
    try:
        return Finding(part, "ok", trial())
    except Skipped as reason:
        return Finding(part, "skipped", str(reason))
    except Broken as fault:
        return Finding(part, "failed", str(fault))
    except Exception as error:
        return Finding(part, "failed", _describe(error))


def _describe(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())


def _database() -> str:
    executor = MigrationExecutor(database.connection())
    if missing := executor.migration_plan(executor.loader.graph.leaf_nodes("chat_scopes")):
        raise Broken(f"{missing[0][0]} is not applied. Run migrate.")
    return f"{database.connection().display_name} answers, and is migrated."


def _models(kind: Kind, user: Any, seconds: float) -> str:
    context = _context(kind, user) if user else None
    for name in ("LLM_FOR", "MODELS"):
        if isinstance(getattr(kind.settings, name), str) and not context:
            raise Skipped(f"{name} chooses it. Give --user, for someone with access to an object of this kind.")
    offered = [choice.LLM for choice in model_choices.offered(kind.name, context and context.scope, user).values()]
    chosen = offered or [process.current().runner.choose_model(context) if context else None]
    wirings = [wiring.wire(kind.settings, model, context) for model in chosen]
    # The model that writes summaries is the agent's own, where it has one.
    models = {model.name: model for wired in wirings for model in (wired.summary_model, wired.title_model) if model}
    if not models:
        raise Skipped("The agent calls its model by itself.")
    for model in models.values():
        process.current().loop.submit(_ask(model, seconds)).result()
    if wiring.calls_its_own_model(kind.settings):
        raise Skipped(f"The agent calls its model by itself. For titles, {' and '.join(models)} answered.")
    return f"{' and '.join(models)} answered."


def _context(kind: Kind, user: Any) -> TurnContext | None:
    """That of a turn about the first object that this user may reach, or None if the kind needs one and has none."""
    scope = None
    if isinstance(kind, ModelKind) and (scope := next(iter(kind.accessible(user)[:1]), None)) is None:
        return None
    return TurnContext(
        user=user, scope=scope, kind=kind.name, conversation_id=uuid4(), workflow_id=uuid4(), prompt=PROMPT
    )


async def _ask(model: PlainModel, seconds: float) -> None:
    try:
        async with asyncio.timeout(seconds):
            await model.ask(PROMPT)
    except TimeoutError:
        raise Broken(f"{model.name} did not answer in {seconds:g} seconds.") from None
    except Exception as error:
        raise Broken(f"{model.name} did not answer. {_describe(error)}") from None


def _channel_layer(seconds: float) -> str:
    runtime = process.current()
    if not runtime.bus.layer.enabled:
        raise Skipped("There is none between processes. They hear of each other through the database.")
    try:
        runtime.loop.submit(_round_trip(seconds)).result()
    except TimeoutError:
        raise Broken(f"A message did not come back in {seconds:g} seconds. Check CHANNEL_LAYERS.") from None
    return "A message came back."


async def _round_trip(seconds: float) -> None:
    layer, group = own_layer(), f"chat_scopes.probe.{uuid4().hex}"
    async with asyncio.timeout(seconds):
        channel = await layer.new_channel()
        await layer.group_add(group, channel)
        received = asyncio.create_task(layer.receive(channel))
        while not received.done():  # A pub/sub layer drops what is sent before its subscription has taken effect.
            await layer.group_send(group, {"type": "chat_scopes.probe"})
            await asyncio.wait([received], timeout=POLL_SECONDS)
        received.result()
        await layer.group_discard(group, channel)


def _worker(seconds: float) -> str:
    if not workers.in_use():
        raise Skipped("Turns run in the process that starts them.")
    with probes.asking(Probe.Target.WORKER) as answered:
        try:  # As the task that runs turns, so that it is routed as they are.
            workers.send(None)
        except Exception as error:
            raise Broken(f"The broker did not take a task. {_describe(error)}") from None
        if not _within(seconds, answered):
            raise Broken(
                f"No worker ran the task for turns in {seconds:g} seconds. "
                "Check that one is running, is not full, reads that task's queue and uses this database."
            )
    return "A worker ran a task."


def _upkeep(seconds: float) -> str:
    if conf().UPKEEP:
        hint = "Check that a server is running, and that its ASGI module calls with_chat()."
    else:
        seconds += CRON_SECONDS
        hint = "UPKEEP is off, so cron must run chat_scopes_upkeep, or Celery beat chat_scopes.upkeep."
    with probes.asking(Probe.Target.UPKEEP) as answered:
        if not _within(seconds, answered):
            raise Broken(f"No process did upkeep in {seconds:g} seconds. {hint}")
    return "A process did a round."


def _within(seconds: float, condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(POLL_SECONDS)
    return True
