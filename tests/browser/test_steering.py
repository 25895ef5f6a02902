"""Sending a queued message now, and choosing among a kind's models."""

import pytest
from playwright.sync_api import expect

from tests.browser.test_feel import audit
from tests.support.script import Call


@pytest.fixture(scope="module")
def server(site):
    with site.server(chat={"SCOPES": {"project": {"MODELS": "tests.browser.host.hooks.models"}}}) as server:
        yield server


def test_send_now_waits_for_the_tool_and_no_longer(chat, provider, alice):
    gate = provider.gate()
    chat.say(provider.script(Call("record", text="kept", gate=gate.name), None, "Never said."))
    expect(chat.answer.locator(".row")).to_contain_text("Running")
    chat.say("A slip")
    chat.button("Send now").click()
    expect(chat.messages.last).to_contain_text("will read this at its next step")
    chat.page.reload()
    expect(chat.messages.last).to_contain_text("will read this at its next step")
    expect(chat.button("Send now")).to_have_count(0)
    chat.button("Withdraw").click()
    expect(chat.prompts).to_have_count(1)
    chat.say(provider.script("Heard."))
    expect(chat.button("Send now")).to_be_visible()
    audit(chat)
    chat.page.get_by_label("Model", exact=True).select_option("deep")
    chat.button("Send now").click()
    expect(chat.messages.last).to_contain_text("will read this at its next step")
    gate.open()
    expect(chat.prose).to_have_text("Heard.")
    expect(chat.answer.locator(".model")).to_have_text("Deep <think>")
    expect(chat.answers.first.locator(".row")).to_contain_text("Done")
    expect(chat.answers.first).not_to_contain_text("Stopped")
    assert "Never said." not in chat.everything()


def test_the_chosen_model_answers_is_named_and_is_kept(chat, provider):
    picker, prompt = chat.page.get_by_label("Model", exact=True), provider.script("An answer.")
    expect(picker).to_have_value("quick")
    picker.select_option("Deep <think>")
    chat.ask(prompt)
    assert provider.models(prompt) == {"deep"}
    chat.page.reload()
    expect(picker).to_have_value("deep")

    chat.answer.get_by_role("button", name="Deep <think>").click()
    audit(chat)
    chat.dialog.get_by_role("button", name="Quick").click()
    expect(chat.answer.locator(".model")).to_have_text("Quick")
    expect(picker).to_have_value("quick")
    chat.wait_for("complete")
    assert provider.models(prompt) == {"deep", "quick"}

    chat.ask(provider.script(Call("ask_user", question="Which?", options=["This"])), "awaiting_answer")
    picker.select_option("Deep <think>")
    chat.button("This").click()
    expect(chat.answer.locator(".model")).to_have_text("Deep <think>")
