"""The samples of the LangGraph page, run as printed."""

import sqlite3
from contextlib import closing

import pytest

from tests.docs.manual import ROOT, blocks
from tests.hosts.newcomer import ada_at, start_project
from tests.support.script import Call
from tests.support.transcript import parts_of, text_of
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def desk(tmp_path_factory, provider):
    project = start_project(tmp_path_factory.mktemp("graph"), provider, PYTHONPATH=str(ROOT))
    project.append(blocks("quickstart.md", "python")[-1])  # `change_ticket`, which the sample uses.
    project.append(*blocks("langgraph.md", "python"))
    return project


def test_the_sample_test_passes(desk):
    assert "Found 1 test(s)" in desk.manage("test")


def test_an_approval_and_an_answer_outlast_a_killed_server(desk, provider):
    with desk.server() as server, ada_at(server) as ada:
        ada.scopes = {"graph": 1}
        waiting = ada.tab(kind="graph").say(provider.script(Call("close_ticket", reason="Put out"), "Closed."))
        assert waiting.ending() == "awaiting_approval"
        prompt = provider.script("Half an answer", provider.gate())
        writing = ada.tab(kind="graph").say(prompt)
        writing.wait_for_text("Half an answer")
        eventually(lambda: "Half" in text_of(ada.stored(writing.conversation)[1]))
        server.kill()
        with closing(sqlite3.connect(desk.folder / "db.sqlite3", isolation_level=None)) as database:
            # A lease short enough to wait for could run out while the first server still lives.
            database.execute("UPDATE chat_scopes_turn SET lease_until = '2001-01-01' WHERE live_for_id IS NOT NULL")
        server.start()

        call = parts_of(waiting.answer, "tool")[0]["toolCallId"]
        assert ada.post(waiting.conversation, f"approvals/{call}", {"approved": True}).status == 202
        _, asked, answered = ada.settled(waiting.conversation)
        assert parts_of(asked, "tool")[0]["output"] == "Closed: Put out" and text_of(answered) == "Closed."
        eventually(lambda: len(ada.stored(writing.conversation)) == 3)
        assert [message["status"] for message in ada.settled(writing.conversation)[1:]] == ["interrupted", "complete"]
        assert [message["content"] for message in provider.requests(prompt)[-1][:2]] == [prompt, "Half an answer"]
