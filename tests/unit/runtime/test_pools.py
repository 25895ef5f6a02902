"""Kinds of work that share a pool do not hold each other up, however many users fill one of them."""

import asyncio
import threading

import pytest
from asgiref.sync import sync_to_async

from chat_scopes.runtime import pools
from chat_scopes.values.storage_threads import in_storage
from tests.support.waiting import PATIENCE, eventually

THREADS = {"hook": 4, "handshake": 4, "tool": 10, "storage": pools.STORAGE_THREADS, "rendering": pools.RENDER_THREADS}


@pytest.mark.parametrize("stuck", THREADS)
def test_a_full_lane_keeps_to_its_threads_and_holds_up_no_other(threads, stuck):
    begun, go_on = [], threading.Event()

    def hang():
        begun.append(stuck)
        assert go_on.wait(2 * PATIENCE)

    async def run(kind, user, work):
        async with threads.pools.for_agent_of(user):
            return await {
                "store": lambda: threads.pools.in_store(work),
                "hook": lambda: threads.pools.in_service(user, work),
                "handshake": lambda: threads.pools.in_login(work),
                "tool": sync_to_async(work),
                "storage": lambda: in_storage(work),
                "rendering": lambda: asyncio.wrap_future(threads.pools.render_for(user, work)),
            }[kind]()

    hanging = [threads.loop.submit(run(stuck, user, hang)) for user in range(60)]
    try:
        eventually(lambda: len(begun) >= THREADS[stuck])
        for kind in {"store", *THREADS} - {stuck}:
            assert threads.loop.submit(run(kind, 0, lambda: "done")).result(PATIENCE) == "done"
        assert len(begun) == THREADS[stuck]
    finally:
        go_on.set()
    assert [work.result(PATIENCE) for work in hanging] == [None] * 60
