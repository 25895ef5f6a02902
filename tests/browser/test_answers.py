"""What an answer says while it waits and when it ends badly, and the one action that it offers."""

import pytest
from playwright.sync_api import expect

from tests.browser.driver import SITE
from tests.browser.test_feel import LISTEN
from tests.support.person import Person
from tests.support.script import Call, Emit, Fail, Think
from tests.support.site import Site
from tests.support.waiting import eventually


@pytest.fixture
def notebook(visit, alice):
    """A chat with the generator agent, which a script can cut short. Its clipboard can be read."""
    path = f"/chat/?kind=notebook&scope={alice.scopes['notebook']}"
    return visit(path, host="127.0.0.1", permissions=["clipboard-read", "clipboard-write"])


@pytest.fixture(scope="module")
def small_server(tmp_path_factory, provider):
    """Its model has little context, and is tried again for as long as a test takes."""
    settings = {"CONTEXT_TOKENS": 4000, "CONTEXT_MESSAGES": 4, "MAX_MODEL_RETRIES": 40}
    with Site(tmp_path_factory.mktemp("small"), provider, chat=settings, **SITE) as site:
        yield site.server()


@pytest.fixture
def small_chat(visit, small_server):
    with Person(small_server) as person:
        yield visit(person=person, port=small_server.port)


def prominent_buttons(chat):
    return chat.answer.locator(".actions .button")


def test_a_cut_answer_is_continued_and_reads_and_copies_as_one(notebook, provider, proxy):
    chat, gate = notebook, provider.gate()
    cut = ["```python\nvalues = [1,", Emit("CutShort", reason="length")]
    rest = ["```python\n", "values = [1,", " 2]\n```\n\n", "Done", gate, "."]
    chat.ask(provider.script("First try", again=cut, afterwards=rest))
    chat.button("Retry").click()
    expect(chat.answer.locator(".notice")).to_contain_text("length limit")
    chat.button("Continue").click()

    def expect_one_answer(last_words):
        expect(chat.prose.locator("> p")).to_have_text([last_words])
        expect(chat.page.locator("article pre")).to_have_text(["values = [1, 2]"])
        expect(chat.answers).to_have_count(1)
        expect(chat.page.locator(".notice")).to_have_count(0)

    expect_one_answer("Done")
    chat.page.reload()
    expect_one_answer("Done")
    gate.open()
    chat.wait_for("complete")
    expect_one_answer("Done.")
    expect(chat.button("Continue")).to_have_count(0)
    chat.answer.get_by_role("button", name="Copy", exact=True).click()
    whole = "```python\nvalues = [1, 2]\n```\n\nDone."
    eventually(lambda: chat.page.evaluate("navigator.clipboard.readText()") == whole)

    proxy.hold("select/")  # A press counts once the last one's result shows, even if its response is late.
    chat.button("Previous version").click()
    expect(chat.prose).to_have_text("First try")
    chat.button("Next version").click()
    expect_one_answer("Done.")


def test_a_continuation_is_whole_when_its_first_half_is_on_an_earlier_page(visit, provider, alice):
    tab = alice.tab(kind="notebook")
    tab.ask(provider.script("The first half", Emit("CutShort", reason="dropped"), afterwards=[" and the rest"]))
    alice.post(tab.conversation, "continue")
    assert tab.ending() == "completed"
    for _ in range(18):  # With the three below, the latest page of 40 begins at the continuation.
        tab.ask(provider.script("More"))
    tab.ask(provider.script("Cut", Emit("CutShort", reason="dropped"), afterwards=[" again"]))
    alice.post(tab.conversation, "continue")
    assert tab.ending() == "completed"

    chat = visit(f"/chat/conversations/{tab.conversation}")
    expect(chat.messages.first.locator(".prose")).to_have_text("The first half and the rest")
    chat.button("Load earlier").click()
    expect(chat.prompts).to_have_count(20)
    expect(chat.answers).to_have_count(20)
    expect(chat.answers.first.locator(".prose")).to_have_text("The first half and the rest")


def test_a_filtered_answer_says_that_the_model_will_not_see_it(notebook, provider):
    notebook.page.get_by_role("status").evaluate(LISTEN)
    notebook.ask(provider.script("Well,", Emit("CutShort", reason="filtered")))
    notice = notebook.answer.locator(".notice")
    expect(notice).to_contain_text("will not see this exchange with later messages")
    assert notebook.page.evaluate("heard") == [f"Well,\n{notice.text_content()}"]
    expect(prominent_buttons(notebook)).to_have_text(["Continue"])
    notebook.ask("Something else")
    expect(notebook.button("Continue")).to_have_count(0)


def test_a_failed_answer_offers_the_action_that_helps(chat, provider):
    for failure, words, buttons in [
        (Fail(429), "too many requests", ["Retry"]),
        (Fail(503), "overloaded", ["Retry"]),
        (Fail(401), "not set up correctly", []),
        (Fail(413), "too long", ["Edit your message"]),
        (Fail(400), "refused this message", ["Edit your message"]),
    ]:
        chat.ask(prompt := provider.script(failure), "failed")
        expect(chat.answer.locator(".notice")).to_contain_text(words)
        expect(prominent_buttons(chat)).to_have_text(buttons)

    chat.button("Edit your message").click()
    editor = chat.page.get_by_role("textbox", name="Edit message")
    expect(editor).to_be_focused()
    expect(editor).to_have_value(prompt)
    editor.fill(provider.script("Better"))
    editor.press("Enter")
    expect(chat.prose).to_have_text("Better")


def test_a_rate_limit_says_when_to_come_back(chat, provider):
    chat.ask(provider.script(Fail(429, retry_after=3600)), "failed")
    expect(chat.answer.locator(".notice")).to_contain_text("It should work again from")


def test_the_wait_before_the_text_is_never_silent_and_is_announced_once(chat, provider):
    gates = [provider.gate() for _ in range(4)]
    chat.page.get_by_role("status").evaluate(LISTEN)
    chat.say(provider.script(gates[0], Think("Hm"), gates[1], "Yes", gates[2], Think("Hm"), gates[3], "."))
    for gate, words in zip(gates, [["Working…"], ["Thinking…"], [], ["Thinking…"]], strict=True):
        expect(chat.answer.locator(".working > :not(.unseen)")).to_have_text(words)
        gate.open()
    chat.wait_for("complete")
    assert chat.page.evaluate("heard").count("Thinking…") == 1


def test_a_wait_for_another_try_shows(small_chat, provider):
    small_chat.say(provider.script(Fail(503, retry_after=50)))
    expect(small_chat.answer.locator(".working")).to_have_text("Waiting to try the model again…")
    small_chat.button("Stop").click()
    small_chat.wait_for("stopped")


def test_reasoning_that_is_taken_back_leaves_the_screen(chat, provider):
    thought, closed = provider.gate(), provider.gate()
    chat.say(provider.script("Let me see.", thought, "\n</think>\n", closed, "\nYes."))
    expect(chat.prose).to_have_text("Let me see.")
    thought.open()
    expect(chat.prose).to_have_text("")
    closed.open()
    expect(chat.prose).to_have_text("Yes.")


def test_a_retry_or_an_edit_that_leaves_tool_calls_behind_asks_first(chat, provider, alice):
    chat.ask(provider.script(Call("record", text="once"), Call("echo", value=1), "First", again=["Second"]))
    chat.button("Retry").click()
    expect(chat.dialog).to_contain_text("already run: record and echo")
    chat.dialog.get_by_role("button", name="Cancel").click()
    expect(chat.prose).to_have_text("First")
    chat.button("Retry").click()
    chat.button("Retry anyway").click()
    expect(chat.prose).to_have_text("Second")

    chat.button("Previous version").click()
    expect(chat.prose).to_have_text("First")
    chat.button("Edit").click()
    editor = chat.page.get_by_role("textbox", name="Edit message")
    editor.fill(provider.script("Third"))
    editor.press("Enter")
    expect(chat.dialog).to_contain_text("already run: record and echo")
    chat.button("Send anyway").click()
    expect(chat.prose).to_have_text("Third")
    expect(editor).to_have_count(0)
    assert alice.entries() == ["once"]


def test_a_retry_of_a_failed_answer_goes_on_from_its_tools_with_no_question(chat, provider, alice):
    call = Call("record", text="once")
    prompt = provider.script(call, Fail(503))
    chat.ask(prompt, "failed")
    provider.scripts[prompt].first = [call, "Recorded"]
    chat.button("Retry").click()
    expect(chat.prose).to_have_text("Recorded")
    expect(chat.answers).to_have_count(1)
    expect(chat.answer.locator("summary")).to_have_text(["recordDone"])
    expect(chat.page.locator(".notice")).to_have_count(0)
    assert alice.entries() == ["once"]


def test_a_failed_answer_with_a_queue_behind_it_offers_retry(visit, provider, alice, site):
    gate = provider.gate()
    tab = alice.tab().say(provider.script("Part", gate, Fail()))
    tab.wait_for_text("Part")
    tab.say(provider.script("Answered")).wait(lambda: len(tab.messages) == 3)
    tab.close()  # The server would close it at some point after the next line.
    alice.revoke()  # Otherwise the server would go on to the queue by itself.
    gate.open()
    status = f"SELECT status FROM chat_scopes_message WHERE id = {tab.answer['id']}"
    eventually(lambda: site.execute(status) == [("failed",)])
    alice.grant()

    chat = visit(f"/chat/conversations/{tab.conversation}")
    expect(chat.messages.last).to_have_attribute("data-status", "queued")
    chat.answers.first.get_by_role("button", name="Retry").click()
    expect(chat.prose).to_have_text("Answered")


def test_a_denied_call_shows_the_reason(chat, provider, alice):
    chat.ask(provider.script(Call("publish", text="news")), "awaiting_approval")
    call = alice.stored(chat.conversation)[-1]["parts"][0]["toolCallId"]
    alice.post(chat.conversation, f"approvals/{call}", {"approved": False, "reason": "<b>Not yet</b>"})
    expect(chat.page.locator(".tool .note")).to_have_text("Your reason: <b>Not yet</b>")


def test_what_the_model_knows_only_in_part_is_marked(small_chat, provider):
    chat = small_chat
    chat.ask(provider.script(Call("echo", value="word ", times=5000)))
    expect(chat.page.locator(".tool .note")).to_contain_text("the model got only part of it")
    divider = chat.page.get_by_text("only as a summary")
    expect(divider).to_have_count(0)
    for _ in range(3):
        chat.ask(provider.script("More"))
    expect(divider).to_have_count(1)
    expect(chat.answer.locator(".divider")).to_have_count(0)
