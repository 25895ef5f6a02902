"""The few HTML tags that are drawn."""

import pytest

from chat_scopes.rendering import render
from chat_scopes.rendering.snippets import snippet

from .support import Client, Page


@pytest.mark.parametrize(
    ("source", "html"),
    [
        ("H<sub>2</sub>O and 10<SUP>3</SUP>", "H<sub>2</sub>O and 10<sup>3</sup>"),
        ("**m<sup>2</sup>** x<sub>*i*</sub>", "<strong>m<sup>2</sup></strong> x<sub><em>i</em></sub>"),
        ("<kbd><kbd>Ctrl</kbd>+<kbd>C</kbd></kbd>", "<kbd><kbd>Ctrl</kbd>+<kbd>C</kbd></kbd>"),
        ("e<sup>x<sub>1</sub></sup>", "e<sup>x<sub>1</sub></sup>"),
        (r"<kbd>\</kbd> <kbd><</kbd> <kbd>`</kbd>", r"<kbd>\</kbd> <kbd>&lt;</kbd> <kbd>`</kbd>"),
        ("a<sup>*</sup> and b<sup>*</sup>", "a<sup>*</sup> and b<sup>*</sup>"),
        ("<sub><b>x</b></sub>", "<sub>&lt;b&gt;x&lt;/b&gt;</sub>"),
        ("| a |\n|---|\n| m<sup>2</sup> |", "<td>m<sup>2</sup></td>"),
        ("[m<sup>2</sup>](https://example.com)", ">m<sup>2</sup></a>"),
        ("<sup>[1](https://example.com)</sup>", ">1</a></sup>"),
    ],
)
def test_a_bare_pair_is_drawn(renderer, source, html):
    assert html in render(source)
    assert Client().stream(source, 1, seconds=1) == render(source)


@pytest.mark.parametrize(
    "source",
    [
        '<sub onclick="x()">2</sub>',
        '<sup class="footnote-ref">1</sup>',
        "x<sup>2 and so on",
        "x</kbd> <sub>2</sup>",
        "Write <sub> and </sub> around it",
        "<sup></sup>",
    ],
)
def test_any_other_stays_as_typed(renderer, source):
    page = Page(render(source))
    assert (page.tags, page.text.strip()) == (["p"], source)


def test_code_keeps_its_tags(renderer):
    assert Page(render("`<kbd>C</kbd>`")).tags == ["p", "code"]


def test_a_long_paragraph_is_not_cut_inside_a_pair():
    assert render("Press <kbd>Page Down or so</kbd> " * 300).count("<kbd>") == 300


def test_a_search_result_keeps_a_power_apart_from_its_base():
    assert snippet("About 10<sup>3</sup> lamps", ["lamps"], is_markdown=True) == "About 10^3 lamps"
