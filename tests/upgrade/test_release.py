"""A database written by the first release is migrated, and everything in it opens and carries on.

`write_release.py` made each release's two files, and shows what was said in each conversation.
"""

import json
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from tests.support.person import Person
from tests.support.provider import Provider, content
from tests.support.site import Site
from tests.support.transcript import outline, parts_of, text_of
from tests.support.waiting import eventually

HERE = Path(__file__).parent
# These are worked out at each reading, by today's renderer and from today's date.
NOT_STORED = {"html", "nextRuns"}


def shown_by(commit):
    return json.loads(
        (HERE / f"{commit}.json").read_text("utf-8"),
        object_pairs_hook=lambda pairs: {key: value for key, value in pairs if key not in NOT_STORED},
    )


RELEASE = shown_by("6934839")
IDS = {name: shown["conversation"]["conversationId"] for name, shown in RELEASE["conversations"].items()}

# Make the downtime one minute long, whatever today's date is, and have the task fall due in it.
DOWNTIME = """
UPDATE chat_scopes_turn SET created_at = datetime('now', '-1 minute'), lease_until = datetime('now', '-30 seconds')
WHERE live_for_id IS NOT NULL;
UPDATE chat_scopes_task SET due_at = 1000 * strftime('%s', 'now', '-30 seconds');
"""


class Listener(Provider):
    """Answers "ok" to any history that is well formed, and keeps what each turn sent."""

    def __init__(self):
        super().__init__()
        self.histories = []

    def steps_for(self, request):
        if request.get("stream"):
            self.histories.append([message for message in request["messages"] if message["role"] != "system"])
        return super().steps_for(request)

    def history_with(self, text):
        """The messages of the latest request that holds this text."""
        return next(history for history in reversed(self.histories) if text in str(history))


def texts(history):
    return [content(message) for message in history]


@contextmanager
def upgraded(folder, model, *, staging="", **chat):
    """Migrate a copy of the old database, serve it, and sign in as its user."""
    with closing(sqlite3.connect(folder / "site.sqlite3")) as connection:
        connection.executescript((HERE / "6934839.sql").read_text("utf-8") + staging)
    with Site(folder, model, chat=chat) as site, Person(site.server()) as person:
        person.name, person.scopes = RELEASE["user"], RELEASE["scopes"]
        person.csrf = person.lever("login", name=person.name)
        yield person


@pytest.fixture(scope="module")
def model():
    with Listener() as model:
        yield model


@pytest.fixture(scope="module")
def reader(tmp_path_factory, model):
    """With upkeep off, nothing changes the old rows."""
    with upgraded(tmp_path_factory.mktemp("reading"), model, UPKEEP=False) as person:
        yield person


@pytest.fixture(scope="module")
def owner(tmp_path_factory, model):
    with upgraded(tmp_path_factory.mktemp("talking"), model, staging=DOWNTIME) as person:
        yield person


def limited_to(old, new):
    """`new` without the keys that `old` lacks, since a release may add keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: limited_to(old[key], value) for key, value in new.items() if key in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [limited_to(*pair) for pair in zip(old, new, strict=True)]
    return new


@pytest.mark.parametrize("name", IDS)
def test_a_conversation_reads_as_it_did(reader, name):
    old, route = RELEASE["conversations"][name], f"conversations/{IDS[name]}/"
    new = {part: reader.get(f"{route}{part}/")["results"] for part in ("messages", "activity", "tasks")}
    new["conversation"] = reader.get(route)
    assert limited_to(old, new) == old


def test_conversations_are_listed_and_found(reader):
    listed = reader.conversations("project") + reader.conversations("notebook")
    assert {row["conversationId"] for row in listed} == set(IDS.values())
    assert [row["conversationId"] for row in reader.conversations(query="?q=manual")] == [IDS["tools"]]
    (hit,) = reader.get("conversations/?q=L%C3%81MPA")["results"]
    assert "Noted: lámpa 🔦" in hit["snippet"] and not hit["unread"]
    assert [row["conversationId"] for row in reader.get("conversations/?marked=true")["results"]] == [IDS["approval"]]


def carry_on(owner, model, name, kind="project"):
    """Send one more prompt, and return the history that the model was given before it."""
    prompt = f"Carry on with {name}."
    assert owner.tab(kind=kind).load(IDS[name]).ask(prompt) == "ok"
    *history, last = model.history_with(prompt)
    assert content(last) == prompt
    return history


def test_the_model_gets_old_tool_calls_and_their_results(owner, model):
    history = carry_on(owner, model, "tools")
    assert texts(history) == [
        "Note the lamp and find its manual.",
        "Looking.",
        "recorded lamp",
        "cited",
        "Noted: **lámpa** 🔦",
    ]
    calls = [call["function"] for call in history[1]["tool_calls"]]
    assert [(call["name"], json.loads(call["arguments"])) for call in calls] == [
        ("record", {"text": "lamp"}),
        ("cite", {"url": "https://example.com/lamp", "title": "Lamp manual"}),
    ]
    assert owner.entries().count("lamp") == 1


def test_a_generator_gets_its_old_history(owner, model):
    assert texts(carry_on(owner, model, "generator", "notebook")) == ["Look up the tide.", "High water is at 06:10."]


@pytest.mark.parametrize(
    ("name", "kind", "stored"),
    [("summary", "project", "They counted from one."), ("generator summary", "notebook", "Assistant: Heard: Count 4.")],
)
def test_an_old_summary_stands_in_for_what_it_covers(owner, model, name, kind, stored):
    summary, *rest = texts(carry_on(owner, model, name, kind))
    assert stored in summary
    assert rest == [text for number in (5, 6) for text in (f"Count {number}.", f"Heard: Count {number}.")]


def test_both_branches_carry_on(owner, model):
    start = ["Pick a colour.", "Heard: Pick a colour."]
    assert texts(carry_on(owner, model, "branches")) == [*start, "Green?", "Heard: Green?"]
    red, _ = owner.stored(IDS["branches"])[2]["versions"]
    assert owner.post(IDS["branches"], f"messages/{red}/select").status == 204
    assert texts(carry_on(owner, model, "branches")) == [*start, "Red?", "Heard: Red?"]


def test_a_conversation_carries_on_after_a_failed_and_a_stopped_answer(owner, model):
    assert texts(carry_on(owner, model, "mishaps"))[-2:] == ["Tell a long story.", "Once upon a time"]


def test_a_waiting_call_is_approved_and_runs_once(owner, model):
    tab = owner.tab().load(IDS["approval"])
    (call,) = parts_of(tab.answer, "tool")
    assert owner.post(tab.conversation, f"approvals/{call['toolCallId']}", {"approved": True}).status == 202
    assert tab.ending() == "completed" and owner.entries().count("notice") == 1
    assert texts(model.history_with("Publish the notice.")) == ["Publish the notice.", "", "published notice"]


def test_a_task_that_fell_due_fires_and_keeps_its_old_run(owner, model):
    (task,) = RELEASE["conversations"]["task"]["tasks"]
    runs = f"tasks/{task['id']}/runs/"
    eventually(lambda: [run["status"] for run in owner.get(runs)["results"]] == ["completed"] * 2)
    assert texts(model.history_with("Check the lamp yearly."))[-3:] == [
        "Check the lamp.",
        "Heard: Check the lamp.",
        "Check the lamp.",
    ]


def test_a_queued_message_is_answered_and_a_repeated_one_is_known(owner, model):
    messages = owner.settled(IDS["queued"])
    assert outline(messages)[1:] == [
        ("assistant", "interrupted", "Once upon a time"),
        ("assistant", "complete", "ok"),
        ("user", "complete", "And the moral?"),
        ("assistant", "complete", "ok"),
    ]
    assert texts(model.history_with("And the moral?"))[:2] == ["Tell a long story.", "Once upon a time"]
    assert owner.get("sent/?clientId=story")["message"] == messages[0]


def test_a_turn_that_was_killed_in_a_tool_is_continued_without_running_it_again(owner, model):
    _, killed, continuation = owner.settled(IDS["running"])
    assert (killed["status"], text_of(killed), text_of(continuation)) == ("interrupted", "Ringing.", "ok")
    prompt, text, result, *_ = texts(model.history_with("Ring the bell."))
    assert (prompt, text) == ("Ring the bell.", "Ringing.") and "interrupted" in result.lower()
    assert owner.entries().count("bell") == 1


def test_a_pending_turn_is_run(owner, model):
    assert outline(owner.settled(IDS["pending"])) == [
        ("user", "complete", "Is anyone there?"),
        ("assistant", "complete", "ok"),
    ]
    assert texts(model.history_with("Is anyone there?")) == ["Is anyone there?"]
