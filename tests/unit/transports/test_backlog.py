import asyncio

from chat_scopes.policy.limits import Limiter
from chat_scopes.transports.backlog import Backlog

MEGABYTE = "x" * 1_000_000


async def never(frame):
    await asyncio.Event().wait()


def fill(backlog):
    return sum(backlog.add(MEGABYTE) for _ in range(10))


def test_a_users_sockets_share_their_room():
    async def main():
        limiter = Limiter()
        return [fill(Backlog(never, limiter, user)) for user in ("ann", "ann", "ann", "bo")]

    assert asyncio.run(main()) == [5, 0, 0, 5]


def test_a_frame_counts_while_it_is_handled_and_an_idle_socket_can_still_stop():
    async def main():
        limiter, taken = Limiter(), 0
        for _ in range(20):
            taken += Backlog(never, limiter, "ann").add(MEGABYTE)
            await asyncio.sleep(0)
        idle = Backlog(never, limiter, "ann")
        return taken, [idle.add('{"type": "force_unlock"}') for _ in range(2)]

    assert asyncio.run(main()) == (5, [True, False])


def test_a_backlog_that_is_cancelled_gives_its_room_back():
    async def main():
        limiter, begun = Limiter(), asyncio.Event()

        async def handle(frame):
            begun.set()
            await never(frame)

        cancelled, other = Backlog(handle, limiter, "ann"), Backlog(never, limiter, "ann")
        fill(cancelled)
        finishing = asyncio.create_task(cancelled.finish())
        await begun.wait()
        finishing.cancel()
        await asyncio.wait([finishing])
        return fill(other)

    assert asyncio.run(main()) == 5
