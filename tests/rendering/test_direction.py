import pytest

from chat_scopes.rendering import render

from .support import Client, Page


def directions(html):
    return [(tag, attributes["dir"]) for tag, attributes in Page(html).elements if "dir" in attributes]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("Django هو إطار عمل مكتوب بلغة Python.", [("p", "rtl")]),
        ("Django REST Framework היא ספרייה.", [("p", "rtl")]),
        ("`pip install django now` را اجرا کنید", [("p", "rtl")]),
        ("https://example.com/a/long/path/of/words هو الرابط", [("p", "rtl")]),
        (r"\(a + b + c + d\) هي المعادلة", [("p", "rtl")]),
        ("مرحبا means hello.", [("p", "ltr")]),
        ("שלום 是希伯来语的问候", [("p", "ltr")]),
        ("## API الخاص بنا", [("h2", "rtl")]),
        ("> Django هو إطار عمل", [("blockquote", "rtl"), ("p", "rtl")]),
        ("- Python\n- لغة برمجة سهلة", [("ul", "rtl"), ("li", "rtl")]),
        ("- the first of two items\n- OK هذا جيد", [("ul", "ltr"), ("li", "rtl")]),
        ("| ID | اسم العميل |\n|-|-|\n| 1 | علي |", [("table", "rtl"), ("th", "rtl"), ("td", "rtl")]),
        ("Only English, 中文.", []),
        ("```\nمرحبا بكم\n```", []),
    ],
)
def test_most_words_decide_the_direction(renderer, source, expected):
    assert directions(render(source)) == expected
    assert directions(Client().stream(source, 1, seconds=1)) == expected
