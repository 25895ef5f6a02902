"""What is stored, on each database."""

import json
from urllib.parse import quote

import pytest

from tests.support.script import Call, Emit, Fail
from tests.support.transcript import essence, outline, parts_of, text_of
from tests.support.waiting import eventually

ODD, MENDED = "nul\x00 half\ud83d 🧪 ß 漢 \\u0000 '%_\"", "nul\ufffd half\ufffd 🧪 ß 漢 \\u0000 '%_\""


def texts(messages):
    return [text_of(message) for message in messages]


def test_odd_text_from_the_user_is_mended(carla, provider):
    tab = carla.tab()
    tab.ask(ODD, clientId=ODD)
    assert texts(carla.stored(tab.conversation)) == [MENDED, "ok"]
    assert carla.tab().say(ODD, clientId=ODD).expect("message")["data"]["id"] == tab.messages[0]["id"]
    assert carla.api("PATCH", f"conversations/{tab.conversation}/", {"title": ODD}).json["title"] == MENDED
    assert carla.post(tab.conversation, f"messages/{tab.messages[0]['id']}/edit", {"content": ODD * 2}).status == 202
    assert tab.ending() == "completed" and text_of(tab.messages[0]) == MENDED * 2
    tab.say(provider.script("Busy", provider.gate())).wait_for_text("Busy")
    assert tab.stop(reason=ODD * 100).ending() == "stopped"


def test_odd_text_from_the_model_and_its_tools_is_mended(carla, provider):
    calls = [Call("parse", document=json.dumps({ODD: [ODD]})), Call("cite", url="https://example.com/", title="\x00")]
    tab = carla.tab()
    assert tab.ask(provider.script(ODD, *calls, ODD, title=[ODD])) == MENDED * 2
    assert parts_of(tab.answer, "tool")[0]["output"] == {MENDED: [MENDED]}
    assert parts_of(tab.answer, "source")[0]["title"] == "\ufffd"
    assert tab.say(provider.script(Fail(400, ODD))).ending() == "turn_failed"
    assert tab.ask("x") == "ok" and essence(tab.messages) == carla.stored(tab.conversation)
    tab.wait(lambda: tab.of_type("info"))
    assert carla.conversations()[0]["title"].startswith("nul\ufffd half\ufffd 🧪")


def test_odd_and_long_text_from_a_generator_is_mended(carla, provider):
    events = [
        Emit("ToolCall", id=ODD * 20, name=ODD * 20, input=ODD),
        Emit("ToolResult", id=ODD * 20, output=ODD),
        Emit("TokenUsage", model=ODD * 20, input_tokens=1),
    ]
    tab = carla.tab(kind="notebook")
    assert tab.ask(provider.script(*events, ODD)) == MENDED
    assert [tab.answer["parts"][0][key] for key in ("input", "output")] == [MENDED, MENDED]
    assert essence(tab.messages) == carla.stored(tab.conversation)


def test_the_longest_message_fits_even_in_four_byte_characters(carla):
    tab = carla.tab(kind="notebook")
    tab.socket.send(f'{{"type": "message", "scopeId": "{tab.scope}", "content": "{"🧪" * 100_000}"}}')
    assert tab.ending() == "completed"
    assert text_of(carla.stored(tab.conversation)[0]) == "🧪" * 100_000


def test_client_ids_differ_by_case_accent_and_trailing_space(carla):
    tab = carla.tab(kind="notebook")
    for client_id in ("id", "ID", "íd", "id "):
        tab.say("x", clientId=client_id).sync()
    prompts = [message for message in carla.stored(tab.conversation) if message["role"] == "user"]
    assert [message["clientId"] for message in prompts] == ["id", "ID", "íd", "id "]


def test_a_retry_is_a_sibling_and_either_can_be_current(carla, provider):
    prompt, tab = provider.script("First.", again=["Second."]), carla.tab()
    tab.ask(prompt)
    first, seen = tab.answer["id"], len(tab.frames)
    reply = carla.post(tab.conversation, "retry")
    assert reply.status == 202 and tab.ending() == "completed"
    order = [frame["type"] for frame in tab.frames[seen:]]
    assert order.index("history_complete") < order.index("connected")
    assert texts(tab.messages) == [prompt, "Second."] and essence(tab.messages) == carla.stored(tab.conversation)
    assert (tab.answer["workflowId"], tab.answer["versions"]) == (reply.json["workflowId"], [first, tab.answer["id"]])
    assert "First." not in str(provider.requests(prompt)[-1])

    assert carla.post(tab.conversation, f"messages/{first}/select").status == 204
    tab.expect("history_complete")
    assert tab.text == "First." and tab.ask("And?") == "ok"
    assert "First." in str(provider.requests(prompt)[-1]) and "Second." not in str(provider.requests(prompt)[-1])


def test_a_failed_retry_brings_the_old_answer_back(carla, provider):
    gate, tab = provider.gate(), carla.tab()
    tab.ask(provider.script("Good.", again=["Bad", gate, Fail()]))
    carla.post(tab.conversation, "retry")
    tab.wait_for_text("Bad")
    gate.open()
    assert tab.ending() == "turn_failed"
    tab.wait(lambda: tab.text == "Good." and not tab.replaying)
    assert essence(tab.messages) == carla.stored(tab.conversation)


def test_an_edit_forks_the_conversation_and_the_old_branch_stays_whole(carla, provider):
    opening, tab = provider.script("Hello."), carla.tab()
    for prompt in (opening, "old two", "old three"):
        tab.ask(prompt)
    old = carla.stored(tab.conversation)
    assert carla.post(tab.conversation, f"messages/{old[2]['id']}/edit", {"content": "new two"}).status == 202
    assert tab.ending() == "completed"
    assert texts(tab.messages) == [opening, "Hello.", "new two", "ok"]
    assert essence(tab.messages) == carla.stored(tab.conversation)
    assert "old t" not in str(provider.requests(opening)[-1])
    exported = carla.api("GET", f"conversations/{tab.conversation}/export/").body
    assert b"new two" in exported and b"old t" not in exported

    carla.post(tab.conversation, f"messages/{old[2]['id']}/select")
    tab.expect("history_complete")
    assert outline(tab.messages) == outline(old) == outline(carla.stored(tab.conversation))


def test_clear_stops_the_turn_and_the_model_forgets(carla, provider):
    forgotten, tab = provider.script(Call("record", text="x"), "Busy", provider.gate()), carla.tab()
    tab.say(forgotten).say("queued").sync()
    tab.wait_for_text("Busy")
    assert carla.post(tab.conversation, "clear").status == 204
    tab.wait(lambda: tab.endings and not tab.messages and not tab.replaying)
    assert list(tab.endings.values()) == ["stopped"] and carla.stored(tab.conversation) == []
    assert carla.post(tab.conversation, "retry").status == 409
    asked = len(provider.requests(forgotten))
    assert tab.ask("Anew") == "ok" and len(provider.requests(forgotten)) == asked
    assert [message["position"] for message in carla.stored(tab.conversation)] == [0, 1]


def test_search_finds_titles_and_text_of_ones_own(carla, pair, join, provider):
    stranger = join(pair.near)
    stranger.grant("project", carla.scopes["project"])
    stranger.tab().ask("Walnut 100% 🧪", scopeId=carla.scopes["project"])
    asked, answered, titled = tabs = [carla.tab() for _ in range(3)]
    asked.ask("A Walnut, 100% 🧪")
    answered.ask(provider.script("Ein Käfer 1000 🐞"))
    titled.ask("x")
    carla.api("PATCH", f"conversations/{titled.conversation}/", {"title": "Walnut harvest"})

    def found(query):
        rows = {row["conversationId"] for row in carla.conversations(query=f"?q={quote(query)}")}
        return [tab for tab in tabs if tab.conversation in rows]

    assert found("walnut") == [asked, titled] and len(carla.conversations(query="?q=walnut")) == 2
    assert found("Käfer") == [answered]
    assert found("100%") == found("🧪") == [asked]
    assert found("W_lnut") == found("\x00") == found("type") == []


def test_search_ignores_case_and_unicode_form(carla, provider):
    tab = carla.tab()
    tab.ask(provider.script("Straße, οδός, Cafe\u0301, ｶﾞｲﾄﾞ, İzmir, a\\b"))
    carla.api("PATCH", f"conversations/{tab.conversation}/", {"title": "Größe"})

    def counts(*queries):
        return [len(carla.get(f"conversations/?q={quote(query)}")["results"]) for query in queries]

    assert counts("STRASSE", "ΟΔΟΣ", "CAFÉ", "ガイド", "izmir", "GRO\u0308SSE", "A\\B") == [1] * 7
    assert counts("strässe", "カイト") == [0, 0]
    assert [row["unread"] for row in carla.get("conversations/?marked=true")["results"]] == [True]


@pytest.mark.parametrize("what", ["conversation", "scope", "user"])
def test_deleting_ends_the_turn_and_closes_the_chat(carla, provider, what):
    gate, tab = provider.gate(), carla.tab()
    tab.ask(provider.script(Call("record", text="x")))
    carla.post(tab.conversation, "retry")
    tab.ending()
    tab.say(provider.script("Busy", gate)).wait_for_text("Busy")
    route = f"conversations/{tab.conversation}/"
    if what == "conversation":
        assert carla.api("DELETE", route).status == 204
    elif what == "scope":
        carla.lever("delete_scope", kind="project", key=tab.scope)
    else:
        carla.lever("delete_user")
    tab.expect("chat_closed")
    eventually(lambda: gate.hang_ups)
    assert carla.api("DELETE", route).status in ((401, 403) if what == "user" else (404,))


def test_turns_and_views_that_write_together_are_all_saved(carla, pair, provider):
    steps = [step for number in range(3) for step in (f"{number} ", Call("record", text="tool"))]
    tabs = [carla.tab(server).say(provider.script(*steps)) for server in (pair.near, pair.far) * 4]
    for _ in range(20):
        carla.lever("write", text="view")
    assert [(tab.ending(), tab.text) for tab in tabs] == [("completed", "0 1 2 done")] * 8
    assert sorted(carla.entries()) == ["tool"] * 24 + ["view"] * 20
