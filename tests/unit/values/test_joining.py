import pytest

from chat_scopes.values.joining import Joiner, join
from chat_scopes.values.text import split, tokens_in


@pytest.mark.parametrize(
    ("lead", "text", "whole"),
    [
        ("See the quick", "the quick brown fox.", "See the quick brown fox."),
        ("See the quick bro", "…the quick brown fox.", "See the quick brown fox."),
        ("See the qui", "ck fox.", "See the quick fox."),
        ("Half", "Half and the rest.", "Half and the rest."),
        ("It was very", " very good.", "It was very very good."),
        ("Count: 1, 2", "... 3", "Count: 1, 2... 3"),
        ("```py\nx = [1,", " 2]\n```", "```py\nx = [1, 2]\n```"),
        ("```py\nvalues = [1,", "```py\nvalues = [1, 2]\n```", "```py\nvalues = [1, 2]\n```"),
        ("```py\nx = 1\n", "```\nDone.", "```py\nx = 1\n```\nDone."),
        ("Run this:\n", "```sh\nls\n```", "Run this:\n```sh\nls\n```"),
        ("| a | b |\n|---|---|\n| 1 |", " 2 |", "| a | b |\n|---|---|\n| 1 | 2 |"),
    ],
)
def test_a_continuation_is_joined_alike_whole_and_streamed(lead, text, whole):
    joiner = Joiner(lead)
    assert join(lead, text) == lead + "".join(map(joiner.feed, text)) + joiner.flush() == whole


@pytest.mark.parametrize("text", ["word " * 99, "字" * 99, "line\n" * 99, "a\ud83d" * 99, "x"])
def test_splitting_loses_nothing(text):
    pieces, rest = [], text
    while rest:
        piece, rest = split(rest, 10)
        pieces.append(piece)
    assert "".join(pieces) == text and all(0 < tokens_in(piece) <= 10 for piece in pieces)
