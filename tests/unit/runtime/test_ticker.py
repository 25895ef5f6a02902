import asyncio
from unittest import mock

from chat_scopes.runtime.draft import Draft, Ticker


def test_batches_come_half_as_often_while_twenty_answers_stream_and_lose_no_text():
    async def main():
        bus = mock.Mock()
        ticker = Ticker(bus)
        drafts = [Draft(mock.Mock(), ticker) for _ in range(20)]
        for draft in drafts:
            draft.write("A")
        waits = []
        with mock.patch.object(asyncio.get_running_loop(), "call_later") as call_later:
            for streaming in (19, 20, 20, 1, 1):
                for draft in drafts[:streaming]:
                    draft.write("b")
                wait, tick = call_later.call_args.args
                waits.append(wait)
                tick()
                assert len(bus.publish.call_args.args[0]) == streaming
        return waits, drafts[0].checkpoint.parts

    assert asyncio.run(main()) == ([0.05, 0.05, 0.1, 0.1, 0.05], [{"type": "text", "text": "Abbbbb"}])
