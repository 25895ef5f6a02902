"""Sharing, a second pair of eyes and a hand-over, with two of the help desk's people at once."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.driver import Chat
from tests.browser.test_feel import audit
from tests.demo.desk import DOUBLE_CHARGE, WEBHOOKS, sign_in


@pytest.fixture
def visit(browser, server):
    """Open a page as one of the demo's users: Alice at a desk in the light, the others on a phone in the dark."""
    faults = []

    def visit(name, path):
        width, scheme = (1100, "light") if name == "alice" else (360, "dark")
        page = browser.new_page(viewport={"width": width, "height": 740}, color_scheme=scheme)
        page.on("pageerror", faults.append)
        with sign_in(server, name) as person:
            person.lend_cookies(page)
        return Chat(page, server.url).go(path)

    yield visit
    for context in browser.contexts:
        context.close()
    assert faults == []


def new_chat(ticket):
    return f"/chat/?kind=ticket&scope={ticket}"


def test_a_colleague_joins_and_asks_under_his_own_access(visit):
    alice = visit("alice", new_chat(WEBHOOKS))
    alice.ask("Search for invoice")
    expect(alice.answer.locator(".tool-card")).to_be_visible()
    alice.button("Share").click()
    alice.button("Add Bob").click()
    expect(alice.dialog.get_by_label("Role of Bob")).to_have_value("writer")
    audit(alice)
    alice.button("Close").click()

    bob = visit("bob", "/chat/")
    bob.page.get_by_role("link", name="Search for invoice").click()
    expect(bob.answer).to_contain_text("Search tickets")
    expect(bob.page.locator(".tool-card")).to_have_count(0)
    bob.ask(f"Read #{DOUBLE_CHARGE}")
    expect(alice.answer).to_contain_text("no such ticket")
    alice.button("Note to members").click()
    alice.say("That one is Billing's. I will look.")
    expect(bob.messages.last).to_contain_text("Alice · to members")
    audit(bob)
    audit(alice)


def test_a_lead_approves_a_refund(visit):
    alice = visit("alice", new_chat(DOUBLE_CHARGE))
    alice.ask("Refund $240: charged twice", "awaiting_approval")
    expect(alice.answer).to_contain_text(re.compile("waits for approval by .*Carol"))
    expect(alice.button("Approve")).to_be_hidden()
    audit(alice)

    carol = visit("carol", "/chat/")
    request = carol.page.get_by_role("group", name="Alice asks you to approve “Refund the customer”")
    expect(request.get_by_role("link", name="Charged twice for the March invoice")).to_be_visible()
    expect(request.get_by_text("$240")).to_be_visible()
    expect(carol.page).to_have_title(re.compile(r"^\(1\)"))
    audit(carol)
    request.get_by_label("Reason (optional)").fill("The bank confirms it")
    carol.button("Approve").click()
    expect(request).to_contain_text("Approved")
    expect(alice.answer).to_contain_text("I refunded $240")
    expect(alice.answers.first).to_contain_text("Approved by Carol: The bank confirms it")


def test_a_lead_takes_over_and_gives_back(visit):
    alice = visit("alice", new_chat(WEBHOOKS))
    alice.ask("I want to talk to a person: the customer is on the phone")
    who_answers = alice.page.locator(".team-notices")
    expect(who_answers).to_contain_text("Nobody has taken over yet")
    audit(alice)

    carol = visit("carol", "/chat/")
    carol.page.get_by_role("link", name="Alice asks for a person").click()
    expect(carol.dialog).to_contain_text("the customer is on the phone")
    audit(carol)
    carol.button("Take over").click()
    expect(who_answers).to_contain_text("Carol is answering.")
    carol.say("Put them through to me.")
    expect(alice.prompts.last).to_have_text("Put them through to me.")
    alice.say("Thank you.")
    expect(carol.prompts.last).to_have_text("Thank you.")
    expect(carol.answers).to_have_count(1)
    expect(carol.page).not_to_have_title(re.compile(r"^\("))  # She has read it.
    audit(carol)

    carol.button("Back to the assistant").click()
    expect(alice.page.locator(".footer")).to_contain_text("The assistant answers.")
    alice.ask("Summarise this ticket")
    expect(alice.answer).to_contain_text("Harbour Freight Lines")
