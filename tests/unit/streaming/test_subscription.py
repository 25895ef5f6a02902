"""A subscription's reader may wait between any two frames, for any number of turns."""

import asyncio
import json
import queue
import random
from collections import defaultdict
from contextlib import asynccontextmanager

import pytest
from asgiref.sync import async_to_sync

from chat_scopes import service
from chat_scopes.models import Conversation
from chat_scopes.service import access, following
from chat_scopes.transports import frames
from tests.support.transcript import Transcript, essence, text_of
from tests.support.waiting import PATIENCE
from tests.unit.conftest import ask


class Reader(Transcript):
    """Takes as many frames as it has been allowed. It keeps the rules of the protocol that they break."""

    def __init__(self, conversation, allowed):
        super().__init__()
        self.loads_asked, self.allowed, self.faults, self.moved = 1, allowed, [], asyncio.Condition()
        self.subscription = following.subscribe(conversation.owner_id, conversation)
        self.reading = asyncio.ensure_future(self.read())
        self.asked = [asyncio.ensure_future(self.subscription.catch_up(0))]

    async def read(self):
        async for event in self.subscription:
            for text in frames.encode(event):
                await self.take(text)

    def repeat(self, prompt):
        """As a socket does when a `clientId` comes again."""
        self.asked.append(asyncio.ensure_future(self.subscription.catch_up(0, echo=prompt)))

    async def take(self, text):
        async with self.moved:
            await self.moved.wait_for(lambda: self.allowed > 0)
            self.allowed -= 1
            try:
                self.apply(json.loads(text))
            except AssertionError as error:
                self.faults.append(f"{error}\n{text}")
            self.moved.notify_all()

    async def allow(self, count):
        async with self.moved:
            self.allowed += count
            self.moved.notify_all()

    async def until(self, condition):
        async with asyncio.timeout(PATIENCE), self.moved:
            await self.moved.wait_for(condition)


class Stage:
    """One conversation whose agent says what it is told, and a reader that never waits."""

    def __init__(self, user, conversation, lines):
        self.user, self.conversation, self.lines = user, conversation, lines
        self.readers, self.said = [], 0
        self.watcher = self.reader(float("inf"))

    def reader(self, allowed):
        self.readers.append(Reader(self.conversation, allowed))
        return self.readers[-1]

    async def do(self, action, *arguments):
        await action(self.user, self.conversation.uuid, *arguments)
        await self.watcher.subscription.catch_up()
        for turn in self.watcher.endings:  # A stopped agent's thread would go on waiting for its line.
            self.lines[turn].put(None)

    async def send(self):
        await self.do(lambda user, uuid: service.asend(user, "go on", conversation_id=uuid))

    async def speak(self):
        self.said += 1
        self.lines[self.watcher.turn].put(word := f"word{self.said}. ")
        await self.watcher.until(lambda: any(word in text_of(message) for message in self.watcher.messages))

    async def finish(self, last=None):
        turn = self.watcher.turn
        self.lines[turn].put(last)
        await self.watcher.until(lambda: turn in self.watcher.endings)
        await self.watcher.subscription.catch_up()

    def moves(self):
        if self.watcher.turn:
            stop, fail = lambda: self.do(service.aforce_unlock), lambda: self.finish(RuntimeError())
            return [self.speak] * 6 + [self.finish] * 3 + [stop, fail, self.send, lambda: self.do(service.aclear)]
        if self.watcher.messages and self.watcher.messages[-1]["role"] == "assistant":
            prompt = self.watcher.messages[0]["id"]
            return [self.send, lambda: self.do(service.aretry), lambda: self.do(service.aedit, prompt, "rather")]
        return [self.send]


@pytest.fixture
def staged(threads, user, project, configure):
    lines = defaultdict(queue.SimpleQueue)

    async def agent(context):
        if context.prompt == "hi":
            yield "Hello."
            return
        while line := await asyncio.to_thread(lines[str(context.workflow_id)].get, timeout=PATIENCE):
            if isinstance(line, Exception):
                raise line
            yield line

    @asynccontextmanager
    async def staged():
        stage = Stage(user, conversation, lines)
        try:
            await stage.watcher.asked[0]
            yield stage
        finally:
            for reader in stage.readers:
                reader.subscription.close()
                reader.reading.cancel()
            for waiting in list(lines.values()):
                waiting.put(None)

    configure(agent=agent)
    ask(user, project)
    conversation = access.find(user, Conversation.objects.get().uuid)
    return staged


@pytest.mark.parametrize("seed", range(4))
def test_readers_that_stall_anywhere_break_no_rule_and_end_with_what_is_stored(seed, staged):
    chance, prompts = random.Random(seed), set()

    async def play():
        async with staged() as stage:
            for _ in range(40):
                prompts.update(message["id"] for message in stage.watcher.messages if message["role"] == "user")
                await chance.choice(stage.moves())()
                for allowed in chance.sample(range(12), 3):
                    stage.reader(allowed)
                for reader in stage.readers:
                    await reader.allow(chance.choice([0, 0, 0, 1, 2, 5]))
                chance.choice(stage.readers).repeat(chance.choice(sorted(prompts)[-3:]))
            while stage.watcher.turn:
                await stage.finish()
            page = await service.areplay(stage.user, stage.conversation.uuid)
            stored = page.model_dump(mode="json", by_alias=True)["results"]
            for reader in stage.readers:
                await reader.allow(float("inf"))
                await asyncio.gather(*reader.asked, reader.subscription.catch_up())
                assert not reader.faults, reader.faults[0]
                assert (essence(reader.messages), reader.turn) == (stored, None)

    async_to_sync(play)()


def test_a_socket_that_is_always_behind_the_text_gets_to_read_its_next_frame(staged):
    async def play():
        async with staged() as stage:
            await stage.send()
            slow = stage.reader(0)
            for _ in range(20):
                await stage.speak()
                await slow.allow(1)
                await slow.until(lambda: not slow.allowed)
            assert slow.asked[0].done() and slow.turn

    async_to_sync(play)()


def test_every_repeat_is_acknowledged(staged):
    async def play():
        async with staged() as stage:
            await stage.send()
            await stage.finish()
            reader = stage.reader(float("inf"))
            await reader.asked[0]
            prompts = {message["id"] for message in reader.messages if message["role"] == "user"}
            reader.held.clear()
            for prompt in prompts:
                reader.repeat(prompt)
            await asyncio.gather(*reader.asked)
            assert reader.held.keys() == prompts and len(prompts) == 2

    async_to_sync(play)()


def test_readers_get_typed_events_and_share_the_encoding_of_streamed_text(staged):
    encoded = []

    def encode(event):
        encoded.append(event)
        return type(event).__name__

    async def read(subscription, names):
        async for event in subscription:
            names.append(event.encoded(encode))

    async def play():
        async with staged() as stage:
            readers = {following.subscribe(stage.conversation.owner_id, stage.conversation): [] for _ in range(3)}
            reading = asyncio.gather(*(read(*reader) for reader in readers.items()))
            for step in (stage.send, stage.speak, stage.finish):
                await asyncio.gather(*(subscription.catch_up() for subscription in readers))
                await step()
            await asyncio.gather(*(subscription.catch_up() for subscription in readers))
            await service.adelete(stage.user, stage.conversation.uuid)
            await asyncio.wait_for(reading, PATIENCE)
            return list(readers.values())

    for names in async_to_sync(play)():
        kinds = ["Replay", "TurnOpened", "MessageSet", "TextAdded", "AnswerStored", "TurnEnded", "Deleted"]
        assert list(dict.fromkeys(names)) == kinds
    assert [event.text for event in encoded if getattr(event, "text", "")] == ["word1. "]
