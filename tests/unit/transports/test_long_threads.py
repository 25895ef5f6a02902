"""What one request of the AI SDK or AG-UI reads of a long chat."""

import json

import pytest
from asgiref.sync import async_to_sync

from chat_scopes.models import Conversation
from chat_scopes.runtime import pacing
from chat_scopes.store import replies, transcript
from tests.unit.conftest import ask

TEXTS = [text for number in range(1, 6) for text in (f"Q{number}", f"Q{number} #{number}")]


@pytest.fixture
def thread(threads, parrot, user, project, async_client, monkeypatch):
    """Ten messages, of which a page takes four: it has room for five, and must begin with a prompt."""
    monkeypatch.setattr(replies, "PAGE", 5)
    for prompt in TEXTS[::2]:
        ask(user, project, prompt, conversation_id=Conversation.objects.values_list("uuid", flat=True).first())
    async_client.force_login(user)
    return str(Conversation.objects.get().uuid)


@pytest.fixture
def ag_ui(thread, async_client, project):
    """Makes a run, and returns its last snapshot, if it has one."""

    @async_to_sync
    async def run(messages=(), **props):
        request = {"threadId": thread, "runId": str(len(messages)), "messages": messages, "forwardedProps": props}
        url = f"/chat/api/project/scopes/{project.pk}/ag-ui/"
        response = await async_client.post(url, request, "application/json")
        content = b"".join([piece async for piece in response]) if response.streaming else response.content
        events = [json.loads(line[6:]) for line in content.splitlines() if line.startswith(b"data: ")]
        assert events[-1]["type"] == "RUN_FINISHED"
        return next((event["messages"] for event in reversed(events) if event["type"] == "MESSAGES_SNAPSHOT"), None)

    return run


@pytest.fixture
def ai_sdk(thread, async_client, project):
    url = f"/chat/api/project/scopes/{project.pk}/ai-sdk/{thread}/"
    return lambda **query: async_to_sync(async_client.get)(url, query)


def pages(read):
    found = [read()]
    while before := found[0][0].get("metadata", {}).get("before"):
        found.insert(0, read(before=before))
    return found


def test_the_ai_sdk_gets_a_page_that_leads_to_the_one_before(ai_sdk):
    texts = [[sent["parts"][-1]["text"] for sent in page] for page in pages(lambda **query: ai_sdk(**query).json())]
    assert texts == [TEXTS[:2], TEXTS[2:6], TEXTS[6:]]
    assert ai_sdk(before="x").status_code == 400


def test_ag_ui_gets_a_page_that_leads_to_the_one_before(ag_ui):
    assert [[message["content"] for message in page] for page in pages(ag_ui)] == [TEXTS[:2], TEXTS[2:6], TEXTS[6:]]


def test_a_page_of_large_messages_is_shorter_but_has_a_prompt_and_its_reply(ag_ui, monkeypatch):
    monkeypatch.setattr(transcript, "PAGE_CHARACTERS", 1)
    assert [[message["content"] for message in page] for page in pages(ag_ui)][-2:] == [TEXTS[6:8], TEXTS[8:]]


def test_a_client_that_is_up_to_date_keeps_its_older_messages(ag_ui):
    held = [message for page in pages(ag_ui) for message in page]
    assert ag_ui([*held, {"id": "next", "role": "user", "content": "Q6"}]) is None
    behind = ag_ui([{"id": "last", "role": "user", "content": "Q7"}])
    assert [message["content"] for message in behind] == ["Q6", "Q6 #6", "Q7", "Q7 #7"]
    assert behind[0]["metadata"] == {"before": "10"}


def test_a_long_page_is_paid_for_before_it_is_read(threads, ai_sdk, configure, user, monkeypatch):
    configure(MAX_READS_PER_SECOND=1)
    monkeypatch.setattr(transcript, "PAGE", 1)
    monkeypatch.setattr("chat_scopes.policy.limits.time", type("Clock", (), {"monotonic": lambda: 100.0}))
    read = []
    monkeypatch.setattr(replies, "history", lambda *page: read.append(page))
    pacing.REQUESTS.wait(user.pk, reads=2)  # This leaves one for the request, and none for its page.
    assert (ai_sdk().json()["status"], read) == ("rate_limited", [])
