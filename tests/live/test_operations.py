"""What an operator sees and sets."""

from contextlib import suppress

import pytest
from websockets.exceptions import ConnectionClosed

from tests.support.script import Call, Fail
from tests.support.waiting import eventually


def test_logs_carry_ids_and_no_text(alice, server, provider):
    tab = alice.tab()
    steps = ["CONFIDENTIAL answer", Call("record", text="CONFIDENTIAL argument")]
    tab.ask("CONFIDENTIAL prompt " + provider.script(*steps, title=["CONFIDENTIAL title"]))
    ids = [tab.conversation, tab.answer["workflowId"], tab.answer["parts"][1]["jobId"]]
    for steps in (["CONFIDENTIAL half", Fail()], [Call("record", wrong="CONFIDENTIAL argument"), None] * 3):
        assert tab.say("CONFIDENTIAL prompt " + provider.script(*steps)).ending() == "turn_failed"
    tab.refused("message", content=["CONFIDENTIAL list"])
    tab.say(provider.script(gate := provider.gate()))
    gate.wait_for_arrival()
    tab.stop(reason="CONFIDENTIAL reason").ending()
    eventually(lambda: server.log.count(tab.answer["workflowId"]) >= 2)
    assert any(all(id in line for id in ids) for line in server.log.splitlines())
    assert "CONFIDENTIAL" not in server.log


def test_a_busy_sqlite_file_does_not_end_the_heartbeat(site, join, provider):
    first, second = provider.gate(), provider.gate()
    impatient = {"DATABASES": {"default": {"OPTIONS": {"timeout": 3}}}}
    with site.server(chat={"UPKEEP": False}, settings=impatient) as server:
        person = join(server)
        tab = person.tab(kind="notebook").say(provider.script("Before", first, " and after.", second))
        tab.wait_for_text("Before")
        with site.write_lock():
            eventually(lambda: "heartbeat failed" in server.log)
        first.open()
        eventually(lambda: site.execute("SELECT id FROM chat_scopes_turn WHERE draft LIKE '%Before and after.%'"))
        second.open()
        assert tab.ending() == "completed"


def test_a_frame_of_many_megabytes_is_refused_unparsed(pairs, join):
    tab = join(pairs("sqlite").far.start()).tab()  # uvicorn lets 16 MB through unless told otherwise.
    tab.socket.send("[" * 10_000_000)
    assert tab.read()["status"] == "too_large"
    assert tab.ask("x") == "ok"


@pytest.mark.parametrize(
    ("program", "flags"),
    [
        ("daphne", ["--websocket-max-message-size", "1300000", "--websocket-max-frame-size", "1300000"]),
        ("uvicorn", ["--ws-max-size", "1300000"]),
    ],
)
def test_the_servers_flag_bounds_a_frame_and_lets_the_longest_message_in(site, join, program, flags):
    with site.server(program, flags=flags) as server:
        person = join(server)
        tab = person.tab()
        with suppress(ConnectionClosed):
            tab.socket.send("x" * 1_300_001)
        assert tab.close_code() in (1009, None) and not tab.frames
        assert person.tab(kind="notebook").ask("🧪" * 100_000) == "ok"  # Twelve bytes each, as JSON escapes.
