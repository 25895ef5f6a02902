"""Managing conversations, the composer, small screens, the keyboard and screen readers."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.test_content import DOCUMENT
from tests.support.process import missing
from tests.support.script import Call, Fail, words
from tests.support.waiting import eventually

AXE = Path(__file__).parents[2] / "node_modules" / "axe-core" / "axe.min.js"
LISTEN = """(region) => {
  window.heard = [];
  new MutationObserver((changes) => {
    for (const { addedNodes } of changes) for (const node of addedNodes) heard.push(node.textContent);
  }).observe(region, { childList: true, subtree: true });
}"""


def audit(chat):
    if not AXE.exists():
        missing("axe-core is missing: run `npm install`.")
    if not chat.page.evaluate("!!window.axe"):
        chat.page.evaluate(AXE.read_text())
    stylesheets = chat.page.locator("link[rel=stylesheet]")
    eventually(lambda: stylesheets.evaluate_all("(links) => links.every((link) => link.sheet)"))
    violations = chat.page.evaluate("axe.run({ preload: false, resultTypes: ['violations'] })")["violations"]
    assert [(rule["id"], node["html"], node["failureSummary"]) for rule in violations for node in rule["nodes"]] == []
    assert chat.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    for box in chat.page.locator(".scroller, dialog[open]").all():
        assert box.evaluate("(box) => box.scrollWidth <= box.clientWidth")


def tab_to(chat, target, key="Tab"):
    expect(target).to_be_visible()
    for _ in range(40):
        if target.evaluate("(target) => target.matches(':focus')"):
            return
        chat.page.keyboard.press(key)
    pytest.fail(f"the keyboard does not reach {target}")


def test_a_scope_is_picked_from_any_kind_and_an_empty_chat_describes_it(visit, alice):
    alice.lever("add_project", name="Lighthouse")
    chat = visit("/chat/")
    links = chat.page.get_by_role("link")
    expect(links).to_have_count(2)
    chat.page.get_by_role("searchbox").fill("light")
    expect(links).to_have_count(1)
    links.click()
    expect(chat.screen).to_contain_text("Ask about the plan, the people or what is due next.")

    chat.side.locator("summary").click()
    expect(chat.side.get_by_role("button", name="Notebooks (review)")).to_be_visible()
    chat.side.get_by_role("button", name="Topics").click()
    chat.side.get_by_role("link", name=alice.scopes["topic"]).click()
    expect(chat.screen).to_contain_text(alice.scopes["topic"])
    chat.ask("Hello")
    assert len(alice.conversations("topic")) == 1


def test_conversations_are_created_switched_renamed_and_deleted(chat, visit, provider, alice):
    titled = provider.gate()
    chat.ask(provider.script("One", title=[titled, "First title"]))
    first = chat.conversation
    expect(chat.title).to_have_text("Untitled chat")
    titled.open()
    expect(chat.title).to_have_text("First title")
    expect(chat.side.get_by_role("link")).to_contain_text(["First title"])
    chat.field.fill("A draft")

    chat.button("New chat").click()
    expect(chat.field).to_have_value("")
    chat.ask(provider.script("Two", title=["Second title"]))
    expect(chat.side.get_by_role("link")).to_contain_text(["Second title", "First title"])
    chat.switch_to(first)
    expect(chat.prose).to_have_text("One")
    expect(chat.field).to_have_value("A draft")

    other = visit(f"/chat/conversations/{first}")
    chat.choose("Rename")
    chat.page.keyboard.type("Renamed\n")
    for tab in (chat, other):
        expect(tab.title).to_have_text("Renamed")
        expect(tab.side.locator("[aria-current]")).to_contain_text("Renamed")

    chat.choose("Delete")
    chat.dialog.get_by_role("button", name="Delete").click()
    expect(chat.title).to_have_text("New chat")
    expect(chat.side.get_by_role("link")).to_have_count(1)
    assert [row["title"] for row in alice.conversations()] == ["Second title"]


def test_a_conversation_from_a_later_page_of_the_list_stays_listed(visit, seed, alice):
    oldest = seed(2)
    while not alice.get(f"project/scopes/{alice.scopes['project']}/conversations/")["next"]:
        for _ in range(10):
            seed(2)
    chat = visit()
    chat.button("Show more").click()
    chat.switch_to(oldest)
    expect(chat.messages).to_have_count(2)
    expect(chat.side.get_by_role("link").last).to_have_attribute("aria-current", "true")


def test_enter_sends_but_not_with_shift_or_an_input_method_and_the_composer_grows(chat):
    keyboard = chat.page.keyboard
    expect(chat.field).to_be_focused()
    height = chat.field.bounding_box()["height"]
    keyboard.press("Enter")
    keyboard.type("one")
    keyboard.press("Shift+Enter")
    assert chat.field.bounding_box()["height"] > height

    devtools = chat.page.context.new_cdp_session(chat.page)
    devtools.send("Input.imeSetComposition", {"text": "にほん", "selectionStart": 3, "selectionEnd": 3})
    devtools.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 13})
    devtools.send("Input.insertText", {"text": "日本"})
    devtools.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 229})
    expect(chat.field).to_have_value("one\n日本")

    keyboard.press("Enter")
    chat.wait_for("complete")
    assert chat.prompts.all_inner_texts() == ["one\n日本"]
    assert chat.field.bounding_box()["height"] == height


@pytest.mark.parametrize(("width", "scheme"), [(360, "dark"), (1100, "light")])
def test_every_screen_fits_and_passes_axe(visit, provider, width, scheme):
    chat = visit("/chat/", viewport={"width": width, "height": 740}, color_scheme=scheme)
    expect(chat.page.get_by_role("link")).to_be_visible()
    background = chat.page.locator(".chat").evaluate("(chat) => getComputedStyle(chat).backgroundColor")
    assert (background == "rgb(255, 255, 255)") == (scheme == "light")
    audit(chat)
    chat.page.get_by_role("link").click()

    chat.ask(provider.script(Call("cite", url="https://example.com/"), DOCUMENT, "long" * 60, Fail()), "failed")
    chat.answer.locator("summary").click()
    audit(chat)
    chat.ask(provider.script(Call("schedule_task", prompt="Check", cron="0 9 * * 1-5")), "awaiting_approval")
    chat.page.get_by_label("Conversation options").click()
    audit(chat)
    chat.page.keyboard.press("Escape")
    chat.choose("Activity")
    expect(chat.dialog).to_contain_text("cite")
    audit(chat)
    chat.page.keyboard.press("Escape")

    chat.button("Approve").click()
    expect(chat.prose).to_have_text("done")
    chat.wait_for("complete")
    chat.page.get_by_role("link", name="Open task").click()
    expect(chat.button("Run now")).to_be_visible()
    audit(chat)
    if width == 360:
        chat.button("Conversations").click()
        audit(chat)


def test_right_to_left_text_runs_from_the_right(chat, provider):
    chat.ask("مرحبا " + provider.script("שלום עולם\n\n- אחד\n\nIn English"))
    expect(chat.prompts).to_have_css("direction", "rtl")
    directions = chat.prose.evaluate("(prose) => [...prose.children].map((block) => getComputedStyle(block).direction)")
    assert directions == ["rtl", "rtl", "ltr"]


def test_the_keyboard_alone_is_enough(visit, provider):
    chat = visit("/chat/", viewport={"width": 360, "height": 740})
    keyboard = chat.page.keyboard

    def press(target, key="Tab"):
        tab_to(chat, target, key)
        keyboard.press("Enter")

    press(chat.page.get_by_role("link"))
    expect(chat.field).to_be_focused()
    keyboard.type(provider.script("Half", provider.gate(), again=["Whole"]) + "\n")
    expect(chat.prose).to_have_text("Half")
    press(chat.button("Stop"))
    expect(chat.field).to_be_focused()
    press(chat.button("Retry"), "Shift+Tab")
    expect(chat.prose).to_have_text("Whole")
    chat.wait_for("complete")
    press(chat.button("Previous version"), "Shift+Tab")
    expect(chat.prose).to_have_text("Half")
    expect(chat.button("Previous version")).to_be_focused()

    options = chat.page.get_by_label("Conversation options")
    press(options, "Shift+Tab")
    press(chat.button("Rename"))
    keyboard.type("By keyboard\n")
    expect(chat.title).to_have_text("By keyboard")
    expect(options).to_be_focused()

    press(chat.button("Conversations"), "Shift+Tab")
    tab_to(chat, chat.side.get_by_role("link", name="By keyboard"))
    keyboard.press("Escape")
    expect(chat.button("Conversations")).to_be_focused()


def test_a_screen_reader_hears_an_answer_or_an_error_once(chat, provider):
    chat.page.get_by_role("status").evaluate(LISTEN)
    chat.ask(provider.script("**Count** ", *words(10, pause=0.03)))
    chat.ask(provider.script("Part", Fail()), "failed")
    failure = chat.answer.locator(".notice").text_content()
    assert chat.page.evaluate("heard") == ["Count 0 1 2 3 4 5 6 7 8 9", failure]
    expect(chat.page.locator("[aria-live], [role=alert], [role=log], [role=status]")).to_have_count(1)
