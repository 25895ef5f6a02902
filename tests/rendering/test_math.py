import random
import re

import pytest

from chat_scopes.rendering import render

from .support import Client, Page


def formulas(html):
    """The source and the display mode of each formula that was drawn."""
    return [(found["alttext"], "display" in found) for tag, found in Page(html).elements if tag == "math"]


def drawn(latex):
    """The MathML of a displayed formula, without its rows."""
    return re.sub(r"</?(p|math|mrow)\b[^>]*>", "", render(f"$${latex}$$")).strip()


@pytest.mark.parametrize(
    ("source", "latex", "display"),
    [
        (r"So \(x_1\) is", "x_1", False),
        (r"So \( a*b*c \) is", "a*b*c", False),
        ("So $x^2$ is", "x^2", False),
        ("So $a*b*c$.", "a*b*c", False),
        ("So $ x + 1 $ is", "x + 1", False),
        ("The $n$th", "n", False),
        ("So $PV = nRT$", "PV = nRT", False),
        ("In $[0, 1)$", "[0, 1)", False),
        ("设$x$为", "x", False),
        ("**$a<b$**", "a<b", False),
        ("For $5, or $x^2$ for $10", "x^2", False),
        (r"It is $\$5 \times 2$", r"\$5 \times 2", False),
        ("[see $a_1$](https://example.com)", "a_1", False),
        ("# On $x$", "x", False),
        (r"So \[a_1 + b_1\] is", "a_1 + b_1", True),
        ("So $$a_1 + b_1$$ is", "a_1 + b_1", True),
        ("\\[\nE\n\\]", "E", True),
        ("So:\n$$\na\n=\nb\n- c\n+ d\n$$\nis", "a = b - c + d", True),
        ("So $$ a^2\n- b\n$$", "a^2 - b", True),
        ("1. So:\n   \\[\n   a\n   - b\n   \\]\n2. Next", "a - b", True),
        ("> $$\n> a\n> =\n> b\n> $$", "a = b", True),
        ("So:\n\\begin{align}\na\n&=\nb\n- c\n\\end{align}\nis", r"\begin{align} a &= b - c \end{align}", True),
        ("\\begin{equation}\n  a*b*c\n  =\n  d\n  \\end{equation}", r"\begin{equation} a*b*c = d \end{equation}", True),
        (r"A is \begin{pmatrix} 1 & 2 \\ 3 & 4 \end{pmatrix}.", r"\begin{pmatrix} 1 & 2 \\ 3 & 4 \end{pmatrix}", True),
    ],
)
def test_a_formula_is_drawn(renderer, source, latex, display):
    html = render(source)
    assert formulas(html) == [(latex, display)]
    assert not {"em", "ul", "h2"} & set(Page(html).tags)
    assert formulas(Client().stream(source, 1, seconds=1)) == [(latex, display)]


@pytest.mark.parametrize(
    "source",
    [
        "$5 and $10",
        "$5-$10, $5–$10, $5/$10 or $1,000,$2,000",
        "US$5 or CA$7, 5$ or 10$, $5 or 10$",
        "$5 (US$) and $ 5 or $ 10",
        "价格是$5，折扣后$4，单位$。",
        "$HOME and $PATH",
        "$HOME/$USER:$PATH, ${A}/${B}, $(pwd)/$(date) and $a=$b",
        "echo $$ and kill $$",
        r"Put it between \begin{align} and \end{align}, or \begin{gather}...\end{gather}",
        r"\begin{document} a = b \end{document}",
        "From $ to $$ or $$$",
        "Cafe: $$\nBistro: $$",
        """Use "$" and "$", '$' or '$', ($) or ($)""",
    ],
)
def test_prices_and_shell_variables_stay_as_typed(renderer, source):
    page = Page(render(source))
    assert (set(page.tags) - {"br"}, page.text.strip()) == ({"p"}, source)


@pytest.mark.parametrize(
    ("source", "tags", "text"),
    [
        (r"Use \begin{align} for *several* lines", ["p", "em"], r"Use \begin{align} for several lines"),
        ("```\n\\begin{align}x^2\\end{align}\n```", ["pre", "code"], r"\begin{align}x^2\end{align}"),
        ("*only $5*", ["p", "em"], "only $5"),
        ("**$5** or **$10**", ["p", "strong", "strong"], "$5 or $10"),
        ("Price: $$\n\n- Pizza", ["p", "ul", "li"], "Price: $$ Pizza"),
        ("- Cheap: $$\n- Fancy: $$", ["ul", "li", "li"], "Cheap: $$ Fancy: $$"),
        (r"\[1\] and \[not a link\], \$x\$", ["p"], "[1] and [not a link], $x$"),
        (r"`$x^2$` and `\(y\)`", ["p", "code", "code"], r"$x^2$ and \(y\)"),
        ("$a `b$` c", ["p", "code"], "$a b$ c"),
        ("```\n$$\nx^2\n$$\n```", ["pre", "code"], "$$ x^2 $$"),
        ("    $$\n    x^2\n    $$", ["pre", "code"], "$$ x^2 $$"),
        ("https://example.com/$x$/a", ["p", "a"], "https://example.com/$x$/a"),
        ('[a](https://example.com "$x$")', ["p", "a"], "a"),
    ],
)
def test_markdown_around_dollars_and_backslashes_is_unchanged(renderer, source, tags, text):
    page = Page(render(source))
    assert (page.tags, " ".join(page.text.split())) == (tags, text)


@pytest.mark.parametrize(
    "latex",
    [
        r"\nosuch{a*b*c}",
        r"\frac{a}",
        r"\frac{a}{b",
        r"x^",
        r"\left( a",
        r"\begin{nosuch} a & b \end{nosuch}",
        r"\href{javascript:alert(1)}{x}",
        r"\style{position:fixed}{x}",
        r"\def\a{\a\a}\a",
        r"\newcommand{\a}{\a\a}\a",
        r"\sideset{_a}{_b}{" * 40 + "x" + "}" * 40,
        r"\sqrt{" * 100 + "x" + "}" * 100,
        "x^2+" * 800,
    ],
    ids=lambda latex: latex[:20],
)
def test_what_cannot_be_drawn_keeps_its_source(renderer, latex):
    page = Page(render(rf"**See** \({latex}\)"))
    assert (page.tags, page.text.strip()) == (["p", "strong"], rf"See \({latex}\)")


@pytest.mark.parametrize(
    ("latex", "mathml"),
    [
        (r"\mathbf{Ab}\mathbb R\boldsymbol\theta", "<mi>𝐀</mi><mi>𝐛</mi><mi>ℝ</mi><mi>𝜽</mi>"),
        (r"\mathrm{d}x", '<mi mathvariant="normal">d</mi><mi>x</mi>'),
        (r"x = 50% + 1", "<mn>50</mn><mi>%</mi><mo>+</mo><mn>1</mn>"),
        (r"\text{5\% <b>}", "<mtext>5%&nbsp;&lt;b&gt;</mtext>"),
        (r"\lim_{x} y", "<munder><mo"),
        (r"a \pm b", '<mo stretchy="false">±</mo>'),
        (r"\sin(x)", 'rspace="0em">sin</mo>'),
        (r"\arg\max x", ">arg</mo>"),
        (r"\overline{AB}", '<mover class="line">'),
        (r"a = -b", '<mo form="prefix">−</mo>'),
        (r"\big\langle a", ">⟨</mo>"),
    ],
)
def test_mathml_is_what_browsers_draw(latex, mathml):
    assert mathml in drawn(latex)


@pytest.mark.parametrize(
    "latex",
    [
        *(
            rf"\begin{{{name}}} a &= 1 \\[4pt] b &= 2 \end{{{name}}}"
            for name in ("aligned", "align", "align*", "cases")
        ),
        r"\begin{gather} a = 1 \\ b = 2 \end{gather}",
        r"\begin{equation} a = 1 \\ b = 2 \label{one} \end{equation}",
        r"a &= 1 \\ b &= 2",
    ],
)
def test_lines_become_rows(latex):
    page = Page(drawn(latex))
    assert (page.tags.count("mtr"), page.text.strip("{")) == (2, "a=1b=2")


@pytest.mark.parametrize(
    "name", ["align", "align*", "aligned", "flalign*", "eqnarray", "split", "cases", "dcases", "bmatrix"]
)
def test_a_bare_environment_is_drawn(renderer, name):
    page = Page(render(f"\\begin{{{name}}}\na &= 1 \\nonumber \\\\\nb &= 2\n\\end{{{name}}}"))
    assert (page.tags.count("mtr"), page.text.strip("{[]\n")) == (2, "a=1b=2")


@pytest.mark.parametrize(
    ("source", "rows"),
    [
        (r"$$E = mc^2 \tag{1}$$", ["E=mc2 (1)"]),
        (r"$$\tag{2.1a} a = b$$", ["a=b (2.1a)"]),
        (r"$$a \tag*{A}$$", ["a A"]),
        (r"$$a \tag{$\ast$}$$", ["a (*)"]),
        (r"\begin{equation*} a = 2 \tag{3} \end{equation*}", ["a=2 (3)"]),
        (r"\begin{gather*} a \tag{1} \\ b \\ c \tag{2} \end{gather*}", ["a (1)", "b", "c (2)"]),
        (r"\begin{alignat}{2} a \tag{1} &= b \\ c &= d \tag{2} \end{alignat}", ["a=b (1)", "c=d (2)"]),
        (r"$$\begin{aligned} a &= b \\ &= c \end{aligned} \tag{4}$$", ["a=b", "=c (4)"]),
    ],
)
def test_a_tag_stands_apart_at_the_end_of_its_row(renderer, source, rows):
    html = render(source).replace('<mspace width="2em">', " ").replace("</mtr><mtr>", "|")
    assert Page(html).text.strip().replace("∗", "*").split("|") == rows


def test_a_power_of_a_matrix_has_one_base():
    assert re.search(
        r"<msup><mrow><mo>\(.*\)</mo></mrow><mi>T</mi></msup>", render(r"$\begin{pmatrix}a\end{pmatrix}^T$")
    )


def test_a_formula_sets_no_colour_and_no_large_or_negative_size(renderer):
    page = Page(render(r"$\color{red} a \hspace{999em} b \kern{-2em} \raise{9em}{c} \rule{99em}{99em} \Huge d$"))
    assert page.text.strip() == "abcd"
    assert {name for _, attributes in page.elements for name in attributes} == {"alttext"}


@pytest.mark.parametrize(
    "source",
    [
        r"So \(a*b*c + \{x\}_1 + y_{2}\) is",
        r"So $a*b*c + \{x\}_1 + y_{2}$ is",
        r"So $$a*b*c + \{x\}_1$$ is",
        "\\[\na*b*c\n=\n\\{x\\}\n- y\n\\]",
        "$$\na*b*c\n=\n\\{x\\}\n- y\n$$",
        "\\begin{align}\na*b*c\n=\n\\{x\\} \\\\\n- y\n\\end{align}",
    ],
)
def test_half_a_formula_is_shown_as_typed(renderer, source):
    client = Client()
    for end, character in enumerate(source, 1):
        client.tick(character, 1)
        page = Page(client.html)
        if "math" not in page.tags:
            assert set(page.tags) - {"br"} == {"p"}
            assert page.text.split() == source[: client.upto].split()
            assert end - client.upto <= 1  # a last "-" or "$" waits for the next character
    assert len(formulas(client.flush())) == 1


def test_an_answer_that_stops_inside_a_formula_keeps_its_source(renderer):
    source = r"So \[ \frac{a*b*c}{\{"
    assert Page(render(source)).text.strip() == source


def test_a_price_does_not_hold_back_the_formatting_after_it(renderer):
    client = Client()
    client.tick("It is $5 and *cheap* too")
    assert "<em>cheap</em>" in client.html


def test_a_displayed_formula_adds_no_empty_line(renderer):
    assert "</math>is" in render("So\n$$x^2$$\nis")


def test_a_long_paragraph_is_not_cut_inside_a_formula():
    html = render(r"Then \( a + \text{one. Two} + b + c + d \) " * 300)
    assert len(formulas(html)) == 300


def test_no_digit_of_a_fuzzed_formula_is_lost():
    pieces = [*"^_&%'()[]|", r"\\", r"\frac", r"\sqrt", r"\left(", r"\right)", r"\sum", r"\binom", r"\hat", r"\over"]
    pieces += [
        r"\begin{aligned}",
        r"\end{aligned}",
        r"\text{7}",
        r"\tag{7}",
        r"\color{red}",
        *["{7}", "7", "{", "}"] * 5,
    ]
    rng, count = random.Random(4), 0
    for _ in range(1500):
        latex = " ".join(rng.choices(pieces, k=rng.randrange(2, 9)))
        page = Page(render(rf"\({latex}\)"))
        assert page.text.count("7") == latex.count("7"), latex
        count += "math" in page.tags
    assert count > 100
