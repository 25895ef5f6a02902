"""The help desk in a browser."""

import pytest
from playwright.sync_api import expect

from tests.browser.test_feel import AXE
from tests.demo.desk import EXPORT, WEBHOOKS, sign_in
from tests.hosts.browsing import say
from tests.support.waiting import eventually


@pytest.fixture
def complaints(page):
    found = []
    page.on("console", lambda message: message.type == "error" and found.append(message.text))
    page.on("pageerror", found.append)
    return found


def test_the_ticket_follows_the_agent_without_a_reload(server, page, complaints):
    page.goto(server.url)
    page.get_by_label("User name").fill("bob")
    page.get_by_label("Password").fill("demo")
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("link", name="CSV export").click()
    expect(page.get_by_label("About the model")).to_contain_text("rule-based offline model")
    expect(page.get_by_label("About the model")).to_contain_text("CHAT_MODEL=")
    page.evaluate("window.neverReloaded = true")

    say(page, "Comment: I sent them the steps")
    expect(page.locator("#ticket li").last).to_contain_text("I sent them the steps")
    page.evaluate("() => { Element.prototype.animate = function () { window.animated = this.id } }")
    page.get_by_role("button", name="Show", exact=True).click()
    assert page.evaluate("window.animated") == page.locator("#ticket li").last.get_attribute("id")
    say(page, "Change the priority")
    page.get_by_role("button", name="Urgent").click()
    expect(page.locator("#ticket .urgent")).to_be_visible()
    say(page, "Close this ticket")
    approve = page.get_by_role("button", name="Approve")
    expect(approve).to_be_visible()
    expect(page.locator("#ticket .status")).to_have_text("Open")
    approve.click()
    expect(page.locator("#ticket .status")).to_have_text("Closed")

    assert page.url.startswith(f"{server.url}/tickets/{EXPORT}/")
    assert page.evaluate("window.neverReloaded")
    assert complaints == []


def test_the_launcher_leads_to_a_ticket_whose_comment_can_be_asked_about(alice, page, complaints):
    alice.lend_cookies(page)
    page.goto(alice.server.url)
    page.get_by_role("button", name="Desk assistant").click()
    page.get_by_role("button", name="Which tickets are open?").click()
    expect(page.locator("article.assistant")).to_have_attribute("data-status", "complete")
    page.locator(f'.result a[href="/tickets/{WEBHOOKS}/"]').click()
    comment = page.locator("#ticket li").first
    page.wait_for_url(f"**/tickets/{WEBHOOKS}/")
    comment.get_by_role("button", name="Ask about this comment").click()
    expect(page.locator(".prose blockquote")).to_have_text(comment.locator("p").inner_text())
    assert complaints == []


def test_a_question_gets_a_table_and_a_chart_and_a_batch_is_approved_and_undone(alice, page, complaints):
    alice.lend_cookies(page)
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(alice.server.url)
    page.get_by_role("button", name="Desk assistant").click()
    page.locator("scoped-chat-launcher").evaluate("(launcher) => launcher.newChat()")
    urgent = page.locator("#tickets .urgent")
    before = urgent.count()

    page.get_by_role("button", name="Chart my tickets by priority").click()
    expect(page.get_by_role("img", name="A chart of the table").locator("rect")).not_to_have_count(0)
    expect(page.get_by_role("row", name=f"Urgent {before}")).to_be_visible()
    page.get_by_text("SQL", exact=True).click()
    expect(page.get_by_text("GROUP BY")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    assert download.value.suggested_filename == "result.csv"
    assert f"Urgent,{before}" in download.value.path().read_text()

    expect(page.locator("article.assistant")).to_have_attribute("data-status", "complete")
    say(page, "Make all open tickets low")
    approval = page.get_by_role("group", name="Approval needed")
    expect(approval.get_by_role("link", name="VAT number is missing")).to_be_visible()
    changed = approval.get_by_role("row", name="Priority Urgent Low").count()
    assert changed >= 2 and urgent.count() == before
    page.evaluate(AXE.read_text())
    assert page.evaluate("axe.run('scoped-chat-launcher', { preload: false })")["violations"] == []
    deny, approve = (approval.get_by_role("button", name=name) for name in ("Deny", "Approve"))
    assert deny.bounding_box()["y"] == approve.bounding_box()["y"]
    approve.click()
    expect(urgent).to_have_count(before - changed)

    undo = page.get_by_role("button", name="Undo")
    with page.route("**/undo/", lambda route: route.fulfill(status=409, json={"message": "Nothing was undone."})):
        undo.click()
        expect(page.locator(".notices")).to_contain_text("Nothing was undone.")
    undo.click()
    expect(urgent).to_have_count(before)
    expect(page.get_by_text("These changes were undone.")).to_be_visible()
    expect(undo).to_be_disabled()
    expect(undo).to_be_focused()
    expect(page.locator(".notices")).not_to_contain_text("Nothing was undone.")
    assert [text for text in complaints if "409" not in str(text)] == []


def test_a_scheduled_task_opens_in_its_editor(alice, page):
    alice.lend_cookies(page)
    page.goto(f"{alice.server.url}/tickets/{WEBHOOKS}/")
    say(page, "Check this ticket every weekday at 9")
    page.get_by_role("button", name="Approve").click()
    link = page.get_by_role("link", name="edit, pause or run the task")
    page.goto(alice.server.url + link.get_attribute("href"))
    expect(page.get_by_label("Prompt")).to_have_value("Summarise this ticket")


def test_the_bar_counts_unread_answers(server):
    with sign_in(server, "carol") as carol:
        assert "badge unread" not in carol.request("GET", "/").body.decode()
        carol.tab(kind="ticket").ask("Summarise this ticket")
        assert '<span class="badge unread">1 new</span>' in carol.request("GET", "/").body.decode()


def test_the_admin_shows_the_conversation(server, alice, page):
    tab = alice.tab(kind="ticket")
    tab.ask("Find similar tickets")
    eventually(lambda: alice.get(f"conversations/{tab.conversation}/")["title"])  # It may come after the answer.
    sign_in(server, "admin").lend_cookies(page)
    page.goto(f"{server.url}/admin/chat_scopes/conversation/")
    page.get_by_role("link", name="Find similar tickets").click()
    expect(page.get_by_text("The closest match is")).to_be_visible()
    expect(page.locator(".chat-card .card").first).to_have_css("border-top-color", "rgb(225, 228, 234)")
    assert page.locator(".chat-card button").count() > 0
    expect(page.locator(".chat-card").get_by_role("button")).to_have_count(0)
    expect(page.locator(".chat-card .card").first).to_have_css("border-radius", "12px")
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.locator(".chat-card").first.bounding_box()["width"] > 280


@pytest.mark.parametrize("path", ["/", "/tickets/1/", "/help/", "/help/csv-encoding/", "/login/"])
def test_a_page_fits_a_phone(alice, page, complaints, path):
    alice.lend_cookies(page)
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.goto(alice.server.url + path).ok
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert complaints == []
