"""Gets a begun turn to a runner, and a finished one into the store."""

import asyncio
import logging
import os
import threading
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import Context
from functools import cache, partial

from django.db import InterfaceError, OperationalError

from chat_scopes.conf import conf
from chat_scopes.models import Conversation, Turn
from chat_scopes.policy import limits
from chat_scopes.runtime import heartbeat
from chat_scopes.runtime import loop as engine
from chat_scopes.runtime.agent_call import HeadStart
from chat_scopes.runtime.draft import Ticker
from chat_scopes.runtime.pools import on_calling_thread, persistently, pool
from chat_scopes.runtime.running_turn import Run
from chat_scopes.store import jobs, turns
from chat_scopes.store.locking import after_commit
from chat_scopes.store.turns import Outcome
from chat_scopes.streaming import bus
from chat_scopes.streaming.channel_layer import relay
from chat_scopes.values.errors import Refused

logger = logging.getLogger("chat_scopes")

_unfinished: set[Future[None]] = set()
_is_server = threading.Event()


def hand_over(turn: Turn | None, head_start: HeadStart | None = None) -> None:
    """After commit. Only the turn's id travels to a worker; if it is lost, upkeep sends it again."""
    if turn is None or on_calling_thread.get():
        return
    if conf().RUNNER == "celery":
        after_commit(partial(pool("broker").submit, _send_to_celery, turn.pk))
    else:
        after_commit(partial(run_here, turn.pk, head_start))


def _send_to_celery(turn_id: int) -> None:
    from celery import current_app

    try:
        current_app.send_task("chat_scopes.run_turn", (turn_id,), retry=False, ignore_result=True)
    except Exception as error:
        logger.warning("the broker did not take a turn, which will be sent again: %r", error)


def run_here(turn_id: int, head_start: HeadStart | None = None) -> Future[None]:
    """Run a turn on this process's engine, in a context of its own."""
    future = Context().run(asyncio.run_coroutine_threadsafe, _run_on_engine(turn_id, head_start), engine.loop())
    _unfinished.add(future)
    future.add_done_callback(_unfinished.discard)
    return future


@cache
def _engine_ticker() -> Ticker:
    heartbeat.start()
    relay.subscribe(bus.STOPS)
    return Ticker()


async def _run_on_engine(turn_id: int, head_start: HeadStart | None) -> None:
    await asyncio.wait([engine.spawn(run(turn_id, _engine_ticker(), head_start), f"turn {turn_id}")])


async def run(turn_id: int, ticker: Ticker, head_start: HeadStart | None = None) -> None:
    answer = await persistently(turns.claim, turn_id, head_start and head_start.answer)
    if answer is None:
        return
    current = Run(answer, ticker, head_start)
    workflow = str(current.turn.uuid)
    bus.stoppers[workflow] = current.stop
    if not on_calling_thread.get():
        heartbeat.runs.add(current)
    try:
        if outcome := await current.outcome():
            await _conclude(current.turn, outcome)
        if current.jobs and (outcome is None or outcome.status != Turn.Status.COMPLETED):
            await persistently(jobs.charge_if_gone, current.turn, current.jobs)
    finally:
        heartbeat.runs.discard(current)
        bus.stoppers.pop(workflow)
        bus.checkpoints.pop(answer.pk, None)
    if current.asides:
        await asyncio.wait(current.asides)


async def _conclude(turn: Turn, outcome: Outcome) -> None:
    # The host's `ACCESS` is asked only if a turn may follow, and not on the threads of the store.
    try:
        await persistently(_end, turn, outcome, None)
    except turns.MessagesWait:
        await persistently(finish, turn, outcome, pool="service")


def finish(turn: Turn, outcome: Outcome, *, if_expired: bool = False) -> None:
    """End a turn in place of its runner."""
    _end(turn, outcome, _may_start(turn), if_expired)


def _end(turn: Turn, outcome: Outcome, may_go_on: bool | None, if_expired: bool = False) -> None:
    with suppress(Refused):  # The conversation is gone, and its turn with it.
        hand_over(turns.end(turn, outcome, may_go_on=may_go_on, if_expired=if_expired))


def _may_start(turn: Turn) -> bool:
    try:
        conversation = turn.conversation
        limits.reach(limits.fresh_user(conversation.owner_id), conversation.kind, conversation.scope_key)
    except (Refused, Conversation.DoesNotExist):
        return False
    except (OperationalError, InterfaceError):
        raise
    except Exception:
        logger.exception("ACCESS failed after workflow_id=%s", turn.uuid)
        return False
    return True


def stay_on() -> None:
    """Mark this process as a server, which exits without waiting for its turns."""
    _is_server.set()


def let_go() -> None:
    """For a server that is shutting down. If this fails, the leases run out by themselves."""
    with suppress(Exception):
        heartbeat.release()


def _before_exit() -> None:
    if _is_server.is_set():
        let_go()
    else:
        while _unfinished:
            wait(_unfinished.copy())


def _after_fork() -> None:
    _unfinished.clear()
    _engine_ticker.cache_clear()


os.register_at_fork(after_in_child=_after_fork)
# `atexit` is too late: by then thread pools take no more work.
threading._register_atexit(_before_exit)  # type: ignore[attr-defined]
