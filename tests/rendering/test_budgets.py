import pytest

from chat_scopes.rendering import code, document, live, render
from chat_scopes.rendering.document import Document

from .support import KINDS, Client, Page, long_answer

SIZE = 100_000
COSTLY = {
    "nested brackets": "[" * (SIZE // 2) + "]" * (SIZE // 2),
    "open links": "[a](" * (SIZE // 4),
    "open images": "![" * (SIZE // 2),
    "emphasis marks": "*a _b " * (SIZE // 6) + "*" * 2000 + "x",
    "one run of marks": "a" + "*" * SIZE + "b",
    "wide table": "|a" * 25_000 + "\n" + "|-" * 25_000,
    "short rows": "|a" * 190 + "\n" + "|-" * 190 + "\n" + "a\n" * 10_000,
    "deep quote": ">" * SIZE + " a",
    "deep list": "- " * (SIZE // 2) + "a",
    "stairs": "".join(" " * 4 * depth + "- a\n" for depth in range(220)),
    "open formulas": r"\(a \[a $$a $a " * (SIZE // 16),
    "one huge formula": "$$" + "a^2+" * (SIZE // 4) + "$$",
    "list in a formula": ("$$x^2\n" + "- a\n" * 400 + "\n") * 20,
    "lazy quotes": "> # a\nb\n" * 2000,
}


@pytest.fixture
def steps(monkeypatch):
    """Collect the steps that LiveText spends."""
    spent = []

    class Counted(Document):
        def extend(self, text, *, final):
            work = super().extend(text, final=final)
            try:
                while True:
                    spent.append(next(work))
                    yield spent[-1]
            except StopIteration as stop:
                return stop.value

    monkeypatch.setattr(live, "Document", Counted)
    return spent


@pytest.mark.parametrize("name", COSTLY)
def test_costly_block_keeps_its_text_and_spares_its_neighbours(renderer, name):
    source = COSTLY[name]
    html = render(f"**Before**\n\n{source}\n\nAfter")
    page = Page(html)
    assert html.startswith("<p><strong>Before</strong></p>")
    assert page.text.strip().endswith("After")
    content = "a" if "a" in source else "["
    assert page.text.count(content) >= source.count(content) > 0
    assert len(page.tags) - page.tags.count("br") < len(source) / 8
    assert len(html) < 6 * len(source)


@pytest.mark.parametrize("name", [*COSTLY, *KINDS, "highlighted"])
def test_a_burst_is_rendered_in_bounded_parts(steps, name):
    if name == "highlighted":
        source = "```python\n" + "".join(f"burst_{n} = f({n})\n" for n in range(2000)) + "```"
    else:
        source = COSTLY.get(name) or long_answer(name, SIZE // 3)[0]
    client, per_patch = Client(), []
    client.live.feed(source)
    while client.live.pending:
        client.tick(flush=True)
        per_patch.append(sum(steps))
        steps.clear()
    assert client.upto == len(source)
    assert max(per_patch) < 11_000
    assert sum(per_patch) < 8 * SIZE


@pytest.mark.parametrize("kind", KINDS)
def test_an_ordinary_long_answer_is_formatted(renderer, kind):
    # Python-Markdown is slow, so only the kind with the most elements for its length has the full size there.
    source, count = long_answer(kind, SIZE if renderer == "markdown-it" or kind == "table" else SIZE // 5)
    tags = Page(render(source)).tags
    if kind == "code":
        assert tags == ["pre", "code"]
    elif (renderer, kind) == ("python-markdown", "paragraph"):
        assert tags == ["p"]  # one run with thousands of marks is past that renderer's budget
    else:
        assert tags.count("strong") == count
        assert sum(map(tags.count, ("ul", "ol", "table"))) == (kind not in ("prose", "paragraph"))


def test_a_long_fence_inside_an_item_stays_one_block():
    page = Page(render("1. Run:\n\n   ```\n" + "   echo 'a line of a script'\n" * 1500 + "   ```\n\n2. Done"))
    assert page.tags == ["ol", "li", "p", "pre", "code", "li", "p"]


def test_a_reference_cannot_multiply_the_output(renderer):
    assert len(render(f"[a]: https://example.com/{'x' * 30_000}\n\n" + "[a]\n\n" * 2000)) < 2_100_000


@pytest.mark.parametrize(
    ("language", "start", "repeated"),
    [("c", "int x;", " "), ("cpp", "int x;", "\n"), ("js", "let x;", "#\\"), ("css", "p {", "a")],
)
def test_code_that_would_stall_a_lexer_stays_plain(renderer, language, start, repeated):
    assert "<span" in render(f"```{language}\n{start}{repeated * 3}x\n```")
    source = f"{start}{repeated * 900}x"
    page = Page(render(f"```{language}\n{source}\n```"))
    assert (page.tags, page.text.strip()) == (["pre", "code"], source)


def test_a_lexer_never_sees_more_than_a_chunk():
    source = "a = 1\n" * 3000 + "b" * 5000
    chunks = list(code._split(source))
    assert "".join(chunks) == source
    assert max(map(len, chunks)) <= code.CHUNK


def test_what_follows_the_longest_formatted_text_is_plain_and_whole():
    line = "```\n" + "x " * 494 + "\n```\n*a*\n"
    formatted = document.MAX_FORMATTED // len(line)
    html = render(line * 1000 + "<b>")
    assert (html.count("<em>a</em>"), html.count("*a*")) == (formatted, 1000 - formatted)
    assert html.count("x") >= 494_000 and html.endswith("&lt;b&gt;</p>\n")


def test_a_stream_is_rendered_no_further_than_a_whole_text(monkeypatch):
    monkeypatch.setattr(live, "MAX_FORMATTED", 40)
    client = Client()
    assert client.stream("*a* " * 100).count("<em>") == 10
    assert client.upto == 40
