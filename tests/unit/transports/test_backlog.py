import asyncio

from chat_scopes.transports.backlog import Backlogs

MEGABYTE = "x" * 1_000_000


async def never(frame):
    await asyncio.Event().wait()


def fill(backlog):
    return sum(backlog.add(MEGABYTE) for _ in range(10))


def test_a_users_sockets_share_their_room_and_each_takes_one_frame():
    async def main():
        backlogs = Backlogs()
        return [fill(backlogs.new(user, never)) for user in ("ann", "ann", "ann", "bo")]

    assert asyncio.run(main()) == [4, 1, 1, 4]


def test_a_backlog_that_is_cancelled_gives_its_room_back():
    async def main():
        backlogs, begun = Backlogs(), asyncio.Event()

        async def handle(frame):
            begun.set()
            await never(frame)

        cancelled, other = backlogs.new("ann", handle), backlogs.new("ann", never)
        fill(cancelled)
        finishing = asyncio.create_task(cancelled.finish())
        await begun.wait()
        finishing.cancel()
        await asyncio.wait([finishing])
        return fill(other)

    assert asyncio.run(main()) == 4
