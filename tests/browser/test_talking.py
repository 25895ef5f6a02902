"""Sending, streaming, stopping and retrying, in one tab and in two."""

import pytest
from playwright.sync_api import expect

from tests.support.script import Call, Fail, spoken, words
from tests.support.waiting import eventually


def test_the_answer_is_formatted_as_it_is_written_and_a_reload_picks_it_up(chat, provider):
    first, second = provider.gate(), provider.gate()
    chat.say(provider.script("It is **bold** so far", first, ", and goes on", second, " to the end."))
    expect(chat.prose.locator("strong")).to_have_text("bold")
    chat.page.wait_for_url("**/conversations/*")

    chat.page.reload()
    expect(chat.prose).to_have_text("It is bold so far")
    first.open()
    expect(chat.prose).to_have_text("It is bold so far, and goes on")
    expect(chat.button("Stop")).to_be_visible()
    second.open()
    chat.wait_for("complete")
    expect(chat.prose).to_have_text("It is bold so far, and goes on to the end.")


@pytest.mark.parametrize("stopper", ["the same tab", "another tab"])
def test_stop_ends_the_turn_and_keeps_the_partial_answer(chat, visit, provider, alice, stopper):
    gate = provider.gate()
    chat.say(provider.script("Half", gate, " and more"))
    expect(chat.prose).to_have_text("Half")
    other = visit(f"/chat/conversations/{chat.conversation}")

    (chat if stopper == "the same tab" else other).button("Stop").click()
    for tab in (chat, other):
        tab.wait_for("stopped")
        expect(tab.prose).to_have_text("Half")
        expect(tab.answer).to_contain_text("Stopped")
    eventually(lambda: gate.hang_ups)
    assert alice.stored(chat.conversation)[-1]["parts"][0]["text"] == "Half"


def test_a_double_click_on_send_does_not_stop_the_turn(chat, provider):
    gate = provider.gate()
    chat.field.fill(provider.script("Half", gate, " and more"))
    chat.button("Send").click()
    chat.click_again("Stop")
    chat.say("Next")
    expect(chat.messages.last).to_contain_text("Queued")
    gate.open()
    expect(chat.page.locator(".prose")).to_have_text(["Half and more", "ok"])


@pytest.fixture
def cut_off(chat, provider, proxy):
    """The connection is lost in the middle of an answer."""
    chat.say(provider.script("Half", provider.gate()))
    expect(chat.prose).to_have_text("Half")
    proxy.cut(refuse=True)
    expect(chat.notices).to_contain_text("Reconnecting")


def test_a_stop_pressed_with_no_connection_is_sent_once_there_is_one(chat, cut_off, proxy):
    chat.button("Stop").click()
    proxy.mend()
    chat.wait_for("stopped")


def test_a_message_written_after_a_stop_with_no_connection_is_answered(chat, cut_off, proxy):
    chat.button("Stop").click()
    chat.say("Rather this")
    proxy.mend()
    expect(chat.page.locator(".prose")).to_have_text(["Half", "ok"])


def test_a_message_written_before_a_stop_with_no_connection_stays_queued(chat, cut_off, proxy, alice):
    chat.say("Later")
    chat.button("Stop").click()
    proxy.mend()
    expect(chat.button("Answer now")).to_be_visible()
    assert [message["status"] for message in alice.stored(chat.conversation)] == ["complete", "stopped", "queued"]


def test_retry_answers_again_with_no_second_prompt(chat, provider, alice):
    prompt = provider.script("First try", again=["Second try"])
    chat.ask(prompt)
    chat.button("Retry").click()
    expect(chat.prose).to_have_text("Second try")
    expect(chat.prompts).to_have_text([prompt])
    expect(chat.answer.locator(".versions")).to_have_text("2 / 2")
    assert [message["role"] for message in alice.stored(chat.conversation)] == ["user", "assistant"]


def test_a_failed_retry_shows_the_previous_answer_again(chat, provider):
    gate = provider.gate()
    chat.ask(provider.script("Good answer", again=["Doomed", gate, Fail()]))
    chat.button("Retry").click()
    expect(chat.prose).to_have_text("Doomed")
    gate.open()
    expect(chat.prose).to_have_text("Good answer")
    expect(chat.notices.locator(".error")).to_be_visible()
    expect(chat.button("Retry")).to_be_visible()


def test_a_failed_answer_says_so_once_and_can_be_retried(chat, provider):
    chat.ask(provider.script("Part", Fail(), again=["Whole"]), "failed")
    expect(chat.page.locator(".notice.error")).to_have_count(1)
    chat.page.reload()
    expect(chat.answer.locator(".notice.error")).to_be_visible()
    assert "PRIVATE-" not in chat.everything()
    chat.button("Retry").click()
    expect(chat.prose).to_have_text("Whole")
    expect(chat.page.locator(".notice.error")).to_have_count(0)


def test_navigating_away_closes_only_the_connection(chat, provider, alice, proxy):
    gate = provider.gate()
    chat.say(provider.script("Early", gate, " and late"))
    expect(chat.prose).to_have_text("Early")
    first = chat.conversation

    chat.button("New chat").click()
    chat.ask("Something else")
    eventually(lambda: len(proxy.sockets()) == 1)
    gate.open()
    alice.settled(first)
    expect(chat.page.locator(".prose")).to_have_text(["ok"])

    chat.page.go_back()
    expect(chat.prose).to_have_text("Early and late")


@pytest.mark.parametrize("change", ["switch", "clear"])
def test_a_slow_page_is_dropped_after(visit, seed, proxy, alice, change):
    long, short = seed(100), seed(2)
    chat = visit(f"/chat/conversations/{long}")
    held = proxy.hold("messages/")
    chat.button("Load earlier").click()
    held.wait()

    if change == "switch":
        chat.switch_to(short)
    else:
        alice.post(long, "clear")
        expect(chat.messages).to_have_count(0)
        chat.ask("After the clear")
    expect(chat.messages).to_have_count(2)
    with chat.page.expect_event("requestfinished", lambda request: "messages/" in request.url):
        held.release()
    chat.frames()
    expect(chat.messages).to_have_count(2)


def test_a_slow_answer_about_one_conversation_does_not_replace_the_next(visit, seed, proxy):
    slow, quick = seed(4), seed(2)
    chat = visit()
    expect(chat.field).to_be_visible()
    held = proxy.hold(f"api/conversations/{slow}/$")
    navigate = (
        "(id) => { history.pushState(null, '', `/chat/conversations/${id}`); dispatchEvent(new Event('popstate')) }"
    )
    chat.page.evaluate(navigate, slow)
    held.wait()
    chat.switch_to(quick)
    expect(chat.messages).to_have_count(2)
    with chat.page.expect_event("requestfinished", lambda request: slow in request.url):
        held.release()
    chat.ask("Still here")
    assert chat.conversation == quick
    expect(chat.messages).to_have_count(4)


def test_work_from_another_tab_shows_live_and_once(chat, visit, provider, proxy):
    chat.ask("Hello")
    other = visit(f"/chat/conversations/{chat.conversation}")
    expect(other.messages).to_have_count(2)
    first, second = provider.gate(), provider.gate()
    steps = [*words(20), first, *words(100, pause=0.01, start=20), second]
    chat.say(prompt := provider.script(*steps))
    expect(other.prose).to_have_text(spoken(words(20)))
    expect(other.prompts).to_have_text(["Hello", prompt])

    first.open()
    proxy.cut()
    for tab in (chat, other):
        expect(tab.prose).to_have_text(spoken(steps))
        expect(tab.messages).to_have_count(4)


def test_an_older_snapshot_does_not_take_text_back(visit, provider, site, server, proxy):
    """A second process with no channel layer knows only the last checkpoint, which is up to a second old."""
    behind = site.server()
    chat, gate = visit(), provider.gate()
    steps = [*words(500, pause=0.01), gate]
    chat.say(provider.script(*steps))
    expect(chat.prose).to_contain_text("20 21")
    chat.answer.evaluate(
        """(answer) => {
          window.counts = [];
          const note = () => counts.push(answer.querySelector(".prose")?.textContent.match(/\\d+/g).length ?? 0);
          new MutationObserver(note).observe(answer, { subtree: true, childList: true, characterData: true });
        }"""
    )
    for port in (behind.port, server.port, behind.port):
        proxy.cut(refuse=True)
        expect(chat.notices).to_contain_text("Reconnecting")
        proxy.target = port
        proxy.mend()
        chat.page.evaluate("dispatchEvent(new Event('online'))")
        expect(chat.notices).to_be_empty()
    expect(chat.prose).to_have_text(spoken(steps))
    counts = chat.page.evaluate("counts")
    assert counts == sorted(counts)
    behind.stop()


def test_a_message_sent_during_a_turn_is_queued_in_its_stored_place(chat, provider):
    gate = provider.gate()
    chat.say(prompt := provider.script("Busy", gate))
    expect(chat.prose).to_have_text("Busy")
    chat.say("Second")
    chat.say("Third")
    for _ in ("live", "from a snapshot"):
        expect(chat.messages).to_contain_text([prompt, "Busy", "SecondQueued", "ThirdQueued"])
        chat.page.reload()
    gate.open()
    expect(chat.messages).to_contain_text([prompt, "Busy", "Second", "Third", "ok"])
    expect(chat.page.get_by_text("Queued")).to_have_count(0)


def test_what_was_queued_before_a_stop_can_be_answered(chat, provider):
    chat.say(provider.script("Busy", provider.gate()))
    expect(chat.prose).to_have_text("Busy")
    chat.say("Second")
    expect(chat.messages.last).to_contain_text("Queued")
    chat.button("Stop").click()
    chat.button("Answer now").click()
    expect(chat.prose).to_have_text("ok")


def test_the_stored_answer_is_in_place_before_retry_is_offered(chat, provider):
    gate = provider.gate()
    chat.say(provider.script("See [the guide][1].\n\nMore.\n\nAnd more.\n\n", gate, "[1]: https://example.com/guide"))
    expect(chat.prose).to_contain_text("See [the guide][1].")
    expect(chat.button("Retry")).to_have_count(0)
    chat.answer.evaluate(
        """(answer) => {
          new MutationObserver(() => {
            if (answer.querySelector("[name=retry]")) window.linked ??= !!answer.querySelector("a[href$=guide]");
          }).observe(answer, { subtree: true, childList: true });
        }"""
    )
    gate.open()
    expect(chat.button("Retry")).to_be_visible()
    assert chat.page.evaluate("linked") is True


def test_editing_a_prompt_makes_a_branch_that_every_tab_follows(chat, visit, provider):
    chat.ask(first := provider.script("Old answer"))
    chat.ask("A follow-up")
    other = visit(f"/chat/conversations/{chat.conversation}")
    expect(other.messages).to_have_count(4)

    chat.button("Edit").first.click()
    editor = chat.page.get_by_role("textbox", name="Edit message")
    expect(editor).to_have_value(first)
    editor.fill(second := provider.script("New answer"))
    editor.press("Enter")
    for tab in (chat, other):
        expect(tab.messages).to_contain_text([second, "New answer"])
        expect(tab.messages).to_have_count(2)
        expect(tab.page.locator(".versions")).to_have_text("2 / 2")
    assert first not in str(provider.requests(second))

    other.button("Previous version").click()
    for tab in (chat, other):
        expect(tab.messages).to_contain_text([first, "Old answer", "A follow-up", "ok"])
        expect(tab.page.locator(".versions")).to_have_text("1 / 2")
    other.button("Next version").click()
    expect(chat.prose).to_have_text("New answer")


def test_clear_empties_every_tab_and_keeps_the_id(chat, visit, provider):
    chat.say(forgotten := provider.script("Running", provider.gate()))
    expect(chat.prose).to_have_text("Running")
    conversation = chat.conversation
    other = visit(f"/chat/conversations/{conversation}")
    expect(other.prose).to_have_text("Running")

    chat.choose("Clear")
    chat.dialog.get_by_role("button", name="Clear").click()
    for tab in (chat, other):
        expect(tab.messages).to_have_count(0)
        expect(tab.button("Stop")).to_be_hidden()
    expect(chat.dialog).to_be_hidden()
    chat.ask(fresh := provider.script("CheckedUser"))
    expect(other.prose).to_have_text("CheckedUser")
    assert chat.conversation == conversation
    assert forgotten not in str(provider.requests(fresh))


@pytest.mark.parametrize("connection", ["steady", "cut"])
def test_the_host_page_hears_of_each_turn_and_tool_once(visit, provider, alice, proxy, connection):
    chat, gate = visit(f"/host/project/{alice.scopes['project']}/"), provider.gate()
    chat.say(provider.script("Wait", gate, Call("record", text="a note"), "Done"))
    expect(chat.prose).to_have_text("Wait")
    conversation = alice.conversations()[0]["conversationId"]
    if connection == "cut":
        proxy.cut(refuse=True)
    gate.open()
    workflow = alice.settled(conversation)[-1]["workflowId"]
    proxy.mend()
    chat.wait_for("complete")

    about = {"kind": "project", "scopeId": alice.scopes["project"], "conversationId": conversation}
    started, tool, ended = chat.events("turn-started", "tool-finished", "turn-ended")
    assert started == {"event": "turn-started", "workflowId": workflow, **about}
    assert (tool["name"], tool["state"], tool["output"]) == ("record", "done", "recorded a note")
    assert ended == {"event": "turn-ended", "workflowId": workflow, "status": "completed", **about}
    assert [event["conversationId"] for event in chat.events("conversation-changed")] == [None, conversation]

    chat.page.reload()
    chat.wait_for("complete")
    assert chat.events("turn-started", "tool-finished", "turn-ended") == []
