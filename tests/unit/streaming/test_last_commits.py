"""A subscription gets a new prompt and its empty answer from their writer, and reads the database for all else."""

import asyncio
import threading
from contextlib import closing
from uuid import uuid4

import pytest
from asgiref.sync import async_to_sync

from chat_scopes import ApprovalRequest, service
from chat_scopes.models import Conversation
from chat_scopes.service import following, sending
from chat_scopes.service.access import ScopeRef
from chat_scopes.store import updates
from chat_scopes.store.updates import Changes, Cursor
from chat_scopes.streaming import events, hub
from chat_scopes.streaming.bus import LastCommits
from tests.support.waiting import PATIENCE, eventually
from tests.unit.conftest import ask


@pytest.fixture
def post(threads, user, project, configure):
    """The answer to "hold" stays empty until the test ends."""
    released = threading.Event()

    async def agent(context):
        if context.prompt.endswith("hold"):
            await asyncio.to_thread(released.wait, PATIENCE)
        yield ApprovalRequest(id="call", name="delete", input={}) if context.prompt == "delete" else "Hello."

    def post(content, conversation_id=None, **options):
        about = ScopeRef("project", str(project.pk))
        return sending.post(user, content, about, conversation_id, uuid4().hex, **options)

    configure(agent=agent)
    yield post
    released.set()


def offered(threads, posted):
    return threads.bus.last_commits.leading(posted.conversation.uuid, posted.cursor, posted.conversation.version)


def test_what_a_send_offers_is_what_the_database_holds(threads, post, user, project, configure):
    first = post("hold")
    assert offered(threads, first) == updates.after(first.conversation.pk, first.cursor)

    earlier = ask(user, project).workflow_id
    configure(models={"small": {"LLM": "test"}}, attachments=True)
    conversation = Conversation.objects.get(turns__uuid=earlier)
    file = service.upload(user, "notes.txt", b"Notes.", scope=project)
    later = post("hold", conversation.uuid, context={"row": 3}, files=[file.id], model="small", time_zone="Asia/Tokyo")
    assert offered(threads, later) == updates.after(conversation.pk, later.cursor)


@pytest.mark.parametrize("besides", ["a waiting call", "a queue", "a member"])
def test_a_send_offers_nothing_if_there_is_more_to_tell(besides, threads, post, user, stranger, project, configure):
    conversation_id = post({"a waiting call": "delete", "a queue": "hold", "a member": "hi"}[besides]).conversation.uuid
    if besides == "a queue":
        post("queued", conversation_id)
        service.force_unlock(user, conversation_id)
    else:
        service.wait(user, conversation_id, timeout=PATIENCE)
    if besides == "a member":
        configure(share_with=lambda scope, user: scope.members.all())
        project.members.add(stranger)
        service.share(user, conversation_id, stranger, "reader")
    posted = post("hold", conversation_id)
    assert posted.receipt.message.status == "complete"
    assert offered(threads, posted) is None


def test_a_subscription_that_begins_after_the_answer_needs_no_poll_to_see_it(post, user, monkeypatch):
    monkeypatch.setattr(hub, "POLL_SECONDS", 3600)
    posted = post("hi")
    service.wait(user, posted.conversation.uuid, timeout=PATIENCE)

    async def stored_answer():
        with closing(following.subscribe(user.pk, posted.conversation, posted.cursor)) as subscription:
            asked = asyncio.ensure_future(subscription.catch_up(posted.conversation.version))
            await asyncio.sleep(0)
            async for event in subscription:
                if isinstance(event, events.AnswerStored):
                    break
        await asked
        return event.message

    assert async_to_sync(asyncio.wait_for)(stored_answer(), PATIENCE).text == "Hello."


def test_a_prompt_leaves_memory_with_its_turn_if_another_process_has_deleted_it(threads, post, user, monkeypatch):
    posted = post("hold")
    assert offered(threads, posted)
    monkeypatch.setattr(threads.bus, "announce", lambda *news: None)
    service.delete(user, posted.conversation.uuid)
    eventually(lambda: not threads.bus.writers)
    assert offered(threads, posted) is None


def test_changes_are_offered_only_from_their_cursor_and_until_a_later_commit():
    commits, key, before = LastCommits(), uuid4(), Cursor(3, 0, "Title")
    written = Changes(since=3, cursor=Cursor(5, 0, "Title"), messages=[])
    commits.note(key, 5, written)
    commits.note(key, 5)
    assert commits.leading(key, before, 5) is written
    for cursor in (None, Cursor(2, 0, "Title"), Cursor(4, 0, "Title"), Cursor(3, 1, "Title"), Cursor(3, 0, "")):
        assert commits.leading(key, cursor, 5) is None
    assert commits.leading(key, before, 0) is commits.leading(key, before, 6) is None
    commits.note(key, 6)
    commits.note(key, 5, written)
    assert commits.leading(key, before, 5) is None
