"""Takes a turn that has begun, runs it in this process or sends it to a worker, and stores its ending."""

import asyncio
import logging
import threading
from collections.abc import Awaitable, Callable
from concurrent import futures
from contextlib import suppress
from functools import partial
from typing import Any

from chat_scopes.backends import wiring
from chat_scopes.models import Conversation, Probe, Turn
from chat_scopes.policy.hooks import call_hook, hook
from chat_scopes.policy.scopes import get_kind
from chat_scopes.runtime import failures, follow_up_turns, workers
from chat_scopes.runtime.agent_call import AgentCall
from chat_scopes.runtime.background import BackgroundLoop
from chat_scopes.runtime.draft import Draft, Ticker
from chat_scopes.runtime.heartbeat import Heartbeat
from chat_scopes.runtime.pools import Pools, through_outages
from chat_scopes.runtime.running_turn import RunningTurn
from chat_scopes.store import database, endings, leases, probes, turns, usage
from chat_scopes.store.endings import Ending
from chat_scopes.store.turns import LiveTurn
from chat_scopes.streaming.bus import STOPS, Bus
from chat_scopes.values import tracebacks
from chat_scopes.values.context import TurnContext
from chat_scopes.values.errors import Refused

logger = logging.getLogger("chat_scopes")

ENDING_SECONDS = 2.0


class Runner:
    def __init__(self, loop: BackgroundLoop, pools: Pools, bus: Bus, is_short_lived: Callable[[], bool]) -> None:
        self._loop, self._pools, self._bus = loop, pools, bus
        self._is_short_lived = is_short_lived
        self._heartbeat = Heartbeat()
        self._ticker = Ticker(bus)
        self._unfinished: set[futures.Future[None]] = set()
        self._submitting = threading.Lock()  # A turn may begin to run before it is in `_unfinished`.
        self._started = self.stopping = False

    def can_claim(self) -> bool:
        """Whether a transaction that is about to begin a turn may also claim it for this process.

        Not inside a transaction of the host's: that may outlast the lease, or go on to change the user or the scope.
        """
        return not workers.in_use() and not database.in_transaction() and not self.stopping

    def launch(self, live: LiveTurn) -> None:
        """Have a turn run, once the transaction that began it has committed."""
        if live.turn.status == Turn.Status.RUNNING:
            self._after_commit(partial(self._start, live))
        else:
            self.dispatch(live.turn.pk)

    def dispatch(self, turn_id: int) -> None:
        """Offer a pending turn to a runner. If the offer is lost, upkeep repeats it."""
        if workers.in_use():
            self._after_commit(partial(self._pools.broker.submit, workers.offer, turn_id))
        else:
            self._after_commit(partial(leases.give_up if self.stopping else self.run_pending, turn_id))

    def run_sent(self, turn_id: int | None) -> None:
        """A worker's task. It lasts as long as the turn, so that the worker's concurrency and shutdown apply."""
        if turn_id is None:  # Sent by the smoke test.
            probes.answer(Probe.Target.WORKER)
            return
        self.run_pending(turn_id).result()
        self._pools.finish_sending()  # The process may end with its task, and another turn may follow this one.

    def run_pending(self, turn_id: int) -> futures.Future[None]:
        return self._submit(self.claim_and_run(turn_id))

    async def claim_and_run(self, turn_id: int) -> None:
        if live := await through_outages(self._pools.in_store, turns.claim_pending, turn_id):
            await self._run(self._register(live, asyncio.get_running_loop()))

    def end(self, turn: Turn, ending: Ending, *, if_expired: bool = False) -> None:
        """End a turn, wherever it runs, and start the one that follows it, if its actor may have one."""
        if following := follow_up_turns.end(turn, ending, if_expired=if_expired):
            self.dispatch(following.pk)

    def release_queue(self, conversation: Conversation) -> None:
        """Start the turn for a queue of several authors, which no running turn is ahead of."""
        if following := follow_up_turns.release_queue(conversation):
            self.dispatch(following.pk)

    def choose_model(self, context: TurnContext, picked: Any = None) -> Any:
        """The model that takes the place of the agent's own for one turn, or None. `picked` is from `MODELS`."""
        llm_for = hook(get_kind(context.kind).settings.LLM_FOR)
        return call_hook(llm_for, context.scope, context.user) if llm_for else picked

    def stop(self, *, wait: bool) -> None:
        if wait:
            self._wait_for_turns()
        self.stopping = True
        with suppress(Exception):  # The leases then run out by themselves.
            self._heartbeat.stop()
        futures.wait(self._unfinished.copy(), ENDING_SECONDS)  # A turn that had just finished is still being stored.

    def _after_commit(self, start: Callable[[], object]) -> None:
        """Start or send a turn. If the process may end without waiting for that, its caller waits now.

        A turn that another turn starts does not wait, since the first caller waits for both.
        """
        with self._submitting:
            must_wait = not self._unfinished and self._is_short_lived()
        database.after_commit(start)
        if must_wait:
            # Not through `database.after_commit`, which would swallow the exception of a job's time limit.
            database.connection().on_commit(self._wait_for_turns)
            database.connection().on_commit(self._pools.finish_sending)

    def _wait_for_turns(self) -> None:
        while self._unfinished:  # A turn that ends may start another.
            futures.wait(self._unfinished.copy())

    def _start(self, live: LiveTurn) -> None:
        running = self._register(live, self._loop.get())
        if self.stopping:  # It was claimed just before, and the heartbeat's last beat may have missed it.
            self._unregister(running)
            leases.give_up(live.turn.pk)
            return
        try:
            self._submit(self._run(running))
        except Exception:  # Its lease then runs out, and upkeep recovers it.
            self._unregister(running)
            raise

    def _submit(self, work: Awaitable[None]) -> futures.Future[None]:
        if not self._started:
            self._started = True
            self._heartbeat.start()
            self._bus.layer.subscribe(STOPS)
        with self._submitting:
            future = self._loop.submit(_logging_failure(work))
            self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        return future

    def _register(self, live: LiveTurn, loop: asyncio.AbstractEventLoop) -> RunningTurn:
        """From here on the turn can be stopped and its lease is renewed, even if the loop has yet to start it."""
        call = AgentCall(live, Draft(live, self._ticker), self._pools, self._wire)
        running = self._bus.writers[str(live.turn.uuid)] = RunningTurn(call, loop)
        self._heartbeat.turns.add(running)
        return running

    def _unregister(self, running: RunningTurn) -> None:
        self._heartbeat.turns.discard(running)
        # Drop the prompt from memory. Its end has not done so if another process has deleted the conversation.
        self._bus.last_commits.note(running.turn.conversation.uuid, running.turn.opened_version + 1)
        del self._bus.writers[str(running.turn.uuid)]

    def _wire(self, context: TurnContext, picked: Any) -> wiring.Wiring:
        return wiring.wire(get_kind(context.kind).settings, self.choose_model(context, picked), context)

    async def _run(self, running: RunningTurn) -> None:
        turn = running.turn
        try:
            ending = await running.run()
            if not (ending and await self._store_ending(turn, ending)) and running.jobs:
                await through_outages(self._pools.in_store, usage.charge_apart, turn, running.jobs)
        finally:
            self._unregister(running)
        if referrals := running.call.recorder.referrals:
            await referrals.announce()
        if running.call.title_task:
            await running.call.title_task

    async def _store_ending(self, turn: Turn, ending: Ending) -> bool:
        """True if this is known to have stored the turn's last jobs, and so charged for them."""
        try:
            return await self._try_ending(turn, ending)
        except database.StatementTooLarge as error:
            logger.error("a turn is too large for the database: workflow_id=%s %s", turn.uuid, error)
            return await self._try_ending(turn, failures.too_large(ending, error))

    async def _try_ending(self, turn: Turn, ending: Ending) -> bool:
        try:
            with suppress(Refused):
                return await through_outages(self._pools.in_store, endings.end_unless_followed, turn, ending)
        except endings.MayBeFollowed:  # Admitting the next turn calls `ACCESS`, which belongs on other threads.
            await through_outages(self._pools.service_of(turn.actor_id), self.end, turn, ending)
        return False  # It may have, but charging twice for a job changes nothing.


async def _logging_failure(work: Awaitable[None]) -> None:
    try:
        await work
    except Exception as error:
        logger.error("a turn's runner failed\n%s", tracebacks.for_log(error))
