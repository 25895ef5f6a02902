"""Markdown, links, code, sources and tool rows."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.script import Call, Emit, Pause
from tests.support.waiting import eventually

UUID = "123e4567-e89b-42d3-a456-426614174000"
DOCUMENT = """\
## Plan

It costs $5 and $10:
- one ~~two~~
- see https://example.com/a_b

| Team | Note |
|:--|--:|
| team:billing | a<br>b |

这是**重要的。**内容

> quoted *words*

```python
def add(a, b):
    return a + b  # sum
```

#1234 is the last line.
"""
HOSTILE = """\
<script>window.attacked = 1</script>

<img src=x onerror="window.attacked = 1"> <b>bold</b><br>

![tracker](https://elsewhere.example/pixel.png)

```"><img src=x onerror="window.attacked = 1">
</code></pre><img src=x>
```
"""
REFUSED_URLS = [
    "//example.com",
    "https://user:pass@example.com",
    "https://example.com/&#9;a",
    "https:\\\\\\\\example.com",
    "javascript:alert(1)",
    "data:text/html,x",
    "/admin/",
    f"/conversations/{UUID}/../../admin",
]


def in_pieces(text, size=7):
    return [step for start in range(0, len(text), size) for step in (text[start : start + size], Pause(0.02))]


def pasted(chat):
    chat.field.focus()
    chat.page.keyboard.press("ControlOrMeta+V")
    return chat.field


@pytest.fixture
def notebook(visit, alice):
    """A chat whose agent yields whatever events the script names."""
    return visit(f"/chat/?kind=notebook&scope={alice.scopes['notebook']}")


def test_markdown_reads_as_meant_and_the_streamed_page_equals_a_reloaded_one(chat, provider):
    chat.ask(provider.script(*in_pieces(DOCUMENT)))
    prose = chat.prose
    expect(prose.locator("h2")).to_have_text("Plan")
    expect(prose.locator("li")).to_have_count(2)
    expect(prose.locator("s, del")).to_have_text("two")
    expect(prose.get_by_role("link")).to_have_attribute("href", "https://example.com/a_b")
    expect(prose.locator("td br")).to_have_count(1)
    expect(prose.locator("td").last).to_have_css("text-align", "-webkit-right")
    expect(prose.locator("strong")).to_have_text("重要的。")
    for typed in ("$5 and $10", "team:billing", "#1234 is the last line."):
        expect(prose).to_contain_text(typed)

    streamed = chat.answer.evaluate("(answer) => answer.outerHTML")
    chat.page.reload()
    expect(chat.button("Retry")).to_be_visible()
    assert chat.answer.evaluate("(answer) => answer.outerHTML") == streamed


def test_finished_blocks_are_never_redrawn(chat, provider):
    gate = provider.gate()
    chat.say(provider.script(DOCUMENT + "\nOpen *block*", gate, *in_pieces(" goes on.\n\n" + DOCUMENT)))
    expect(chat.prose.locator("em").last).to_have_text("block")
    chat.prose.evaluate(
        """(prose) => {
          window.finished = [...prose.children].slice(0, -1);
          window.changes = 0;
          const observer = new MutationObserver(() => changes++);
          const all = { subtree: true, childList: true, characterData: true, attributes: true };
          for (const block of finished) observer.observe(block, all);
        }"""
    )
    gate.open()
    chat.wait_for("complete")
    assert chat.page.evaluate("[changes, finished.filter((block) => block.isConnected).length]") == [0, 8]


def test_hostile_markup_stays_text_and_remote_images_become_links(chat, provider):
    chat.ask("<img src=x> " + provider.script(*in_pieces(HOSTILE), title=["<img src=x>"]))
    expect(chat.prose).to_contain_text("<script>window.attacked = 1</script>")
    expect(chat.prose).to_contain_text("<b>bold</b><br>")
    expect(chat.prose.get_by_role("link", name="tracker")).to_have_attribute(
        "href", "https://elsewhere.example/pixel.png"
    )
    expect(chat.title).to_have_text("<img src=x>")
    expect(chat.page.locator(".chat").locator("img, script, b")).to_have_count(0)
    assert chat.page.evaluate("window.attacked") is None


def test_only_allowed_links_are_links_in_text_and_in_sources(notebook, provider):
    allowed = ["https://example.com/", f"/conversations/{UUID}", f"/tasks/{UUID}"]
    text = " ".join(f"[link]({url})" for url in allowed + REFUSED_URLS)
    sources = [Emit("Source", url=url.replace("&#9;", "\t")) for url in allowed + REFUSED_URLS]
    notebook.ask(provider.script(text, *sources))
    for links in (notebook.prose.get_by_role("link", name="link", exact=True), notebook.answer.locator(".sources a")):
        expect(links).to_have_count(len(allowed))
        targets = links.evaluate_all("(links) => links.map((link) => link.getAttribute('href'))")
        assert targets == ["https://example.com/", f"/chat/conversations/{UUID}", f"/chat/tasks/{UUID}"]
        expect(links.first).to_have_attribute("rel", "noopener noreferrer")


def test_code_is_plain_until_its_fence_closes_and_scrolls_inside_the_message(chat, provider):
    closed, ended = provider.gate(), provider.gate()
    chat.say(provider.script(f"```python\nreturn '{'wide ' * 80}'\n", closed, "```\n\nAfter", ended))
    code = chat.prose.locator("pre")
    expect(code).to_contain_text("wide")
    expect(code.locator("span:not(.raw)")).to_have_count(0)
    closed.open()
    expect(code.locator("span.k")).to_have_text("return")
    assert code.locator("span.k").evaluate(
        "(word) => getComputedStyle(word).color != getComputedStyle(word.parentNode).color"
    )
    assert code.evaluate("(pre) => pre.scrollWidth > pre.clientWidth")
    assert chat.scroller.evaluate("(box) => box.scrollWidth == box.clientWidth")


def test_very_long_code_and_unknown_languages_stay_plain(chat, provider):
    chat.ask(provider.script("```python\n" + "return 1\n" * 4500 + "```\n\n```unheard-of\nreturn 1\n```"))
    expect(chat.prose.locator("pre")).to_have_count(2)
    expect(chat.prose.locator("pre span")).to_have_count(0)


def said_after_click(button):
    """What a copy button shows. The page records it, since it is gone after two seconds."""
    button.evaluate("""(button) => {
      const seen = (window.seen = {});
      const record = () => (seen.text ||= button.querySelector(".outcome")?.textContent);
      new MutationObserver(record).observe(button, { childList: true });
    }""")
    button.click()
    return eventually(lambda: button.page.evaluate("seen.text"))


@pytest.mark.parametrize("host", ["chat.test", "127.0.0.1"], ids=["plain HTTP", "secure context"])
def test_copy_takes_the_exact_code_and_says_so(visit, provider, host):
    chat, code = visit(host=host), "```js\nif (a < b) {}\n```\n"
    assert chat.page.evaluate("isSecureContext") == (host == "127.0.0.1")
    chat.ask(provider.script(f"````markdown\n{code}````"))
    assert said_after_click(chat.button("Copy code")) == "Copied"
    expect(pasted(chat)).to_have_value(code)

    chat.field.clear()
    assert said_after_click(chat.answer.get_by_role("button", name="Copy", exact=True)) == "Copied"
    expect(pasted(chat)).to_have_value(f"````markdown\n{code}````")


def test_copy_says_when_it_failed(chat, provider):
    chat.ask(provider.script("```\ncode\n```"))
    chat.page.evaluate("() => { document.execCommand = () => false }")
    assert said_after_click(chat.button("Copy code")) == "Could not copy"


def test_sources_are_listed_once_each_with_their_provenance(chat, provider):
    cited = [("a", "search"), ("b", "page"), ("b", "page"), ("c", "browser")]
    calls = [Call("cite", url=f"https://example.com/{n}", title=f"<i>{n}</i>", provenance=how) for n, how in cited]
    chat.ask(provider.script(*[step for call in calls for step in (None, call)]))
    for _ in ("live", "reloaded"):
        expect(chat.answer.get_by_role("list", name="Sources").get_by_role("link")).to_contain_text(
            ["<i>a</i>Search snippet", "<i>b</i>Read page", "<i>c</i>Browser page"]
        )
        expect(chat.answer.get_by_role("link")).to_have_count(3)
        chat.page.reload()


def test_many_sources_leave_the_text_being_written_in_view_on_a_phone(visit, alice, provider):
    chat = visit(f"/chat/?kind=notebook&scope={alice.scopes['notebook']}", viewport={"width": 360, "height": 640})
    sources = [Emit("Source", url=f"https://example.com/{number}") for number in range(20)]
    chat.say(provider.script(*sources, "The answer", provider.gate()))
    expect(chat.prose).to_have_text("The answer")
    assert chat.distance_from_end() <= 1
    expect(chat.prose).to_be_in_viewport()
    last = chat.answer.get_by_role("link").nth(19)
    last.focus()
    expect(last).to_be_in_viewport()


def test_a_tool_row_has_a_live_state_and_stays_open_as_it_changes(chat, provider):
    gate = provider.gate()
    chat.say(provider.script(Call("record", text="<img src=x>", gate=gate)))
    row = chat.answer.locator(".row")
    expect(row.locator("summary")).to_have_text("recordRunning")
    row.locator("summary").click()
    expect(row.locator("pre")).to_contain_text(['"text": "<img src=x>"'])
    gate.open()
    expect(row.locator("summary")).to_have_text("recordDone")
    expect(row.locator("pre").last).to_have_text("recorded <img src=x>")
    expect(row.locator("img")).to_have_count(0)


def test_a_tool_row_names_its_failure_and_attempts(chat, provider):
    chat.ask(provider.script(Call("record", wrong=1), None, Call("record", text="right")))
    expect(chat.answer.locator("summary")).to_contain_text(["Bad arguments", "Done · Attempts: 2"])
    chat.say(provider.script(Call("explode")))
    expect(chat.answer.locator("summary")).to_have_text(["explodeError"])
    assert "PRIVATE-" not in chat.everything()

    chat.say(provider.script(Call("record", text="slow", gate=provider.gate())))
    expect(chat.answer.locator("summary")).to_have_text("recordRunning")
    chat.button("Stop").click()
    expect(chat.answer.locator("summary")).to_have_text("recordInterrupted")


def test_long_tool_output_is_cut_and_says_so(chat, provider):
    chat.ask(provider.script(Call("echo", value="x", times=30_000)))
    chat.answer.locator("summary").click()
    expect(chat.answer).to_contain_text("Too long to show in full")
    assert 19_000 < len(chat.answer.locator("pre").last.text_content()) <= 20_000


def test_the_activity_list_stays_open_when_its_scrollbar_is_used(chat, provider):
    chat.ask(provider.script(*[Call("echo", value=number) for number in range(25)]))
    chat.choose("Activity")
    first = chat.dialog.locator(".row").first
    expect(first).to_be_visible()  # It is styled by then.
    expect(first).to_be_in_viewport()
    box = chat.dialog.bounding_box()
    chat.page.mouse.click(box["x"] + box["width"] - 5, box["y"] + box["height"] - 40)
    expect(first).not_to_be_in_viewport()
    expect(chat.dialog).to_be_visible()
    chat.page.mouse.click(5, 5)
    expect(chat.dialog).to_be_hidden()


def test_activity_loads_by_hundreds_and_an_older_page_never_takes_a_row_back(notebook, provider, proxy):
    chat, finish, end = notebook, provider.gate(), provider.gate()
    quick = [
        step
        for number in range(110)
        for step in (
            Emit("ToolCall", id=f"{number}", name="quick", input={}),
            Emit("ToolResult", id=f"{number}", output=1),
        )
    ]
    slow = Emit("ToolCall", id="slow", name="slow", input={})
    chat.say(provider.script(slow, *quick, "Waiting", finish, Emit("ToolResult", id="slow", output=1), end))
    expect(chat.prose).to_have_text("Waiting")
    chat.choose("Activity")
    rows = chat.dialog.locator(".row")
    expect(rows).to_have_count(100)

    stale = proxy.hold(r"activity/\?before")
    chat.dialog.get_by_role("button", name="Load earlier").click()
    stale.wait()
    finish.open()
    expect(chat.answer.locator("summary").first).to_have_text("slowDone")
    with chat.page.expect_response(lambda response: "before=" in response.url) as page:
        stale.release()
    assert [job["state"] for job in json.loads(page.value.text())["results"] if job["name"] == "slow"] == ["running"]
    expect(rows.filter(has_text="slow")).to_contain_text("Done")
    expect(rows.filter(has_text="quick")).to_have_count(110)
    expect(chat.dialog.get_by_role("button", name="Load earlier")).to_have_count(0)
