import random
import re

import pytest
from markdown_it import MarkdownIt

from chat_scopes.rendering import document, render
from chat_scopes.rendering.markers import MORE_THAN

from .support import KINDS, Client, Page, long_answer

PIECES = [
    *["\n"] * 14,
    *["\n\n"] * 5,
    *("- ", "- ", "* ", "1. ", "2. ", "1) ", "  ", "  ", "   ", "    ", "\t", " ", "> ", ">", "#", "# ", "---", "==="),
    *("```", "```", "```py\n", "````", "~~~", "`", "|", "| a | b |\n", "|-|-|\n", ":-", "-", "*", "**", "\\", "1"),
    *("a", "b c", "word. And", "é😀", "\r\n", "\r", "<b>", "&amp;", "x\n", '"', "\n\n[r]: https://example.com\n"),
]
FINDINGS = [
    "a\n#1234",
    "1. a\n\n2. b",
    "- a\n- b\n\n- c",
    "a\nb|c\n-|-x",
    "- a\n- b|c\n-|-",
    "```\na\n```b\n```",
    "a\n```b`",
    "```\na\r\nb\r\n```",
    '[r]: https://example.com\n"two\nlines"\n\n[r]',
    "a\n1) \n\n````      `1word. And<b>\na-   ````",
]


# What the stock parser does not know.
EXTENSIONS = [
    *("$", "$", "$$", "$$\n", "\n$$\n", "\\(", "\\)", "\\[\n", "\n\\]", "x^2", "=", "\n=\n", "$a|b$", "`a|b`"),
    *("[^1]", "\n[^1]: ", "- [x] ", "[ ] ", "שלום ", "عربي لغة"),
]


def fuzzed(seed, count, pieces=PIECES):
    rng = random.Random(seed)
    return ["".join(rng.choices(pieces, k=rng.randrange(3, 50))) for _ in range(count)]


@pytest.mark.parametrize("window", [24, document.WINDOW])
def test_streamed_equals_whole(monkeypatch, window):
    monkeypatch.setattr(document, "WINDOW", window)
    for source in FINDINGS + fuzzed(window, 60) + fuzzed(window, 100, PIECES + EXTENSIONS):
        for size in (1, 7):
            client = Client()
            assert client.stream(source, size, seconds=10) == render(source), source
            assert client.upto == len(source.encode("utf-16-le")) // 2


def test_whole_equals_commonmark():
    def essence(html):
        html = re.sub(r' (?:class|value)="[^"]*"|</?span[^>]*>|</?a\b[^>]*>|<tbody>\n</tbody>', "", html)
        html = html.replace("&quot;", '"').replace('style="text-align:', 'align="')
        return re.sub(r"(<pre>.*?</pre>)|\n", lambda match: match[1] or "", html, flags=re.DOTALL)

    stock = MarkdownIt("js-default", {"breaks": True})
    # The stock parser reads a list item, a quote or a fence with a pipe in it as a table's header.
    header = re.compile(r"(^|[\r\n])[ \t]*([-*>`~]|\d[.)])[^\r\n]*\|")
    # It also reads ">1" as a quote.
    sources = [source for source in fuzzed(5, 1500) if not header.search(source) and not MORE_THAN.search(source)]
    for source in [*sources, *(long_answer(kind, 9000)[0] for kind in KINDS)]:
        assert essence(render(source)) == essence(stock.render(source)), source


def test_first_text_at_once_then_four_times_a_second():
    client = Client()
    assert client.tick("**Hi**") == {"start": 0, "keep": 0, "blocks": ["<p><strong>Hi</strong></p>\n"], "upto": 6}
    assert client.tick(" 😀", 0.2) is None
    assert client.live.pending
    assert client.tick("", 0.06) == {"start": 0, "keep": 22, "blocks": [" 😀</p>\n"], "upto": 9}
    assert not client.live.pending


def test_finished_blocks_are_not_sent_again():
    client = Client()
    client.tick("# Title\n\nFirst.\n\nSec")
    assert client.tick("ond.\n\nThird", 1)["start"] == 2
    assert len(client.blocks) == 4


def test_code_is_highlighted_once_its_fence_closes(renderer):
    client = Client()
    client.tick("```python\ndef f(): pass\n")
    assert "<pre>" in client.html
    assert "<span" not in client.html
    client.tick("```\n", 1)
    assert '<span class="k">def</span>' in client.html


def test_a_late_reference_resolves_in_the_whole_text_only():
    source = "[late]\n\nText.\n\n[late]: https://a.example\n[early]: https://b.example\n\n[early]"
    assert Page(Client().stream(source, 1, seconds=1)).links == ["https://b.example"]
    assert Page(render(source)).links == ["https://a.example", "https://b.example"]


def test_python_markdown_streams_in_its_own_dialect(settings):
    settings.CHAT_SCOPES = {"RENDERER": "python-markdown", "MARKDOWN_EXTENSIONS": ["smarty"]}
    source = "# A\n\none -- two\n\n- b\n- c\n\n| d |\n|---|\n| e |\n\n```py\nf = 1\n```\n"
    streamed = Client().stream(source, 3, seconds=1)
    assert "one &ndash; two" in streamed
    assert streamed.replace("\n", "") == render(source).replace("\n", "")


@pytest.mark.parametrize("kind", KINDS)
def test_the_html_of_a_long_answer_is_at_most_five_deltas_behind(kind):
    source, client, behind = long_answer(kind, 8_000)[0], Client(), []
    for end in range(30, len(source), 30):
        client.tick(source[end - 30 : end])
        behind.append(end - client.upto)
    assert max(behind) <= 5 * 30 + len("1.")  # a last "1." waits for what follows it


@pytest.mark.parametrize("kind", KINDS)
def test_ten_times_the_text_costs_at_most_eleven_times(monkeypatch, kind):
    parsed = []

    class Counted(document.Window):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)
            parsed.append(len(self.source))

    monkeypatch.setattr(document, "Window", Counted)
    costs = []
    for size in (6_000, 60_000):
        source, client = long_answer(kind, size)[0], Client()
        parsed.clear()
        html = client.stream(source, size=150, seconds=0.25)
        costs.append((client.bytes, sum(parsed)))
        assert html == render(source)
        assert client.bytes < 2 * len(html)
    (few_bytes, few_parsed), (many_bytes, many_parsed) = costs
    assert many_bytes <= 11 * few_bytes
    assert many_parsed <= 11 * few_parsed
