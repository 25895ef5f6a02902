from random import Random
from unicodedata import normalize

import pytest

from chat_scopes.values.folding import find, fold, folded_words

SAME = [
    ("Straße", "STRASSE", "STRAẞE"),
    ("Café", "CAFE\u0301"),
    ("οδός", "ΟΔΟΣ", "Οδόσ"),
    ("Привет", "ПРИВЕТ"),
    ("İstanbul", "istanbul", "ISTANBUL"),
    ("ılık", "ILIK"),
    ("ERR-4471", "ｅｒｒ－４４７１", "𝐄𝐑𝐑-4471", "ERR\u20114471", "ERR\u20134471", "ERR\u22124471"),
    ("MAX_ROWS", r"max\_rows"),
    ('5"', "5”"),
    ("ガイド", "ｶﾞｲﾄﾞ"),
    ("한글", normalize("NFD", "한글")),
    ("office", "oﬃce", "of\u00adfice"),
    ("كتاب", "كِتَاب", "كتـاب", "ﻛﺘﺎﺏ"),
    ("שלום", "שָׁלוֹם"),
    ("میخواهم", "می\u200cخواهم"),
    ("don't", "DON’T"),
    ("❤", "❤\ufe0f"),
]


@pytest.mark.parametrize("spellings", SAME)
def test_spellings_of_one_word_fold_alike(spellings):
    assert len({fold(spelling) for spelling in spellings}) == 1


@pytest.mark.parametrize(("word", "other"), [("ano", "año"), ("мои", "мой"), ("カ", "ガ"), ("कम", "काम"), ("하", "한")])
def test_a_mark_that_makes_another_word_is_kept(word, other):
    assert fold(word) not in fold(normalize("NFD", other))


def test_a_word_is_found_where_it_is_whatever_comes_before():
    random, spellings = Random(1), [spelling for group in SAME[1:] for spelling in group]
    for _ in range(200):
        before = "".join(f"{spelling} " for spelling in random.choices(spellings, k=random.randrange(8)))
        assert find(f"{before}Straße und STRASSE", "strasse") == len(before)
    assert find("Weg", "strasse") is None


@pytest.mark.parametrize(
    "typed",
    ['"E-1"', "„E-1“", "« E-1 »", "E-1.", "(E-1),", "`E-1`", "**E-1**", "¿E-1?", "「E-1」。", "'E\u20111'…"],
)
def test_punctuation_around_a_word_is_not_sought(typed):
    assert folded_words(typed) == ["e-1"]


def test_punctuation_that_belongs_to_a_word_is_sought():
    assert folded_words("C++ C# .env v1.2 #11 50% don't") == ["c++", "c#", ".env", "v1.2", "#11", "50%", "don't"]
    assert folded_words("???") == ["???"]


def test_a_query_is_split_at_any_space():
    assert folded_words(" Große\u3000ÄPFEL\n\u200b") == ["grosse", "äpfel"]
