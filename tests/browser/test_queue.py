"""Prompts that wait behind an approval, a question or an unfinished answer, and turns that would repeat a tool."""

import pytest
from playwright.sync_api import expect

from tests.support.script import Call, Emit, Fail
from tests.support.waiting import eventually


@pytest.fixture
def notebook(visit, alice):
    """A chat with the generator agent, which cannot resume past a tool call."""
    return visit(f"/chat/?kind=notebook&scope={alice.scopes['notebook']}")


def queue_behind(chat, provider, *steps, **later):
    """Send a prompt whose answer takes these steps once a second prompt is queued."""
    gate = provider.gate()
    chat.say(provider.script("One moment. ", gate, *steps, **later))
    expect(chat.prose).to_have_text("One moment.")
    chat.say(provider.script("Second answer"))
    expect(chat.messages.last).to_have_attribute("data-status", "queued")
    return gate


def test_a_queued_prompt_waits_behind_an_approval(chat, provider, alice):
    queue_behind(chat, provider, Call("publish", text="news"), "Published.").open()
    chat.wait_for("awaiting_approval")
    expect(chat.messages.last).to_have_attribute("data-status", "queued")
    expect(chat.button("Retry").or_(chat.button("Answer now"))).to_have_count(0)
    chat.button("Approve").click()
    expect(chat.page.locator(".prose")).to_have_text(["One moment.", "Published.", "Second answer"])
    expect(chat.messages.nth(3).locator(".bubble")).to_be_visible()
    assert alice.entries() == ["news"]


def test_what_is_typed_during_a_question_answers_it(chat, provider, proxy):
    queue_behind(chat, provider, Call("ask_user", question="From when?", options=["Today"]), "Booked.").open()
    expect(chat.field).to_have_attribute("placeholder", "Write your answer")
    proxy.cut(refuse=True)
    chat.say("From May")
    expect(chat.notices).to_contain_text("could not be reached")
    expect(chat.field).to_have_value("From May")
    proxy.mend()
    chat.field.press("Enter")
    expect(chat.page.locator(".prose")).to_have_text(["One moment.", "Booked.", "Second answer"])
    expect(chat.page.locator(".question .bubble")).to_have_text("From May")
    expect(chat.prompts).to_have_count(2)
    expect(chat.field).to_have_value("")
    expect(chat.field).to_have_attribute("placeholder", "Ask anything…")


def test_earlier_messages_load_above_a_prompt_that_an_answer_overtook(visit, provider, alice):
    chat = visit()
    queue_behind(chat, provider, Call("publish", text="news"), "Published.").open()
    chat.button("Approve").click()
    expect(chat.prose).to_have_text("Second answer")
    chat.wait_for()
    overtaking = alice.stored(chat.conversation)[2]["id"]
    tab = alice.tab()
    tab.load(chat.conversation)
    chat.go("/parts.css")
    for _ in range(19):  # The latest page of 40 then begins at the prompt that was queued.
        tab.ask("More")
    chat.go(f"/chat/conversations/{tab.conversation}?message={overtaking}")
    expect(chat.page.locator("[data-found]")).to_contain_text("Published.")


def test_an_answer_that_was_cut_short_is_continued_before_the_queue(visit, provider, site, alice):
    gate, tab = provider.gate(), alice.tab(kind="notebook")
    tab.say(provider.script("One moment. ", gate, Emit("CutShort", reason="dropped"), afterwards=["The rest."]))
    tab.wait_for_text("One moment. ")
    tab.say(provider.script("Second answer")).wait(lambda: len(tab.messages) == 3)
    alice.revoke("notebook")  # Otherwise the server would go on to the queue by itself.
    gate.open()
    # The socket may be closed for the lost access before it hears of the ending.
    turn = tab.answer["workflowId"].replace("-", "")
    eventually(lambda: site.execute(f"SELECT status FROM chat_scopes_turn WHERE uuid = '{turn}'") == [("completed",)])
    alice.grant("notebook")
    notebook = visit(f"/chat/conversations/{tab.conversation}")
    expect(notebook.button("Continue")).to_be_visible()
    notebook.button("Continue").click()
    expect(notebook.page.locator(".prose")).to_have_text(["One moment. The rest.", "Second answer"])


def test_a_retry_that_would_run_a_tool_again_asks_first(notebook, provider):
    call = [Emit("ToolCall", id="1", name="send_mail", input={}), Emit("ToolResult", id="1", output="Sent")]
    prompt = provider.script(*call, "Sending", Fail(), afterwards=[" is done."])
    notebook.ask(prompt, "failed")
    notebook.button("Retry").click()
    expect(notebook.dialog).to_contain_text("it may do again what its tools have already done")
    notebook.button("Cancel").click()
    expect(notebook.notices).to_be_empty()
    assert len(notebook.events("turn-started")) == 1
    notebook.button("Retry").click()
    notebook.button("Run again").click()
    notebook.wait_for("complete")
    expect(notebook.dialog).to_be_hidden()


def test_a_retry_that_fails_after_a_tool_stays(chat, provider, alice):
    chat.ask(provider.script("First", again=[Call("record", text="refund"), Fail(503)]))
    chat.button("Retry").click()
    chat.wait_for("failed")
    expect(chat.answer.locator("summary")).to_have_text(["recordDone"])
    expect(chat.answer.locator(".versions")).to_have_text("2 / 2")
    expect(chat.page.locator(".notice")).to_have_count(1)


def test_a_retry_keeps_a_denial_and_the_tools_before_it(chat, provider):
    steps = [Call("record", text="once"), "Next. ", Call("publish", text="news"), "Not published."]
    chat.ask(provider.script(*steps), "awaiting_approval")
    chat.button("Deny").click()
    chat.wait_for()
    chat.button("Retry").click()
    expect(chat.answer.locator(".versions")).to_have_text("2 / 2")
    expect(chat.answers.first.locator("summary")).to_have_text(["recordDone", "publishDenied"])
