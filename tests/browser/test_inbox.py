"""Coming back to one's work: the inbox, its marks and search, and lists that stay true."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.driver import Chat
from tests.browser.test_feel import audit
from tests.support.script import Call
from tests.support.waiting import eventually

HIDE = """(hidden) => {
  Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
  document.dispatchEvent(new Event("visibilitychange"));
}"""


@pytest.fixture
def elsewhere(alice, provider):
    """Have a conversation outside the browser, and return its id."""

    def talk(title, answer="Done.", kind="project"):
        tab = alice.tab(kind=kind)
        tab.say(provider.script(answer, title=[title])).ending()
        alice.api("PATCH", f"conversations/{tab.conversation}/", {"title": title})
        return tab.conversation

    return talk


def rows(chat):
    return chat.page.locator(".entry")


def titles(chat):
    return chat.page.locator(".entry > bdi")


def second_tab(chat, path):
    return Chat(chat.page.context.new_page(), chat.origin).go(path)


def confirm(chat, item):
    chat.choose(item)
    chat.dialog.get_by_role("button", name=item).click()
    expect(chat.dialog).to_be_hidden()


def test_the_page_opens_on_all_conversations_with_their_marks(visit, elsewhere, alice):
    elsewhere("Notice", Call("publish", text="a"))
    elsewhere("Tides", kind="notebook")
    chat = visit("/chat/", viewport={"width": 360, "height": 740}, color_scheme="dark")
    expect(rows(chat)).to_have_text([re.compile(f"^TidesNotebook of {alice.name}"), re.compile("^Notice.*Needs you")])
    expect(chat.page.get_by_role("img", name="Unread")).to_have_count(2)
    expect(chat.page).to_have_title("(2) Chat")
    audit(chat)

    rows(chat).first.click()
    expect(chat.page).to_have_title("(1) Chat")
    chat.button("Conversations").click()
    chat.button("All conversations 1").click()
    expect(chat.page.get_by_role("img", name="Unread")).to_have_count(1)
    rows(chat).last.click()
    chat.button("Deny").click()
    expect(chat.page).to_have_title("Chat")


def test_a_new_chat_starts_from_the_inbox(visit, elsewhere, alice):
    elsewhere("Tides")
    chat = visit("/chat/")
    chat.page.get_by_role("link", name="New chat").click()
    chat.page.get_by_role("searchbox", name="Search", exact=True).fill(f"#{alice.scopes['project']}")
    chat.page.get_by_role("link", name=f"Project of {alice.name}").click()
    expect(chat.title).to_have_text("New chat")


def test_a_hit_opens_at_its_message_and_back_returns_to_the_hits(visit, seed, elsewhere):
    seed(130)
    elsewhere("Markup", "`<img src=x>` (a+")
    chat = visit("/chat/")
    search = chat.page.get_by_role("searchbox")
    search.fill("<IMG (a+")
    expect(rows(chat).locator("mark")).to_have_text(["<img", "a+"])
    audit(chat)
    search.fill("00021")
    expect(rows(chat).locator(".snippet")).to_have_text(["Message 00021."])
    rows(chat).click()
    expect(chat.page.locator("[data-found]")).to_contain_text("Message 00021.")
    expect(chat.page.locator("[data-found]")).to_be_in_viewport(ratio=1)

    chat.side.get_by_role("searchbox").fill("00070")
    chat.side.get_by_role("link", name="Message 00070.").click()
    expect(chat.messages.filter(has_text="00070")).to_be_in_viewport(ratio=1)
    chat.page.go_back()
    chat.page.go_back()
    expect(search).to_have_value("00021")
    expect(titles(chat)).to_have_text(["Seeded"])


def test_back_returns_to_the_same_row_and_the_focus_stays_with_the_user(visit, elsewhere, seed):
    elsewhere("Oldest", "See **ERR\u20114471**.")
    for _ in range(55):
        seed(1)
    chat = visit("/chat/")
    chat.button("Show more").press("Enter")
    expect(rows(chat).nth(50)).to_be_focused()
    rows(chat).last.focus()
    scroller = chat.page.locator(".home > .scroller")
    top = scroller.evaluate("(box) => box.scrollTop")
    chat.page.keyboard.press("Enter")
    expect(chat.title).to_have_text("Oldest")
    chat.page.go_back()
    expect(rows(chat).nth(55)).to_be_focused()
    assert scroller.evaluate("(box) => box.scrollTop") == top > 0

    chat.page.get_by_role("searchbox").fill('"err-4471".')
    expect(rows(chat).locator("mark")).to_have_text(["ERR\u20114471"])
    rows(chat).press("Enter")
    expect(chat.page.locator("[data-found]")).to_be_focused()


def test_a_failed_search_shows_no_rows_of_another(visit, elsewhere, proxy):
    elsewhere("Tides")
    elsewhere("Lamp")
    chat = visit("/chat/")
    expect(rows(chat)).to_have_count(2)
    proxy.cut(refuse=True)
    chat.page.get_by_role("searchbox").fill("tides")
    expect(chat.page.get_by_role("alert")).to_be_visible()
    expect(rows(chat)).to_have_count(0)
    proxy.mend()
    chat.page.get_by_role("alert").get_by_role("button").press("Enter")
    expect(titles(chat)).to_have_text(["Tides"])
    expect(rows(chat)).to_be_focused()


def test_an_answer_in_a_hidden_tab_is_unread_until_the_tab_is_shown(chat, provider, alice):
    gate = provider.gate()
    chat.say(provider.script("Half", gate, title=["Lamp"]))
    expect(chat.prose).to_have_text("Half")
    chat.page.evaluate(HIDE, True)
    gate.open()
    expect(chat.page).to_have_title("(1) Chat")
    chat.page.evaluate(HIDE, False)
    expect(chat.page).to_have_title("Chat")
    assert alice.get("conversations/?marked=true")["results"] == []


def test_an_embedded_chat_reads_only_what_is_on_screen(visit, provider, alice):
    chat, gate = visit(f"/host/project/{alice.scopes['project']}/"), provider.gate()
    chat.say(provider.script("Half", gate))
    expect(chat.prose).to_have_text("Half")
    element = chat.page.locator("scoped-chat")
    element.evaluate("(chat) => { chat.hidden = true }")
    chat.frames()
    gate.open()
    chat.wait_for("complete")
    assert len(alice.get("conversations/?marked=true")["results"]) == 1
    element.evaluate("(chat) => { chat.hidden = false }")
    eventually(lambda: not alice.get("conversations/?marked=true")["results"])


def test_work_outside_this_browser_shows_at_the_next_poll_and_the_focus_stays(visit, elsewhere):
    elsewhere("Old")
    chat = visit("/chat/", clock=True)
    rows(chat).focus()
    elsewhere("Scheduled")
    chat.page.clock.run_for(21_000)
    expect(titles(chat)).to_have_text(["Scheduled", "Old"])
    expect(chat.page).to_have_title("(2) Chat")
    expect(rows(chat).last).to_be_focused()


def test_lists_follow_clear_and_other_tabs(chat, provider, elsewhere, alice):
    elsewhere("Old")
    # With the poll off, only word from the other tab can update these two.
    chat.page.context.add_init_script("window.setInterval = () => 0")
    tabs = [chat, second_tab(chat, "/chat/"), second_tab(chat, f"/chat/?kind=project&scope={alice.scopes['project']}")]
    chat.page.bring_to_front()

    def expect_everywhere(*wanted):
        for tab in tabs:
            expect(titles(tab)).to_have_text(list(wanted))

    chat.ask(provider.script("One", title=["Lamp"]))
    expect_everywhere("Lamp", "Old")
    confirm(chat, "Clear")
    expect_everywhere("Untitled chat", "Old")
    chat.choose("Rename")
    chat.page.keyboard.type("Oil\n")
    expect_everywhere("Oil", "Old")
    confirm(chat, "Delete")
    expect_everywhere("Old")


def test_back_after_delete_never_leads_to_the_deleted_conversation(visit, elsewhere):
    kept, doomed = elsewhere("Kept"), elsewhere("Doomed")
    chat = visit(f"/chat/conversations/{doomed}")
    chat.switch_to(kept)
    expect(chat.title).to_have_text("Kept")
    chat.switch_to(doomed)
    expect(chat.title).to_have_text("Doomed")
    confirm(chat, "Delete")
    expect(chat.title).to_have_text("New chat")
    chat.page.go_back()
    expect(chat.title).to_have_text("Kept")
    chat.page.go_back()
    expect(chat.page.locator(".inbox .entry > bdi")).to_have_text(["Kept"])


def test_the_chat_links_to_its_objects_page_unless_it_is_on_it(visit, alice):
    slug = alice.scopes["topic"]
    chat = visit(f"/chat/?kind=topic&scope={slug}")
    chat.page.locator(".titles").get_by_role("link", name=slug).click()
    chat.page.wait_for_url(f"**/host/topic/{slug}/")
    expect(chat.page.locator(".titles p")).to_have_text(slug)
    expect(chat.page.locator(".titles a")).to_have_count(0)
