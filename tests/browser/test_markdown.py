"""What models really write: math, line breaks, tasks, footnotes, awkward tables and right-to-left text."""

import pytest
from playwright.sync_api import expect

from tests.browser.test_content import in_pieces
from tests.browser.test_feel import LISTEN, audit

MATH = r"""The roots of \(ax^2 + bx + c\) cost $5 and $10, where $a \neq 0$:

\[
x_{1,2}
=
\frac{-b \pm \sqrt{b^2 - 4ac}}{2a}
\]

$$\begin{aligned} f(x) &= \sum_{i=1}^{n} \sin(x_i) \\ y &= \boxed{\lim_{t \to \infty} \mathbf{v}_t} \end{aligned}$$

A long one, $a_1 + a_2 + a_3 + a_4 + a_5 + a_6 + a_7 + a_8 + a_9 + a_{10} + a_{11} + a_{12}$, and \(\nosuch{x}\).

$$e^x = 1 + x + \frac{x^2}{2!} + \frac{x^3}{3!} + \frac{x^4}{4!} + \frac{x^5}{5!} + \frac{x^6}{6!} + \cdots$$
"""
TASKS = "- [x] Back up the data\n- [ ] Restore it\n\nRegards,\nSupport\n"
FOOTNOTES = "Tides turn[^1] twice[^2].\n\n[^1]: See https://example.com/tides\n"
CHINESE = """\
| 功能名称 | 说明 | 负责人 | 状态 | 备注 | 命令 |
|---|---|---|---|---|---|
| 用户登录 | 支持通过手机号码和电子邮件登录系统 | 张三 | 已完成 | 需要进一步测试和验证 | `ps | grep` |
"""
DIRECTIONS = """\
Django هو إطار عمل مكتوب بلغة Python.

مرحبا means hello in Arabic.

- API الخاص بنا جاهز الآن.
- استخدم `print()` هنا.

| ID | שם הלקוח |
|---|---|
| 1 | דנה לוי |
"""
EVERYTHING = "\n".join([MATH, TASKS, CHINESE, DIRECTIONS, FOOTNOTES])


@pytest.fixture
def phone(visit):
    return visit(viewport={"width": 360, "height": 740})


def line_count(element):
    return element.evaluate(
        """(element) => {
          const range = new Range();
          range.selectNodeContents(element);
          return new Set([...range.getClientRects()].filter((box) => box.width).map((box) => box.top)).size;
        }"""
    )


@pytest.mark.parametrize(("width", "scheme"), [(360, "dark"), (1100, "light")])
def test_it_all_fits_passes_axe_and_is_the_same_after_a_reload(visit, provider, width, scheme):
    chat = visit(viewport={"width": width, "height": 740}, color_scheme=scheme)
    chat.ask(provider.script(*in_pieces(EVERYTHING, size=40)))
    audit(chat)
    streamed = chat.prose.inner_html()
    chat.page.reload()
    expect(chat.prose).to_have_js_property("innerHTML", streamed)


def test_numbers_are_shown_and_copied_as_they_were_written(visit, provider):
    chat = visit(host="127.0.0.1", permissions=["clipboard-read"], viewport={"width": 360, "height": 740})
    lists = "1. One\n5. Five\n\nYears:\n\n2019. Founded\n\n20240. Sold"
    chat.ask(provider.script(f"240*12*0.19 is $8; R$ 10, and $2^10$ is $1,024$ now.\n\n{lists}"))
    expect(chat.prose.locator("li").nth(1)).to_have_js_property("value", 5)
    expect(chat.prose.locator("ol").last).to_have_css("list-style-position", "inside")
    chat.prose.locator("p").first.select_text()
    chat.page.keyboard.press("Control+C")
    copied = chat.page.evaluate("navigator.clipboard.readText()")
    assert " ".join(copied.split()) == "240*12*0.19 is $8; R$ 10, and 2^10 is 1,024 now."


def test_math_is_laid_out_and_a_wide_formula_scrolls(phone, provider):
    phone.ask(provider.script(MATH))
    expect(phone.prose.locator("math")).to_have_count(6)
    expect(phone.prose).to_contain_text("$5 and $10")
    expect(phone.prose).to_contain_text(r"\(\nosuch{x}\)")
    above, below = (part.bounding_box() for part in phone.prose.locator("mfrac").first.locator("> *").all())
    assert above["y"] + above["height"] <= below["y"]
    first, second = (sign.bounding_box() for sign in phone.prose.locator("mtd > mo", has_text="=").all())
    assert first["x"] == pytest.approx(second["x"], abs=1)
    assert phone.prose.locator(".formula").last.evaluate("(box) => box.scrollWidth > box.clientWidth")


def test_equations_have_their_numbers_in_a_column_and_bare_tags_are_drawn(phone, provider):
    rows = "\\begin{align}\na &= b + c + d \\tag{1} \\\\\nx^2 &= 2 \\tag{2}\n\\end{align}"
    tags = "H<sub>2</sub>O, 10<sup>3</sup> and <kbd><kbd>Ctrl</kbd>+<kbd>C</kbd></kbd>"
    phone.ask(provider.script(f"{rows}\n\n$$E = mc^2 \\tag{{3}}$$\n\n{tags}"))
    first, second, third = (number.bounding_box() for number in phone.prose.locator("mtext").all())
    power = phone.prose.locator("msup").last.bounding_box()
    assert first["x"] == pytest.approx(second["x"], abs=1) and third["x"] > power["x"] + power["width"] + 20
    expect(phone.prose.locator("p").last).to_have_text("H2O, 103 and Ctrl+C")
    expect(phone.prose.locator("kbd kbd").first).to_have_css("border-top-width", "1px")


def test_half_a_formula_shows_its_source(chat, provider):
    gate = provider.gate()
    chat.say(provider.script(r"**So** \(a*b*c + \{", gate, r"d\}\)."))
    expect(chat.prose.locator("strong")).to_be_visible()
    expect(chat.prose).to_have_text(r"So \(a*b*c + \{")
    gate.open()
    expect(chat.prose.locator("math")).to_be_visible()


def test_a_formula_is_announced_by_its_source(chat, provider):
    expect(chat.field).to_be_visible()
    chat.page.get_by_role("status").evaluate(LISTEN)
    chat.ask(provider.script(r"It is $\frac{1}{2}$ of 10<sup>3</sup>."))
    chat.page.wait_for_function("() => heard.length")
    assert r"It is \frac{1}{2} of 10^3." in chat.page.evaluate("heard.join()")


def test_tasks_have_named_boxes_and_lines_break(chat, provider):
    chat.ask(provider.script(TASKS))
    expect(chat.prose.get_by_role("checkbox", name="Back up the data", disabled=True)).to_be_checked()
    expect(chat.prose.get_by_role("checkbox", name="Restore it", disabled=True)).not_to_be_checked()
    assert line_count(chat.prose.locator("p")) == 2


def test_a_footnote_leads_to_its_own_answers_note_and_back(chat, provider):
    chat.ask(provider.script(FOOTNOTES))
    chat.ask(provider.script(FOOTNOTES.replace("\n\n", "\n\n" + "Filler.\n\n" * 40)))
    address = chat.page.url
    reference, note = chat.prose.locator("sup").get_by_role("button"), chat.prose.locator(".footnote")
    expect(reference).to_have_text("[1]")  # the second has no note, so it is no button
    reference.click()
    expect(note.get_by_role("button")).to_be_focused()
    expect(note).to_be_in_viewport()
    chat.page.keyboard.press("Enter")
    expect(reference).to_be_focused()
    expect(reference).to_be_in_viewport()
    assert chat.page.url == address


def test_a_chinese_table_is_readable_on_a_phone(phone, provider):
    phone.ask(provider.script(CHINESE))
    expect(phone.prose.locator("td code")).to_have_text("ps | grep")
    for cell in phone.prose.locator("th, td:not(:has(code))").all():
        assert line_count(cell) <= 1 + len(cell.inner_text()) // 8, cell.inner_text()


def test_a_block_reads_in_the_direction_of_most_of_its_words(chat, provider):
    chat.ask(provider.script(DIRECTIONS))
    directions = chat.prose.evaluate("(prose) => [...prose.children].map((block) => getComputedStyle(block).direction)")
    assert directions == ["rtl", "ltr", "rtl", "rtl"]
