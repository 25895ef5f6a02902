"""Cards, questions and feedback."""

import json

import pytest
from playwright.sync_api import expect

from tests.browser.test_feel import audit
from tests.support.script import Call


def test_a_card_is_drawn_live_in_the_hosts_style_and_its_buttons_work(chat, provider, alice):
    gate, follow_up = provider.gate(), provider.script("Refunded.")
    order = {"order": "<b>1182", "prompt": follow_up, "project": alice.scopes["project"]}
    chat.page.evaluate("""() => {
        document.documentElement.style.setProperty("--text", "rgb(1, 2, 3)");
        document.addEventListener("scoped-chat:card-action", ({ detail }) => events.push({ event: "card", ...detail }));
    }""")
    chat.say(provider.script(Call("parse", document=json.dumps(order)), None, Call("record", text="a", gate=gate)))
    card = chat.page.locator(".order")
    expect(card).to_have_text("Order <b>1182")
    expect(card).to_have_css("color", "rgb(0, 90, 60)")
    expect(card).to_have_css("outline-color", "rgb(1, 2, 3)")  # The chat has a variable of the same name.
    expect(chat.answer.locator("summary bdi").first).to_have_text("Find <an> order")
    gate.open()
    chat.wait_for()
    audit(chat)

    chat.field.fill("my draft")  # The card's stylesheet would hide this field, if it could reach it.
    chat.button("Open").click()
    (event,) = chat.events("card")
    assert (event["action"], event["data"], event["name"]) == ("open-order", {"order": "<b>1182"}, "parse")
    chat.button("Refund").click()
    chat.click_again("Refund")
    expect(chat.prose).to_have_text("Refunded.")
    expect(chat.prompts).to_have_count(2)
    expect(chat.field).to_have_value("my draft")

    chat.page.evaluate("""document.addEventListener("scoped-chat:navigate", (event) => {
        event.preventDefault();
        events.push({ event: "navigate", ...event.detail });
    })""")
    chat.page.locator(".tool-card").get_by_role("link").click()
    assert chat.events("navigate")[0]["url"].endswith(f"/project/{order['project']}/")


@pytest.mark.parametrize("joined", [False])
def test_an_approval_shows_its_card_or_else_its_values(chat, provider):
    chat.page.route("**/lazy/card.js", lambda route: route.abort())
    chat.ask(provider.script(Call("publish", text="card:news\u202e")), "awaiting_approval")
    approval = chat.page.get_by_role("group", name="Approval needed")
    expect(approval.locator("dd")).to_have_text("card:news\\u{202e}")
    expect(chat.notices).to_contain_text("Reload the page")
    chat.page.unroute_all()
    chat.page.reload()
    expect(approval.locator(".order")).to_have_text("Publish “news\\u{202e}” (awaiting_approval)")
    expect(approval.locator("dd")).to_have_count(0)
    expect(approval.get_by_text("Exact arguments")).to_be_visible()
    chat.button("Approve").click()
    expect(chat.page.locator(".order")).to_contain_text("(done)")


def test_questions_are_answered_by_an_option_or_in_words_from_any_tab(visit, provider):
    chat = visit(viewport={"width": 360, "height": 740}, color_scheme="dark")
    plan = Call("ask_user", question="Which <b>plan?", options=["Basic", "<i>Plus " + "long" * 30])
    chat.ask(provider.script(plan, Call("ask_user", question="From when?")), "awaiting_answer")
    audit(chat)
    other = visit(f"/chat/conversations/{chat.conversation}")
    typed = chat.page.get_by_role("group", name="Question").filter(has_text="From when?").get_by_role("textbox")
    typed.fill("<b>May")
    other.button("Basic").click()
    expect(chat.page.locator(".question", has_text="Which <b>plan?").locator(".bubble")).to_have_text("Basic")
    expect(typed).to_have_value("<b>May")
    typed.press("Enter")
    for tab in (chat, other):
        expect(tab.prose).to_have_text("done")
        expect(tab.page.locator(".question", has_text="From when?").locator(".bubble")).to_have_text("<b>May")

    chat.ask(provider.script(Call("ask_user", question="Anything else?")), "awaiting_answer")
    chat.page.locator("scoped-chat").evaluate("(chat, text) => chat.send(text)", provider.script("Fine."))
    expect(chat.page.locator(".question").last).to_have_text("Anything else?Not answered")


def test_an_answer_is_rated_with_a_comment_and_the_rating_taken_back(chat, provider, alice):
    def stored():
        return alice.get(f"conversations/{chat.conversation}/messages/")["results"][-1]["feedback"]

    chat.ask(provider.script("On Tuesday."))
    up, down, comment = chat.button("Good answer"), chat.button("Bad answer"), chat.page.get_by_label("Add a comment")
    up.click()
    expect(up).to_have_attribute("aria-pressed", "true")
    expect(comment).to_be_focused()
    audit(chat)
    comment.fill("x" * 2001)
    comment.press("Enter")
    expect(chat.notices).to_contain_text("at most 2000 characters")
    comment.fill("<b>Wrong</b> date")
    expect(chat.notices).to_be_empty()
    down.click()
    expect(comment).to_be_focused()  # The response puts a new field in its place.
    expect(down).to_have_attribute("aria-pressed", "true")
    expect(comment).to_have_value("<b>Wrong</b> date")
    chat.button("Send comment").click()
    expect(comment).to_be_hidden()
    assert stored() == {"rating": "down", "comment": "<b>Wrong</b> date"}

    chat.page.reload()
    expect(chat.answer).to_contain_text("Your comment: <b>Wrong</b> date")
    chat.button("Edit your comment").click()
    expect(comment).to_have_value("<b>Wrong</b> date")
    comment.fill("Wrong day")
    comment.press("Enter")
    expect(down).to_be_focused()
    assert stored() == {"rating": "down", "comment": "Wrong day"}

    chat.page.route("**/feedback/", lambda route: route.abort(), times=1)
    down.click()
    expect(chat.notices).to_contain_text("could not be reached")
    down.click()
    expect(chat.notices).to_be_empty()
    expect(down).to_have_attribute("aria-pressed", "false")
    assert stored() is None
