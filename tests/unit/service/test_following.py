import asyncio
import threading
from contextlib import aclosing
from unittest.mock import AsyncMock

import pytest
from asgiref.sync import async_to_sync
from django.utils.functional import SimpleLazyObject

from chat_scopes import Refused, service
from chat_scopes.service import events, following
from tests.docs.manual import blocks, first_column
from tests.unit.conftest import ask

pytestmark = pytest.mark.usefixtures("threads")


@pytest.fixture
def gate(configure):
    """The agent says "One", waits for this event, and says " two"."""
    opened = threading.Event()

    async def agent(context):
        yield "One"
        await asyncio.to_thread(opened.wait, 30)
        yield " two"

    configure(agent=agent)
    yield opened
    opened.set()


def test_the_manuals_relay_posts_answers_and_failures(user, project, parrot):
    exec(blocks("frontends.md", "python")[0], names := {})
    relay, slack = async_to_sync(names["relay"]), AsyncMock()
    conversation = relay(slack, "#help", user, project, "hi")
    assert relay(slack, "#help", user, project, "again", conversation) == conversation
    parrot.fails = True
    relay(slack, "#help", user, project, "break", conversation)
    posts = [call.kwargs for call in slack.chat_postMessage.await_args_list]
    assert [post.get("markdown_text") for post in posts] == ["hi #1", "again #2", None]
    assert posts[2]["text"] == service.replay(user, conversation).results[-1].error.message


def test_the_manual_lists_every_event():
    public = {event.__name__ for event in events.Event.__subclasses__()} - {"Tick"}
    assert set(first_column("frontends.md", "A relay to Slack")) == public


def test_a_conversation_is_followed_from_a_replay_until_it_is_deleted(user, project, gate):
    conversation, seen = service.send(user, "hi", scope=project).conversation_id, []

    async def follow():
        async for event in service.follow(user, conversation):
            seen.append(event)
            gate.set()
            if isinstance(event, events.TurnEnded):
                await service.adelete(user, conversation)

    async_to_sync(follow)()
    assert [type(seen[0]), type(seen[-1])] == [events.Replay, events.Deleted]
    assert [event.message.text for event in seen if isinstance(event, events.AnswerStored)] == ["One two"]


def test_a_reply_is_the_same_whether_followed_from_the_queue_or_long_after(user, project, gate):
    conversation = service.send(user, "first", scope=project).conversation_id
    queued = service.send(user, "second", conversation_id=conversation).message

    async def follow():
        asyncio.get_running_loop().call_later(0.1, gate.set)
        found = [event async for event in service.follow(user, conversation, reply_to=queued.id)]
        return [event.message.id for event in found if isinstance(event, events.AnswerStored)], found[-1].status

    live = async_to_sync(follow)()
    assert live == ([service.replay(user, conversation).results[3].id], "completed")
    ask(user, project, "third", conversation_id=conversation)
    assert async_to_sync(follow)() == live


def test_a_reply_that_is_held_by_a_stop_ends(user, project, gate):
    conversation = service.send(user, "first", scope=project).conversation_id
    queued = service.send(user, "second", conversation_id=conversation).message

    async def follow():
        stop = asyncio.create_task(service.aforce_unlock(user, conversation))
        found = [event async for event in service.follow(user, conversation, reply_to=queued.id)]
        await stop
        return found

    assert [event.status for event in async_to_sync(follow)()] == ["stopped"]


def test_following_needs_access_at_the_start_and_later(user, stranger, project, parrot, monkeypatch):
    monkeypatch.setattr(following, "CHECK_SECONDS", 0.01)
    conversation = service.send(user, "hi", scope=project).conversation_id

    async def follow(who, **options):
        async for _event in service.follow(who, conversation, **options):
            await project.members.aclear()

    for who, options in ((stranger, {}), (user, {"reply_to": 0}), (user, {})):
        assert project.members.exists()
        with pytest.raises(Refused):
            async_to_sync(follow)(who, **options)
    assert not project.members.exists()


def test_a_requests_lazy_user_can_follow(user, project, parrot):
    conversation = service.send(user, "hi", scope=project).conversation_id
    lazy = SimpleLazyObject(lambda: type(user).objects.get(pk=user.pk))

    async def first():
        async with aclosing(service.follow(lazy, conversation)) as followed:
            return await anext(followed)

    assert isinstance(async_to_sync(first)(), events.Replay)
