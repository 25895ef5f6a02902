"""Nothing typed is lost, what waits can be taken back, and the screen tells the truth."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.driver import SITE, sign_in
from tests.browser.test_faults import SHOW_TAB
from tests.browser.test_reading import LINES
from tests.support.person import Person
from tests.support.script import Call
from tests.support.site import Site
from tests.support.waiting import eventually


def editor(chat):
    return chat.page.get_by_role("textbox", name="Edit message")


def stored(chat):
    return chat.page.evaluate("JSON.stringify(sessionStorage)")


def cut(chat, proxy):
    proxy.cut(refuse=True)
    expect(chat.notices).to_contain_text("Connection lost")


def test_a_draft_and_an_edit_outlive_a_reload_and_the_edit_outlives_its_message(chat, alice):
    chat.ask("Hello")
    chat.button("Edit").click()
    editor(chat).fill("Half an edit")
    chat.field.fill("A draft")
    chat.page.reload()
    expect(chat.field).to_have_value("A draft")
    alice.post(chat.conversation, "retry")
    expect(chat.answer.locator(".versions")).to_have_text("2 / 2")
    expect(editor(chat)).to_have_value("Half an edit")
    alice.post(chat.conversation, "clear")
    expect(chat.outgoing).to_contain_text("Half an editThis edit was not sent")


@pytest.mark.parametrize("loss", ["sign-out", "lost access", "another user"])
def test_what_was_typed_leaves_the_storage_after(chat, alice, bruno, loss):
    chat.ask("Hello")
    chat.field.fill("secret one")
    chat.button("New chat").click()
    expect(chat.title).to_have_text("New chat")
    chat.field.fill("secret two")
    assert stored(chat).count("secret") == 2
    if loss == "sign-out":
        alice.lever("logout")
    else:
        alice.revoke() if loss == "lost access" else sign_in(chat.page.context, bruno, chat.origin)
        chat.page.reload() if loss == "lost access" else chat.go("/chat/")
    eventually(lambda: "secret" not in stored(chat))


def test_held_messages_can_be_taken_back_and_are_sent_whatever_chat_is_open(chat, proxy, alice):
    chat.ask("Hello")
    conversation = chat.conversation
    cut(chat, proxy)
    for text in ("Withdrawn", "Edited", "Sent"):
        chat.say(text)
    expect(chat.outgoing).to_have_count(3)
    chat.button("Withdraw").first.click()
    expect(chat.outgoing).to_have_count(2)
    chat.outgoing.get_by_role("button", name="Edit").first.click()
    expect(chat.field).to_have_value("Edited")
    chat.page.goto("about:blank")
    proxy.mend()
    chat.go("/chat/")
    eventually(lambda: len(alice.stored(conversation)) == 4)
    assert alice.settled(conversation)[2]["parts"][0]["text"] == "Sent"


def test_a_queued_message_is_withdrawn_or_taken_back_to_edit(chat, provider):
    gate = provider.gate()
    chat.say(prompt := provider.script("Busy", gate))
    expect(chat.prose).to_have_text("Busy")
    for text in ("Withdrawn", "Edited", "Kept"):
        chat.say(text)
    expect(chat.prompts).to_have_count(4)
    chat.button("Withdraw").first.click()
    expect(chat.prompts).to_have_text([prompt, "Edited", "Kept"])
    expect(chat.messages.last).to_have_attribute("data-position", "3")  # The others move up in frames of their own.
    chat.button("Edit").first.click()
    expect(chat.field).to_have_value("Edited")
    expect(chat.prompts).to_have_text([prompt, "Kept"])
    gate.open()
    expect(chat.page.locator(".prose")).to_have_text(["Busy", "ok"])


def test_a_queued_message_is_never_both_taken_back_and_sent_nor_neither(chat, provider, proxy):
    gate, queued = provider.gate(), chat.page.locator("[data-status=queued]")
    chat.say(prompt := provider.script("Busy", gate))
    expect(chat.prose).to_have_text("Busy")
    for text in ("Taken", "Kept"):
        chat.say(text)
    expect(queued).to_have_count(2)
    response = proxy.hold("DELETE ")
    queued.first.get_by_role("button", name="Edit").click()
    response.wait()
    chat.page.reload()
    expect(chat.outgoing).to_contain_text("Taken")

    cut(chat, proxy)
    queued.get_by_role("button", name="Edit").click()
    expect(chat.notices).to_contain_text("could not be reached")
    proxy.mend()
    gate.open()
    expect(chat.page.locator(".prose")).to_have_text(["Busy", "ok"])
    expect(chat.prompts).to_have_text([prompt, "Kept"])
    expect(chat.field).to_have_value("")


def test_every_half_typed_field_outlives_a_reload_until_it_is_sent_or_given_up(chat, provider):
    chat.ask("Hello")
    chat.button("Bad answer").click()
    calls = Call("publish", text="news"), Call("ask_user", question="When?", options=[])
    expect(chat.page.get_by_label("Add a comment")).to_be_focused()
    chat.say(provider.script(*calls))
    fields = [chat.page.get_by_label(name) for name in ("Add a comment", "Reason", "Write your answer")]
    for number, field in enumerate(fields):
        field.fill(f"half {number}")
    chat.choose("Rename")
    chat.dialog.get_by_label("Title").fill("half a title")

    chat.page.reload()
    chat.choose("Rename")
    expect(chat.dialog.get_by_label("Title")).to_have_value("half a title")
    chat.button("Cancel").click()
    for number, field in enumerate(fields):
        expect(field).to_have_value(f"half {number}")
        expect(field).to_be_visible()  # Until its stylesheet has loaded, it cannot take the focus.
        field.press("Enter")
        expect(field).to_have_count(0)
    eventually(lambda: "half" not in stored(chat))


def test_a_stopped_answer_is_continued_and_the_focus_stays_where_the_user_was(visit, provider, seed):
    chat = visit(f"/chat/conversations/{seed(42)}")
    chat.button("Load earlier").press("Enter")
    expect(chat.messages.filter(has_text="Message 00002.")).to_be_focused()

    chat.say(provider.script("One half", provider.gate(), afterwards=[" and the other."]))
    expect(chat.prose).to_have_text("One half")
    chat.button("Stop").click()
    chat.button("Continue").click()
    expect(chat.prose).to_have_text("One half and the other.")
    chat.wait_for("complete")

    def escape():
        chat.page.keyboard.press("Escape")

    for item, leave in (("Rename", escape), ("Activity", escape), ("Clear", lambda: chat.page.mouse.click(5, 5))):
        chat.choose(item)
        expect(chat.dialog).to_be_visible()
        leave()
        expect(chat.dialog).to_be_hidden()
        expect(chat.page.get_by_label("Conversation options")).to_be_focused()


def test_a_password_change_in_another_tab_loses_nothing(visit, alice):
    chat = visit("/react/")  # A page that leaves no request behind, whose end might never be reported.
    page, unfinished, held = chat.page, set(), []
    page.on("request", lambda request: unfinished.add(request))
    for ending in ("requestfinished", "requestfailed"):
        page.on(ending, lambda request: unfinished.discard(request))
    chat.go(f"/chat/?kind=project&scope={alice.scopes['project']}").ask("Hello")
    # Django answers a request that has the old cookie by deleting the cookie, so none may be under way as it changes.
    page.route("**/api/**", lambda route: held.append(route))
    eventually(lambda: chat.frames() or unfinished <= {route.request for route in held})
    alice.lever("change_password", stay_signed_in=True)
    sign_in(page.context, alice, chat.origin)
    page.unroute("**/api/**")  # The held requests go on, with the new cookie.
    chat.ask("Still here")
    expect(chat.prompts).to_have_text(["Hello", "Still here"])


def test_a_page_with_no_conversation_hears_of_a_sign_out(visit, proxy, alice):
    chat = visit("/chat/")
    eventually(proxy.sockets)
    alice.lever("logout")
    expect(chat.screen).to_contain_text("You are signed out")


def test_a_tab_that_is_shown_checks_its_login(chat):
    chat.ask("Hello")
    chat.page.context.clear_cookies()  # The server knows nothing of this, so the socket stays open.
    chat.page.evaluate(SHOW_TAB)
    expect(chat.screen).to_contain_text("You are signed out")


def test_a_refused_message_outlives_a_reload_and_says_when_its_limit_lifts(visit, provider, tmp_path):
    with Site(tmp_path, provider, chat={"MAX_MESSAGES_PER_MINUTE": 1}, **SITE) as site:
        server = site.server()
        chat = visit(person=Person(server), port=server.port, clock=True)
        chat.ask("Hello")
        chat.say("Too soon")
        lifts = re.compile(r"Too soon.*You can send again at \d+:\d\d:\d\d")
        expect(chat.outgoing).to_contain_text(lifts)
        chat.page.reload()
        expect(chat.outgoing).to_contain_text(lifts)
        chat.page.clock.run_for(70_000)
        expect(chat.outgoing).to_contain_text("This message was not sent")


def test_a_pressed_button_shows_it_and_its_error_goes_with_the_reconnect(chat, proxy):
    chat.ask("Hello")
    request = proxy.hold("retry/", "up")
    chat.button("Retry").click()
    request.wait()
    expect(chat.button("Retry")).to_have_attribute("aria-busy", "true")
    cut(chat, proxy)
    expect(chat.notices).to_contain_text("could not be reached")
    proxy.mend()
    expect(chat.notices).to_be_empty()


def test_a_stop_pressed_offline_shows_and_is_sent_from_another_chat(chat, provider, proxy, alice):
    chat.say(provider.script("Half", provider.gate()))
    expect(chat.prose).to_have_text("Half")
    conversation = chat.conversation
    cut(chat, proxy)
    chat.button("Stop").click()
    expect(chat.button("Stop")).to_have_attribute("aria-busy", "true")
    expect(chat.notices).to_contain_text("will be stopped")
    chat.button("New chat").click()
    proxy.mend()
    alice.settled(conversation, "stopped")


def test_a_tool_row_and_a_version_switch_leave_the_view_still(chat, provider):
    def stays(target, act):
        chat.frames()
        before = target.bounding_box()["y"]
        act()
        chat.frames()
        assert target.bounding_box()["y"] == pytest.approx(before, abs=1)

    chat.ask(provider.script(LINES))
    chat.ask(provider.script(Call("echo", value=list(range(30))), "Long.\n\n" * 3, again=["Short."]))
    row = chat.answer.locator("summary")
    for _ in ("open", "close"):
        stays(row, row.click)

    def switch(name, label):
        chat.button(name).click()
        expect(chat.answer.locator(".versions")).to_have_text(label)

    chat.button("Retry").click()
    chat.dialog.get_by_role("button", name="Retry").click()
    expect(chat.prose).to_have_text("Short.")
    chat.wait_for("complete")
    stays(chat.prompts.last, lambda: switch("Previous version", "1 / 2"))
    chat.button("Next version").scroll_into_view_if_needed()
    stays(chat.prompts.last, lambda: switch("Next version", "2 / 2"))


def test_on_a_touch_screen_enter_breaks_the_line_and_the_focus_stays_in_the_chat(visit):
    chat = visit(has_touch=True, is_mobile=True, viewport={"width": 360, "height": 740})
    chat.say("One")
    expect(chat.field).to_have_value("One\n")
    chat.button("Send").tap()
    chat.wait_for("complete")
    for item, confirm in (("Rename", "Save"), ("Clear", "Clear"), ("Delete", "Delete")):
        chat.choose(item)
        if item == "Rename":
            chat.dialog.get_by_role("textbox").fill("Renamed")
        chat.dialog.get_by_role("button", name=confirm).click()
        expect(chat.dialog).to_be_hidden()
        chat.frames()
        assert chat.page.evaluate("document.activeElement.localName") == "scoped-chat"
    expect(chat.title).to_have_text("New chat")
    assert chat.page.evaluate("document.activeElement.localName") == "scoped-chat"
