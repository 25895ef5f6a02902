"""Paging, scrolling and selection."""

import pytest
from playwright.sync_api import expect

from tests.support.script import Call

LINES = "".join(f"Line {number}.\n\n" for number in range(40))
SELECT = """(prose, words) => {
  const walker = document.createTreeWalker(prose, NodeFilter.SHOW_TEXT);
  while (!walker.nextNode().data.includes(words));
  const node = walker.currentNode, start = node.data.indexOf(words);
  getSelection().setBaseAndExtent(node, start, node, start + words.length);
}"""


def top_of(chat, position):
    return chat.page.get_by_text(f"Message {position:05}.").bounding_box()["y"]


def test_earlier_messages_load_by_forties_and_the_text_in_view_stays(visit, seed, proxy):
    chat = visit(f"/chat/conversations/{seed(100)}")
    expect(chat.messages).to_have_count(40)
    expect(chat.messages.last).to_be_in_viewport()
    for first, count in ((60, 80), (20, 100)):
        chat.scroll_to(0)
        before = top_of(chat, first)
        chat.button("Load earlier").click()
        expect(chat.messages).to_have_count(count)
        assert top_of(chat, first) == pytest.approx(before, abs=1)
    expect(chat.button("Load earlier")).to_have_count(0)

    proxy.cut(refuse=True)
    expect(chat.notices).to_contain_text("Reconnecting")
    proxy.mend()
    expect(chat.notices).to_be_empty()
    assert top_of(chat, 20) == pytest.approx(before, abs=1)


@pytest.mark.parametrize("way_back", ["Jump to latest", "sending"])
def test_scrolling_up_stops_following_until(chat, provider, way_back):
    second, third = provider.gate(), provider.gate()
    chat.say(
        provider.script(LINES, "First.\n\n", second, LINES, "Second.\n\n", third, LINES, "Third.", provider.gate())
    )
    expect(chat.prose.get_by_text("First.")).to_be_in_viewport()
    expect(chat.button("Jump to latest")).to_be_hidden()

    chat.scroller.hover()
    chat.page.mouse.wheel(0, -10_000)
    expect(chat.prompts).to_be_in_viewport()
    second.open()
    expect(chat.prose).to_contain_text("Second.")
    chat.frames()
    expect(chat.prompts).to_be_in_viewport()

    chat.say("Next") if way_back == "sending" else chat.button("Jump to latest").click()
    third.open()
    expect(chat.prose.get_by_text("Third.")).to_be_in_viewport()
    expect(chat.button("Jump to latest")).to_be_hidden()
    assert chat.distance_from_end() <= 1


def test_highlighting_and_opened_rows_keep_the_pin(chat, provider):
    fence, more = provider.gate(), provider.gate()
    code = "```python\n" + "x = 1\n" * 60
    chat.say(
        provider.script(code, fence, "```\n", Call("echo", value=list(range(30))), "Next.\n\n", more, LINES, "End.")
    )
    expect(chat.answer.locator("pre")).to_be_visible()
    fence.open()
    expect(chat.answer.locator("pre span.mi")).to_have_count(60)
    expect(chat.answer).to_contain_text("Next.")
    chat.answer.locator("summary").click()
    expect(chat.answer.locator(".details pre")).to_have_count(2)
    assert chat.distance_from_end() <= 1
    more.open()
    expect(chat.answer.get_by_text("End.")).to_be_in_viewport()


@pytest.mark.parametrize(
    ("before", "selected", "after"),
    [
        ("Keep these words.\n\nOpen", "these words", " block.\n\nMore."),
        ("Keep these words and", "these words", " go on.\n\nMore."),
        ("Keep *a* **these words", "these words", " bold**.\n\nMore."),
        ("- one\n- these words", "these words", "\n\n- loose\n\nMore."),
        ("```python\ntotal = first + 1\n", "first + 1", "```\n\nMore."),
    ],
    ids=["finished block", "open block", "emphasis closes", "list loosens", "code is highlighted"],
)
def test_selected_text_survives_streaming(chat, provider, before, selected, after):
    gate = provider.gate()
    chat.say(provider.script(before, gate, after))
    expect(chat.prose).to_contain_text(selected)
    chat.prose.evaluate(SELECT, selected)
    gate.open()
    chat.wait_for("complete")
    assert chat.page.evaluate("getSelection().toString()") == selected


def test_scroll_positions_are_kept_in_memory_for_thirty_conversations(visit, seed):
    others = [seed(2) for _ in range(30)]
    long = seed(100)
    chat = visit(f"/chat/conversations/{long}")
    chat.button("Load earlier").click()
    expect(chat.messages).to_have_count(80)
    chat.scroll_to(900)
    place = top_of(chat, 34)
    expect(chat.side.locator(".entry")).to_have_count(31)

    def come_back_from(conversations):
        for conversation in conversations:
            chat.page.evaluate(
                """(id) => new Promise((done) => {
                  document.addEventListener("scoped-chat:conversation-changed", done, { once: true });
                  document.querySelector("scoped-chat").shadowRoot.querySelector(`a[href$="${id}"]`).click();
                })""",
                conversation,
            )
        chat.switch_to(long)

    come_back_from(others[:29])
    expect(chat.messages).to_have_count(80)
    chat.frames()
    assert top_of(chat, 34) == pytest.approx(place, abs=1)
    assert chat.page.evaluate("localStorage.length + sessionStorage.length") == 0

    come_back_from(others)
    expect(chat.messages).to_have_count(40)
    assert chat.distance_from_end() <= 1
