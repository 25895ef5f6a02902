"""What the next person at a browser can find of the one who has signed out."""

import json

import pytest
from playwright.sync_api import expect

from tests.browser.driver import sign_in


def traces(chat):
    """The address and title of each entry of the tab's history, and all that the page and its storage hold."""
    history = chat.page.context.new_cdp_session(chat.page).send("Page.getNavigationHistory")["entries"]
    held = chat.page.evaluate("[history.state, { ...sessionStorage }, { ...localStorage }]")
    return json.dumps([[(entry["url"], entry["title"]) for entry in history], held]) + chat.everything()


@pytest.mark.parametrize("where", ["in the chat", "on another page"])
def test_a_search_and_a_title_do_not_reach_the_next_user(visit, provider, alice, bruno, where):
    tab = alice.tab()
    tab.ask(provider.script("A secret answer", title=["Secret title"]))
    chat = visit(f"/host/project/{alice.scopes['project']}/")
    expect(chat.prose).to_be_visible()
    search = chat.go("/chat/").page.get_by_role("searchbox")
    search.fill("secret")
    chat.page.get_by_role("link").filter(has=chat.page.locator("mark")).click()
    expect(chat.title).to_have_text("Secret title")
    chat.page.go_back()
    chat.page.reload()
    expect(search).to_have_value("secret")

    if where == "on another page":
        chat.go("/parts.css")
    alice.lever("logout")
    if where == "in the chat":
        chat.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        link = chat.page.get_by_role("link", name="Sign in")
        expect(link).to_have_attribute("href", f"{chat.origin}/login/?next=%2Fchat%2F")
        assert "secret" not in traces(chat).lower()
        chat.go("/parts.css")

    sign_in(chat.page.context, bruno, chat.origin)
    chat.page.go_back()
    expect(chat.page.get_by_text("What do you want to talk about?")).to_be_visible()
    left = traces(chat).lower()
    assert [word for word in ("secret", alice.name.lower()) if word in left] == []


def test_a_link_can_ask_for_a_search_which_then_leaves_the_address(visit):
    chat = visit("/chat/?q=lamp")
    expect(chat.page.get_by_role("searchbox")).to_have_value("lamp")
    assert chat.page.url == f"{chat.origin}/chat/"


def test_a_page_that_is_kept_for_back_holds_no_chat(visit, provider, alice, bruno):
    """Playwright turns the back/forward cache off, so this raises the events that it would."""
    chat = visit(f"/host/project/{alice.scopes['project']}/")
    chat.ask(provider.script("A secret answer"))
    chat.field.fill("A secret draft")

    def raise_event(name):
        chat.page.evaluate("(name) => dispatchEvent(new PageTransitionEvent(name, { persisted: true }))", name)

    raise_event("pagehide")
    assert "secret" not in chat.everything()
    # The user goes on with the draft on another page.
    chat.page.evaluate("Object.entries(sessionStorage).map(([k, v]) => sessionStorage[k] = v.replace('A ', 'A new '))")
    raise_event("pageshow")
    expect(chat.prose).to_have_text("A secret answer")
    expect(chat.field).to_have_value("A new secret draft")

    raise_event("pagehide")
    sign_in(chat.page.context, bruno, chat.origin)
    raise_event("pageshow")
    expect(chat.screen).to_contain_text("you do not have access")
    assert "secret" not in traces(chat)
