import re

import pytest

from chat_scopes.rendering import render

from .support import Client, Page


def cells(html):
    return [Page(cell).text.strip() for cell in re.findall(r"<t[dh]\b[^>]*>(.*?)</t[dh]>", html)]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("| `a | b` | c |", ["a | b", "c"]),
        ("| ``a || `b` `` | `c|d` |", ["a || `b`", "c|d"]),
        (r"| `a \| b` | c \| d |", ["a | b", "c | d"]),
        ("| $|x|$ | c |", ["|x|", "c"]),
        (r"| \(P(a|b)\) | c |", ["P(a|b)", "c"]),
        (r"| $\|x\|$ | $a\|b$ |", ["‖x‖", "a|b"]),
        ("| a | b | c | d |", ["a", "b | c | d"]),
        ("a | b | c", ["a", "b | c"]),
        ("| a |", ["a", ""]),
        ("|| b |", ["", "b"]),
        ("| ` | ` |", ["`", "`"]),
        ("|$5|10$|", ["$5", "10$"]),
    ],
)
def test_no_text_of_a_row_is_dropped(renderer, row, expected):
    source = f"| A | B |\n|---|---|\n{row}\n| y | z |"
    assert cells(render(source)) == ["A", "B", *expected, "y", "z"]
    assert cells(Client().stream(source, 1, seconds=1)) == cells(render(source))


def test_a_header_may_have_a_pipe_in_code(renderer):
    assert cells(render("| `a|b` | c |\n|---|---|\n| d | e |")) == ["a|b", "c", "d", "e"]


def test_a_header_with_too_many_cells_is_text(renderer):
    source = "| a | b | c |\n|---|---|\n| d | e |"
    assert Page(render(source)).text.strip() == source
