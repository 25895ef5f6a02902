"""Task lists and footnotes."""

import re

import pytest

from chat_scopes.rendering import render

from .support import Client, Page


def tasks(html):
    return [(Page(label).text.strip(), "checked" in label) for label in re.findall("<label>(.*?)</label>", html)]


def notes(html):
    return [" ".join(Page(note).text.split()) for note in re.findall('(?s)<p class="footnote">(.*?)</p>', html)]


def references(html):
    return re.findall('<sup class="footnote-ref">(.*?)</sup>', html)


@pytest.mark.parametrize(
    "source",
    [
        "- [x] **done**\n- [ ] open",
        "1. [X] done\n\n2. [ ] open",
        "- [x] done\n    - [ ] open",
        "> - [x] done\n> - [ ] open",
    ],
)
def test_a_task_is_a_disabled_checkbox_named_by_its_text(renderer, source):
    html = render(source)
    assert tasks(html) == tasks(Client().stream(source, 1, seconds=1)) == [("done", True), ("open", False)]
    assert html.count('<input type="checkbox" disabled=""') == 2


@pytest.mark.parametrize("source", ["[x] a", "- a [x] b", "- [x]", "- [y] a", "- `[x] a`", "- # [x] a"])
def test_other_brackets_are_no_task(renderer, source):
    assert re.search(r"\[[xy]\]", Page(render(source)).text)


def test_footnotes_are_drawn_where_they_stand(renderer):
    source = "Fact[^1][^2].\n[^1]: https://example.com\n[^2]: Two\nlines.\n\n    *More.*\n\nEnd"
    html = render(source)
    assert references(html) == ["[1]", "[2]"]
    assert notes(html) == ["[1] https://example.com", "[2] Two lines. More."]
    assert html.strip().endswith("<p>End</p>")
    assert Page(html).links == ["https://example.com"]
    assert " id=" not in html
    assert Client().stream(source, 1, seconds=1).replace("\n", "") == html.replace("\n", "")


def test_a_named_footnote_needs_its_note(renderer):
    html = render("See[^note], match [^abc] or [^0-9], and `[^1]`.\n\n[^note]: Here\n\n[^unused]: Kept")
    assert (references(html), notes(html)) == (["[note]"], ["[note] Here", "[unused] Kept"])
    assert "[^abc] or [^0-9], and [^1]" in Page(html).text


def test_a_link_may_look_like_a_footnote(renderer):
    page = Page(render("[^1](https://example.com)"))
    assert (page.tags, page.text.strip()) == (["p", "a"], "^1")
