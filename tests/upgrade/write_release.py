"""Writes `COMMIT.sql`, a database made by a release, and `COMMIT.json`, what its REST API shows of it.

It runs against that commit's package and test site, not today's. From the root of a full clone:

    git worktree add ../release 8d18956
    PYTHONPATH=../release python tests/upgrade/write_release.py 8d18956
"""

import json
import re
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.person import Person
from tests.support.provider import Provider, content
from tests.support.script import Call, Emit, Fail, Gate, responses
from tests.support.site import Site
from tests.support.transcript import text_of
from tests.support.waiting import eventually

HERE = Path(__file__).parent
COMMIT = sys.argv[1]
LATER_SETTINGS = {} if COMMIT == "6934839" else {"SCOPES": {"project": {"ATTACHMENTS": True}}}
NEVER = Gate()
ANSWERS = {
    "Note the lamp and find its manual.": [
        "Looking.",
        Call("record", text="lamp"),
        Call("cite", url="https://example.com/lamp", title="Lamp manual"),
        "Noted: **lámpa** 🔦",
    ],
    "Look up the tide.": [
        Emit("ToolCall", id="1", name="tides", input={"port": "Oban"}),
        Emit("ToolResult", id="1", output={"high": "06:10"}),
        Emit("Source", url="https://example.com/tides", title="Tide table"),
        "High water is at 06:10.",
    ],
    "Publish the notice.": [Call("publish", text="notice")],
    "Check the lamp yearly.": [Call("schedule_task", prompt="Check the lamp.", cron="0 9 1 1 *", time_zone="UTC")],
    "Ask me.": [Call("ask_user", question="Which lamp?", options=["Red", "Green"])],
    "Give me the log.": [Call("give", name="log.txt", data="bG9n"), "Here it is."],
    "Fail.": ["Half", Fail()],
    "Tell a long story.": ["Once upon a time", NEVER],
    "Ring the bell.": ["Ringing.", Call("record", text="bell", gate=NEVER)],
}


class Model(Provider):
    """Plays `ANSWERS`, and repeats any other prompt."""

    def steps_for(self, request):
        messages = request["messages"]
        if not request.get("stream"):
            return ["They counted from one." if "Count 2." in str(messages) else "An old title"]
        last = max(index for index, message in enumerate(messages) if message["role"] == "user")
        prompt = content(messages[last])
        rounds = [*responses(ANSWERS.get(prompt, [f"Heard: {prompt}"])), ["Done."]]
        return rounds[sum(message["role"] == "assistant" for message in messages[last:])]


def converse(person):
    """Leave one conversation in each state. Returns their tabs by name."""
    tabs = {name: person.tab() for name in ["tools", "summary", "branches", "mishaps", "approval", "task"]}
    tabs |= {name: person.tab() for name in ["queued", "running"]}
    tabs |= {name: person.tab(kind="notebook") for name in ["generator", "generator summary"]}

    tabs["tools"].ask("Note the lamp and find its manual.")
    tabs["generator"].ask("Look up the tide.")
    for number in range(1, 7):
        tabs["summary"].ask(f"Count {number}.")
        tabs["generator summary"].ask(f"Count {number}.")

    tab = tabs["branches"]
    tab.ask("Pick a colour.")
    person.post(tab.conversation, "retry")
    tab.ending()
    tab.ask("Red?")
    person.post(tab.conversation, f"messages/{tab.messages[2]['id']}/edit", {"content": "Green?"})
    tab.ending()

    tab = tabs["mishaps"]
    tab.say("Fail.").ending()
    tab.say("Tell a long story.").wait_for_text("Once upon a time")
    tab.stop().ending()

    tabs["approval"].say("Publish the notice.").ending()

    tab = tabs["task"]
    tab.say("Check the lamp yearly.").ending()
    person.post(tab.conversation, f"approvals/{tab.answer['parts'][0]['toolCallId']}", {"approved": True})
    tab.ending()
    person.api("POST", f"tasks/{tab.messages[1]['parts'][0]['output']['id']}/run/")
    tab.ending()

    tab = tabs["queued"]
    tab.say("Tell a long story.", clientId="story").wait_for_text("Once upon a time")
    tab.say("And the moral?").sync()
    eventually(lambda: text_of(person.stored(tab.conversation)[1]))

    tabs["running"].say("Ring the bell.").expect("connected")
    eventually(lambda: "bell" in person.entries())
    eventually(lambda: all(row["title"] for kind in ("project", "notebook") for row in person.conversations(kind)))
    return tabs


def use_later_features(person):
    """What the first release lacks: files, questions, a denial's reason, feedback and withdrawals."""
    tabs = {name: person.tab() for name in ["files", "question", "denial"]}
    tab = tabs["files"]
    tab.ask("Read this.", files=[person.upload("tides.txt", b"High water 06:10").json["id"]])
    tab.ask("Give me the log.")
    for number in range(1, 5):
        tab.ask(f"Count {number}.")
    rating = {"rating": "down", "comment": "Too terse"}
    person.api("PUT", f"conversations/{tab.conversation}/messages/{tab.answer['id']}/feedback/", rating)

    tabs["question"].say("Ask me.").ending()

    tab = tabs["denial"]
    tab.say("Publish the notice.").ending()
    denial = {"approved": False, "reason": "Not yet"}
    person.post(tab.conversation, f"approvals/{tab.answer['parts'][0]['toolCallId']}", denial)
    tab.ending()
    return tabs


def shown(person, conversation):
    route = f"conversations/{conversation}/"
    lists = {name: person.get(f"{route}{name}/")["results"] for name in ("messages", "activity", "tasks")}
    return {"conversation": person.get(route), **lists}


def dump(site):
    site.execute("DELETE FROM django_session")
    with closing(sqlite3.connect(site.database_name)) as connection:
        sql = "\n".join(connection.iterdump())
    # The tracebacks of failed turns name files. Keep each path from its package on.
    return re.sub(r'File "[^"]*?/(?:site-packages/|(?=chat_scopes/|tests/|python3[.\d]+/(?!site-)))', 'File "', sql)


with tempfile.TemporaryDirectory() as folder, Model() as model:
    model.gates[NEVER.name] = NEVER
    with Site(folder, model, chat={"CONTEXT_MESSAGES": 8, "UPKEEP": False, **LATER_SETTINGS}) as site:
        with site.server() as server, Person(server) as person:
            tabs = (use_later_features(person) if LATER_SETTINGS else {}) | converse(person)
            server.kill()
        # With a broker that no worker reads, a turn stays pending.
        with site.server(chat={"RUNNER": "celery"}, settings={"CELERY_BROKER_URL": "memory://"}) as person.server:
            tabs["pending"] = person.tab().say("Is anyone there?")
            tabs["pending"].expect("connected")
            conversations = {name: shown(person, tab.conversation) for name, tab in tabs.items()}
            tabs["pending"].close()
        (HERE / f"{COMMIT}.sql").write_text(dump(site) + "\n")
        release = {"user": person.name, "scopes": person.scopes, "conversations": conversations}
        release["files"] = {path.name: path.read_text() for path in site.folder.glob("chat-files/*")}
        (HERE / f"{COMMIT}.json").write_text(json.dumps(release, indent=1, ensure_ascii=False) + "\n")
