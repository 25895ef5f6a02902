import random
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from chat_scopes.rendering import code, render
from chat_scopes.rendering.allowed_html import TAGS, allowed

from .support import Client, Page


@pytest.mark.parametrize(
    "source",
    [
        "<script>alert(1)</script>",
        "<img src=x onerror=alert(1)>",
        '<div style="position:fixed">x</div>',
        "<!-- note --> a<br>b",
        "<pre>0</pre>",
        "It costs $5 and $10",
        "#1234 is the duplicate",
        "snake_case_name, 2 * 3 * 4 & team:billing",
    ],
)
def test_shown_as_typed(renderer, source):
    page = Page(render(source))
    assert (page.tags, page.text.strip()) == (["p"], source)


@pytest.mark.parametrize(
    "source", ["Regards,\nSupport", "> Regards,\n> Support", "- Regards,\n  Support", "Regards,  \nSupport"]
)
def test_a_single_line_break_is_kept(renderer, source):
    assert "Regards,<br>" in render(source)
    assert Page(render(source)).tags.count("br") == 1


def test_table_aligns_without_styles_and_breaks_lines(renderer):
    page = Page(render("| a | b |\n|:-:|--:|\n| x<br>y `<br>` <br class=z> | team:billing |"))
    assert [attributes for tag, attributes in page.elements if tag == "td"] == [{"align": "center"}, {"align": "right"}]
    assert page.tags.count("br") == 1
    assert "<br> <br class=z>" in page.text
    assert "team:billing" in page.text


def test_fence_around_a_fence_is_one_exact_block(renderer):
    inner = "```python\nprint('<a> &amp;')\n```\n"
    page = Page(render(f"````markdown\n{inner}````"))
    assert page.elements == [("pre", {}), ("code", {"class": "language-markdown"})]
    assert page.text.strip("\n") == inner.strip("\n")


@pytest.mark.parametrize(
    ("source", "highlighted"),
    [
        ("```python\ndef f(): pass\n```", True),
        ("```PY title\ndef f(): pass\n```", True),
        ("```python\ndef f(): pass\n", False),
        ("```cobol\nDISPLAY 'x'.\n```", False),
        ('```"><b>\ndef f(): pass\n```', False),
    ],
)
def test_highlighting(renderer, source, highlighted):
    page = Page(render(source))
    assert (("span", {"class": "k"}) in page.elements) is highlighted
    assert set(page.tags) <= {"pre", "code", "span"}


@pytest.mark.parametrize(("limit", "highlighted"), [(14, True), (13, False)])
def test_highlight_limit(renderer, settings, limit, highlighted):
    settings.CHAT_SCOPES = {"RENDERER": renderer, "MAX_HIGHLIGHT_CHARACTERS": limit}
    assert ("<span" in render("```python\ndef f(): pass\n```")) is highlighted


@pytest.mark.parametrize("language", sorted(set(code.LANGUAGES.values())))
def test_every_language_keeps_long_code_exactly(language):
    source = '\n\tif (a < 1) { b = "x & y"; }  # é\n\n' * 70
    assert Page(render(f"```{language}\n{source}```")).text == source + "\n"


def test_long_code_is_cut_between_definitions():
    source = 'def f():\n    """One.\n\n    if two\n    """\n    return 1\n\n\n' * 200
    assert render(f"```python\n{source}```").count('<span class="k">') == 400


def test_unstorable_characters_are_replaced(renderer):
    assert Page(render("*a\0b\ud800*_")).text.strip() == "a\ufffdb\ufffd_"


def test_extensions_work_under_the_same_allow_list(settings):
    settings.CHAT_SCOPES = {"RENDERER": "python-markdown", "MARKDOWN_EXTENSIONS": ["extra"]}
    page = Page(
        render(
            'Term\n:   Meaning[^1]\n\n[a](https://example.com){: onclick="x" href="//evil.example" }\n\n'
            '*b*{: style="color:red" class="x" id="y" }\n\n<div markdown="1">c</div>\n\n[^1]: Note'
        )
    )
    assert {"dl", "sup"} <= set(page.tags)
    assert {name for _, attributes in page.elements for name in attributes.items()} == {
        ("class", name) for name in ("footnote", "footnote-label", "footnote-ref")
    }
    assert '<div markdown="1">' in page.text


def test_a_failing_renderer_gives_plain_text(settings, caplog):
    settings.CHAT_SCOPES = {"RENDERER": "python-markdown", "MARKDOWN_EXTENSIONS": ["no_such_extension"]}
    assert render("*<b>*") == "<p>*&lt;b&gt;*</p>\n"
    client = Client()
    assert (client.stream("*<b>*", size=1), client.upto) == ("", 0)
    assert len(caplog.records) == 2
    caplog.clear()


def test_threads_do_not_mix_texts(renderer, request):
    interval = sys.getswitchinterval()
    request.addfinalizer(lambda: sys.setswitchinterval(interval))
    sys.setswitchinterval(1e-5)  # by default a thread finishes a short text before it is interrupted
    sources = [f"[link][r] `{n}`\n\n```py\nx = {n}\n```\n\n[r]: https://example.com/{n}" for n in range(60)]
    with ThreadPoolExecutor(4) as pool:
        for n, html in enumerate(pool.map(render, sources)):
            assert Page(html).links == [f"https://example.com/{n}"]


def test_fuzzed_text_stays_within_the_allow_list(renderer):
    pieces = [
        *"<>\"'&`*_[]()!|\\#=\n\n\0 ",
        "```",
        "\n- ",
        "\n> ",
        "|-|\n",
        "<script>",
        "<br>",
        "](https://a.b",
        " x=y",
        *("$", "$$", r"\(", r"\)", r"\text{<b>}", "^", "[^1]", "\n[^1]: ", "[x] ", "ع"),
    ]
    rng = random.Random(2)
    for _ in range(250):
        source = "".join(rng.choices(pieces, k=40))
        for tag, attributes in Page(render(source)).elements:
            assert tag in TAGS, source
            assert all(name == "rel" or allowed(tag, name, value) for name, value in attributes.items()), source
