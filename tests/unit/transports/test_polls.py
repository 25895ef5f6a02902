import asyncio
import threading

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from chat_scopes import service
from chat_scopes.models import Conversation
from chat_scopes.policy import limits
from chat_scopes.service import polls
from chat_scopes.streaming import polling
from tests.support.poller import Poller
from tests.support.transcript import essence, outline
from tests.support.waiting import eventually


@pytest.fixture
def tab(threads, client, user, project, configure):
    """Its agent writes the prompt, and then waits for `tab.gate` if that is "wait"."""

    def api(method, route, data):
        response = getattr(client, method.lower())(f"/chat/api/{route}", data, content_type="application/json")
        assert response.status_code in (200, 202), response.content
        return response.json()

    async def agent(context):
        yield f"**{context.prompt}**"
        while context.prompt == "wait" and not tab.gate.is_set():  # noqa: ASYNC110 (Another thread sets it.)
            await asyncio.sleep(0.01)
        yield " done"

    configure(agent=agent, MAX_READS_PER_SECOND=1000)
    client.force_login(user)
    tab = Poller(api, project.pk)
    tab.gate = threading.Event()
    return tab


def test_a_turn_and_the_one_queued_behind_it_arrive_as_on_a_socket(tab, threads, monkeypatch):
    monkeypatch.setattr(polling, "LINGER_SECONDS", 0.2)
    tab.say("wait").wait_for_text("wait")
    assert tab.answer["parts"][0]["blocks"][0].startswith("<p") and tab.poll()["waitMs"] == polls.RUNNING_MS
    late = Poller(tab.api, tab.scope, tab.conversation)
    late.expect("connected")
    tab.say("next").gate.set()
    for each in (tab, late):
        assert [each.ending(), each.ending()] == ["completed"] * 2
        assert essence(each.messages) == tab.api("GET", f"conversations/{tab.conversation}/messages/", None)["results"]
    eventually(lambda: not threads.bus.listeners)


def test_a_title_comes_once_and_a_clear_ends_the_open_turn(tab, user):
    tab.say("wait").wait_for_text("wait")
    service.rename(user, tab.conversation, "Private title")
    tab.read_until(lambda frame: frame["type"] == "info" and frame["data"]["title"] == "Private title")
    assert not tab.unread and tab.poll()["frames"] == []
    service.clear(user, tab.conversation)
    assert tab.ending() == "stopped" and tab.messages == []


def test_an_idle_poll_takes_one_query_of_ours_and_comes_less_and_less_often(tab, client, threads):
    tab.say("hi").ending()
    eventually(lambda: not threads.bus.writers and not tab.poll()["frames"])
    assert tab.poll()["waitMs"] == polls.LIVELY_MS
    Conversation.objects.update(updated_at="2020-01-01T00:00Z")
    threads.readers_loop.submit = None  # No other thread takes part.
    with CaptureQueriesContext(connection) as queries:
        page = client.get(f"/chat/api/conversations/{tab.conversation}/poll/", {"after": tab.after}).json()
    assert page == {"frames": [], "after": tab.after, "waitMs": polls.IDLE_MS}
    assert sum("chat_scopes_" in query["sql"] for query in queries) == 1


def test_a_member_who_is_removed_from_a_quiet_conversation_learns_it_within_two_seconds(
    tab, client, configure, user, stranger, project
):
    configure(share_with=lambda scope, user: scope.members.all())
    project.members.add(stranger)
    tab.say("hi").ending()
    service.share(user, tab.conversation, stranger, "reader")
    Conversation.objects.update(updated_at="2020-01-01T00:00Z")
    client.force_login(stranger)
    eventually(lambda: not tab.poll()["frames"])
    assert tab.poll()["waitMs"] < 2000
    service.unshare(user, tab.conversation, stranger)
    assert client.get(f"/chat/api/conversations/{tab.conversation}/poll/", {"after": tab.after}).status_code == 404


def test_a_long_replay_counts_as_several_reads(tab, client, configure, monkeypatch):
    tab.say("hi").ending()
    configure(MAX_READS_PER_SECOND=1)
    monkeypatch.setattr(limits, "BYTES_PER_READ", 1)
    url = f"/chat/api/conversations/{tab.conversation}/poll/"
    assert [client.get(url).status_code for _ in range(2)] == [200, 429]


def test_a_cursor_that_is_not_understood_gives_a_replay(tab, client):
    other = Poller(tab.api, tab.scope).say("other")
    tab.say("hi").ending()
    conversation = Conversation.objects.get(uuid=tab.conversation)
    sign = polls._signer(conversation).sign_object
    of_another_release, from_before_a_restore = sign({"version": 1}), sign([10**6, 0, [0, []], None])
    forged = ["1.0", ":", "\0", "é:é", "9" * 5000, tab.after[1:], tab.after[:-1], f".{tab.after}"]
    for after in ("", *forged, other.after, of_another_release, from_before_a_restore):
        page = client.get(f"/chat/api/conversations/{tab.conversation}/poll/", {"after": after}).json()
        assert page["frames"][0]["type"] == "conversation_loaded"
        shown = [frame["data"] for frame in page["frames"] if frame["type"] == "history_message"]
        assert outline(shown) == outline(tab.messages)


def test_each_poll_checks_the_login_and_access_and_replays_are_paced(tab, client, configure, user, stranger, project):
    tab.say("wait").wait_for_text("wait")
    url = f"/chat/api/conversations/{tab.conversation}/poll/"

    def status():
        return client.get(url, {"after": tab.after}).status_code

    configure(MAX_READS_PER_SECOND=1)
    eventually(lambda: client.get(url).status_code == 429)
    assert status() == 200
    project.members.set([stranger])
    assert status() == 404
    client.force_login(stranger)
    assert status() == 404
    client.logout()
    assert status() == 403


def test_every_tab_learns_that_a_turn_is_steered_and_that_this_is_called_off(
    threads, client, user, project, monkeypatch
):
    monkeypatch.setattr(threads.runner, "launch", lambda live: None)  # So the turn stays live.

    def poll(after=""):
        page = client.get(f"/chat/api/conversations/{conversation}/poll/", {"after": after}).json()
        messages = [frame["data"] for frame in page["frames"] if frame["type"] in ("message", "history_message")]
        return {each["steered"] for each in messages if each["status"] == "streaming"}, page["after"]

    client.force_login(user)
    conversation = service.send(user, "first", scope=project).conversation_id
    service.send(user, "second", conversation_id=conversation)
    before, cursor = poll()
    service.steer(user, conversation)
    (told, cursor), (reloaded, _) = poll(cursor), poll()
    service.withdraw(user, conversation, service.replay(user, conversation).results[-1].id)
    assert [before, told, reloaded, poll(cursor)[0]] == [{False}, {True}, {True}, {False}]
