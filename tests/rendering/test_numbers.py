"""No rendering turns one number into another: not the ended answer, the streamed one, a snippet or a title."""

import random
import re
from html.parser import HTMLParser

import pytest

from chat_scopes import ConversationTitle
from chat_scopes.rendering import render
from chat_scopes.rendering.snippets import snippet
from chat_scopes.values.titles import opening_words

from .support import Client, Page

NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
INLINE = {"a", "code", "em", "s", "span", "strong", "label", "math", "mstyle", "mn", "mi", "msub", "msup", "msubsup"}


class Reader(HTMLParser):
    """The text that a person reads. It has the numbers of lists, counted as a browser counts them."""

    def __init__(self, html):
        super().__init__()
        self.text, self.counters, self.opened = "", [], ""
        self.feed(html)
        self.close()
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attrs):
        # A row that is not a whole formula is raised, lowered or otherwise set apart.
        self.text += "" if tag in INLINE or (tag == "mrow" and self.opened == "math") else " "
        self.opened = tag
        if tag in ("ol", "ul"):
            self.counters.append(int(dict(attrs).get("start", 1)) if tag == "ol" else None)
        elif tag == "li" and self.counters[-1] is not None:
            number = int(dict(attrs).get("value", self.counters[-1]))
            self.text += f"{number}. "
            self.counters[-1] = number + 1

    def handle_endtag(self, tag):
        self.text += "" if tag in INLINE else " "
        if tag in ("ol", "ul"):
            self.counters.pop()

    def handle_data(self, data):
        self.text += data


def read(html):
    return Reader(html).text


def screens(source):
    """Each start of the text, and what shows once that has arrived: the HTML, then the text that has none yet."""
    client = Client()
    for end, character in enumerate(source, 1):
        client.tick(character, 1)
        yield source[:end], client.html, source[len(source[: client.upto].rstrip()) : end]


@pytest.mark.parametrize(
    "source",
    [
        "240*12*0.19",
        "3*4 + 5*6",
        "2**8 + 2**16, x**2 + y**2, 2**n + 2**m, (1+r)**n - (1+s)**n",
        "(2+3)*4 + 5*(6-1)",
        "2*x*3, price*qty*1.19, a[0]*b[1]*c",
        "2*-3*4, 2*.5*3, 5%*3*$2",
        "2 *3 + 4* 5",
        "4* and 5* hotels",
        "3米*4米*5米",
        "1_000_000, 1__2__3, 1._5_",
        "3~5 or 3~~5天，7~~9天",
        "2^10 and 3^2^2",
        "138****1234 or 139****5678",
        "4111-****-****-1234, ***-**-1234, ****1234 and 5678****",
        "10.*.*.1, 192.168.*.*, 1.*.2 and 1.*.3",
        "Run at */5,*/10",
        "$8; R$ 10",
        "$5 = R$ 25",
        "$8/R$ 40",
        "10 $ + 8 $ = 18 $",
        "5 $/h = 40 $",
        ">5 days",
        ">= 5",
        "100\n- 20\n+ 5\n* 2",
        "[2024]: 1,250",
    ],
)
def test_it_is_shown_as_typed(renderer, source):
    typed = " ".join(source.split())
    assert read(render(source)) == read(Client().stream(source, 1, seconds=1)) == typed
    assert snippet(source, [], is_markdown=True) == typed
    assert ConversationTitle.clean(typed) == typed


@pytest.mark.parametrize(
    ("source", "html"),
    [
        ("**3*4 = 12**", "<strong>3*4 = 12</strong>"),
        ("*about 2*x*3 m*", "<em>about 2*x*3 m</em>"),
        ("**so 2**n ways**", "<strong>so 2**n ways</strong>"),
        ("**a 4* hotel**", "<strong>a 4* hotel</strong>"),
        ("**5**th, *n*th, **A**pple", "<strong>5</strong>th, <em>n</em>th, <strong>A</strong>pple"),
        ("walk**ed**", "walk<strong>ed</strong>"),
        ("**10**-**20** or $**5**.", "<strong>10</strong>-<strong>20</strong> or $<strong>5</strong>."),
        ("(*5*) ***6*** **a *7***", "(<em>5</em>) <em><strong>6</strong></em> <strong>a <em>7</em></strong>"),
        ("共**5**个，**总计**5元", "共<strong>5</strong>个，<strong>总计</strong>5元"),
        ("~~$10~~ $8", "<s>$10</s> $8"),
        (r"3\*4 and `5*6`", "3*4 and <code>5*6</code>"),
    ],
)
def test_emphasis_around_numbers_still_works(renderer, source, html):
    assert (
        render(source).strip().replace("<strong><em>6</em></strong>", "<em><strong>6</strong></em>") == f"<p>{html}</p>"
    )


def test_an_address_with_marks_between_digits_is_still_a_link(renderer):
    url = "https://example.com/1_2/3~~4/5._6"
    assert Page(render(f"{url}, <{url}>, [a]({url}) and [b][1_2]\n\n[1_2]: {url}")).links == [url] * 4


@pytest.mark.parametrize(
    "source",
    [
        "3. c\n4. d",
        "1. a\n1. b\n5. c\n6. d",
        "3. c\n\n2. b\n\n1. a",
        "2019. Founded\n2024. Sold",
        "1. a\n    7. b\n    9. c\n4. d",
        "24. 12. 2024",
        "".join(f"{2 * n}. {'An item. ' * 20}\n" for n in range(25)),
    ],
    ids=lambda source: source[:20],
)
def test_a_list_keeps_its_numbers(renderer, source):
    for html in (render(source), Client().stream(source, 1 + len(source) // 20, seconds=1)):
        assert NUMBER.findall(read(html)) == NUMBER.findall(source)


def test_a_citation_does_not_join_the_number_beside_it(renderer):
    html = render("In 2024[1](https://a.example)[2](https://b.example), see [3](https://c.example).")
    assert (read(html), len(Page(html).links)) == ("In 2024[1][2], see 3.", 3)
    assert read(render("So [1][2]\n\n[1]: https://a.example\n[2]: https://b.example")) == "So [1][2]"


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("$2^10$", "2 10"),
        ("$1 000 + 2 3$", "1 000 + 2 3"),
        ("$1,250.5 + 3{,}14$", "1,250.5 + 3,14"),
        (r"\(\frac 10 2\)", r"\(\frac 10 2\)"),
        (r"2\(3\)", "2(3)"),
    ],
)
def test_a_formula_keeps_its_numbers_whole(renderer, source, shown):
    assert read(render(source)) == shown


@pytest.mark.parametrize(("latex", "script"), [("2^10", "10"), ("10^-3", "−3"), ("2^0.5", "0.5"), (r"\log_10 5", "10")])
def test_a_whole_number_is_raised_or_lowered(latex, script):
    (scripted,) = re.findall(r"<msu[pb]><(\w+)[^>]*>[^<]*</\1>(.*)</msu[pb]>", render(f"${latex}$"))
    assert Page(scripted[1]).text == script


@pytest.mark.parametrize("source", ["-5 degrees", "1.5 kg", "*about 3*4 m*", "$8; R$ 10", "$8+9$10", ">5", "+5"])
def test_half_a_number_is_not_taken_for_markup(renderer, source):
    for typed, html, raw in screens(source):
        if not typed.endswith("m*"):
            assert (set(Page(html).tags) <= {"p"}, (read(html) + raw).replace(" ", "")) == (
                True,
                typed.replace(" ", ""),
            )


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        (r"So $2^3$ is \(\frac{1}{2}\)", r"So 2^3 is \frac{1}{2}"),
        ("7. a\n8. 1\n    - 2", "7. a 8. 1 2"),
        ("It is ~~10~~ 8", "It is ~~10~~ 8"),
        ("1`2`3", "1 2 3"),
    ],
)
def test_a_snippet_keeps_what_only_the_layout_said(renderer, source, shown):
    assert snippet(source, [], is_markdown=True) == shown


def test_a_snippet_or_a_title_is_not_cut_inside_a_number():
    for padding in range(12):
        text = "字" * padding + "字1,250,000" * 20 + "字" * padding + "word" + "字1,250,000" * 40
        for cut in (snippet(text, ["word"], is_markdown=False), opening_words(text), ConversationTitle.clean(text)):
            assert set(NUMBER.findall(cut)) == {"1,250,000"}


GLUE = [
    *["*", "**", "_", "__", "~~", " "] * 3,
    *["***", "~", "^", "+", "-", "/", "=", "%", "(", ")", "[", "]", "|", " | ", "<", ">", "#", "&", ";", ":", "!"],
    *["$", "$$", "R$ ", " $", r"\(", r"\)", r"\*", r"\_", "&amp;", "&times;", "x", " and ", "米", ". ", ", "],
    *["\n", "\n\n", "\n- ", "\n> ", "\n# ", "\n    ", "\n\n| a | b |\n|---|---|\n| "],
]


def random_text(rng):
    pieces = []
    for _ in range(rng.randrange(2, 7)):
        number = rng.choice(["{}", "{}", "{}.25", "{},500"]).format(rng.randrange(1, 300))
        pieces += [*rng.choices(GLUE, k=rng.randrange(1, 4)), number]
    text = "".join(pieces[rng.randrange(2) :] + rng.choices(GLUE, k=rng.randrange(3)))
    return re.sub("~{3,}", "~~", text)  # three would open a code block, and the rest of the line would be its language


def test_random_text_has_the_same_numbers_wherever_it_is_shown(renderer):
    rng = random.Random(21)
    for round in range(500):
        source = random_text(rng)
        shown = [read(render(source)), snippet(source, [], is_markdown=True)]
        shown.append(ConversationTitle.clean(" ".join(source.split())))
        for text in shown:
            assert NUMBER.findall(text) == NUMBER.findall(source), source
        if round % 20 == 0:
            for typed, html, raw in screens(source):
                assert NUMBER.findall(read(html) + raw) == NUMBER.findall(typed), typed
