import pytest
from django.conf import global_settings
from django.utils import translation

from chat_scopes.values.schedule_words import in_words
from chat_scopes.values.timing import Schedule


@pytest.mark.parametrize(
    ("cron", "words"),
    [
        ("0 * * * *", "Every hour"),
        ("30 17 * * *", "Every day at 5:30 p.m."),
        ("0 9 * * 1-5", "Every weekday at 9 a.m."),
        ("0 9 * * 1", "Every Monday at 9 a.m."),
        ("0 9 * * 0", "Every Sunday at 9 a.m."),
        ("0 9 * * 7", "Every Sunday at 9 a.m."),
        ("0 12 15 * *", "On day 15 of every month at noon"),
        ("0 9 13 * 5", "At 09:00 on the 13th day of month and on Friday"),
    ],
)
def test_a_rule_reads_as_a_sentence_with_its_zone(cron, words):
    assert in_words(Schedule("Asia/Tokyo", cron, None)) == f"{words} (Asia/Tokyo)"


def test_one_time_is_told_in_its_zone():
    assert in_words(Schedule("Asia/Tokyo", "", 4_070_995_200_000)) == "Once, on Jan. 2, 2099 at 9 a.m. (Asia/Tokyo)"


@pytest.mark.parametrize(("language", "word"), [("de", "Freitag"), ("pt-br", "sexta"), ("zh-hans", "五")])
@pytest.mark.parametrize("cron", ["0 9 * * 5", "0 9 13 1 5"])
def test_a_rule_is_told_in_the_active_language(language, word, cron):
    with translation.override(language):
        assert word in in_words(Schedule("UTC", cron, None)).replace("Sexta", "sexta")


def test_every_language_of_djangos_gets_a_sentence():
    for language, _ in global_settings.LANGUAGES:
        with translation.override(language):
            assert "13" in in_words(Schedule("UTC", "0 9 13 1 5", None)), language
