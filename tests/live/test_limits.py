"""The limits at their defaults, counted across two processes on each database, and the limits on time."""

import json

from tests.support.script import Call, words
from tests.support.transcript import parts_of
from tests.support.waiting import eventually


def flood(tabs, count, content="x", **fields):
    """Send from all tabs at once and return the refusals."""
    for number in range(count):
        tabs[number % len(tabs)].say(content, clientId=f"flood-{number}", **fields)
    for tab in tabs:
        tab.send("ping")
    for tab in tabs:
        while tab.read()["type"] != "pong":
            pass
    return [frame for tab in tabs for frame in tab.of_type("error")]


def test_the_queue_holds_twenty(carla, pair, provider):
    gate = provider.gate()
    first = carla.tab().say(provider.script("Busy", gate))
    first.wait_for_text("Busy")
    tabs = [carla.tab(server) for server in (pair.near, pair.far) * 2]
    refusals = flood(tabs, 28, conversationId=first.conversation)
    assert [frame["status"] for frame in refusals] == ["rate_limited"] * 8 and "20" in refusals[0]["message"]
    queued = {m["clientId"] for m in carla.stored(first.conversation) if m["status"] == "queued"}
    assert len(queued) == 20 and queued.isdisjoint(frame["clientId"] for frame in refusals)
    gate.open()
    assert len(carla.settled(first.conversation)) == 23


def test_a_user_runs_ten_turns_at_once(carla, pair, join, provider):
    gate, idle = provider.gate(), carla.tab()
    idle.ask("x")
    tabs = [carla.tab(server) for server in (pair.near, pair.far) * 7]
    refusals = flood(tabs, 14, provider.script(gate, "Done."))
    assert [frame["status"] for frame in refusals] == ["rate_limited"] * 4 and "10" in refusals[0]["message"]
    assert len(carla.conversations()) == 11
    assert carla.post(idle.conversation, "retry").status == 429
    assert join(pair.near).tab().ask("x") == "ok"
    gate.open()
    assert next(tab for tab in tabs if tab.turn).ending() == "completed"
    assert idle.ask("x") == "ok"


def test_a_user_sends_sixty_messages_a_minute(carla, pair, provider):
    gate = provider.gate()
    tabs = [carla.tab(server, kind="notebook").say(provider.script(gate)) for server in (pair.near, pair.far) * 2]
    gate.wait_for_arrival(4)
    refusals = flood(tabs, 64)
    assert [frame["status"] for frame in refusals] == ["rate_limited"] * 8 and "60" in refusals[0]["message"]
    assert 0 < refusals[0]["retryAt"] - refusals[0]["timestamp"] <= 61_000

    kept = next(message for message in carla.stored(tabs[0].conversation) if message["clientId"])
    assert carla.tab(kind="notebook").say("x", clientId=kept["clientId"]).expect("message")
    for tab in tabs:
        assert carla.api("DELETE", f"conversations/{tab.conversation}/").status == 204
    assert carla.tab().refused("message", content="x")["status"] == "rate_limited"

    pair.site.execute("UPDATE chat_scopes_allowance SET resets_at = 0 WHERE used = 60")  # The minute is over.
    assert [carla.tab().ask("x") for _ in range(2)] == ["ok", "ok"]


def test_a_message_over_the_limit_stores_nothing(alice):
    tab = alice.tab(kind="notebook")
    refusal = tab.refused("message", content="x" * 100_001, clientId="big")
    assert (refusal["status"], refusal["clientId"]) == ("too_large", "big") and "100000" in refusal["message"]
    assert alice.conversations("notebook") == []
    assert tab.ask("x" * 100_000, clientId="big") == "ok"


def test_tool_data_is_cut_for_clients_unless_it_awaits_approval(alice, provider):
    long = "x" * 30_000
    prompt = provider.script(Call("echo", value=long), None, Call("publish", text=long))
    tab = alice.tab().say(prompt)
    assert tab.ending() == "awaiting_approval"
    echo, publish = parts_of(alice.stored(tab.conversation)[-1], "tool")
    assert echo["truncated"] and all(19_000 < len(echo[key]) <= 20_000 for key in ("input", "output"))
    assert publish["input"] == {"text": long}
    assert provider.requests(prompt)[-1][-1]["content"] == long
    jobs = alice.get(f"conversations/{tab.conversation}/activity/")["results"]
    assert long not in json.dumps([job for job in jobs if job["name"] == "echo"])


def test_a_huge_code_block_is_not_highlighted(alice, provider):
    tab = alice.tab(kind="notebook")
    for lines, highlighted in [(10, True), (7000, False)]:
        tab.ask(provider.script("```python\n" + "a < 1\n" * lines + "```"))
        html = tab.answer["parts"][0]["html"]
        assert ("<span" in html) is highlighted and "&lt;" in html


def test_silence_times_out(site, join, provider):
    with site.server(chat={"MAX_SILENCE_SECONDS": 5}) as hurried:
        person, gate, kinds = join(hurried), provider.gate(), ("project", "notebook")
        for kind in kinds:  # A first turn imports the SDK, which counts as silence.
            person.tab(kind=kind).say("x").ending()
        talking = person.tab().say(provider.script(*words(60, 0.1)))
        silent = [person.tab(kind=kind).say(provider.script("Begun", gate)) for kind in kinds]
        blocked = person.tab().say(provider.script(Call("record", text="x", gate=provider.gate())))
        assert [tab.ending() for tab in (*silent, blocked)] == ["turn_timeout"] * 3
        assert talking.ending() == "completed"
        eventually(lambda: len(gate.hang_ups) == 2)

        assert [tab.text for tab in silent] == ["Begun"] * 2
        assert [(part["state"], part["failure"]) for part in blocked.answer["parts"]] == [("interrupted", "timeout")]
        assert "silent for 5 seconds" in blocked.answer["error"]["message"]
        assert [tab.ask("x") for tab in (*silent, blocked)] == ["ok"] * 3


def test_an_endless_answer_times_out(site, join, provider):
    with site.server(chat={"MAX_TURN_SECONDS": 5}) as hurried:
        tab = join(hurried).tab().say(provider.script(*words(600, 0.1)))
        assert tab.ending() == "turn_timeout" and "at most 5 seconds" in tab.answer["error"]["message"]
        assert tab.ask("x") == "ok"
