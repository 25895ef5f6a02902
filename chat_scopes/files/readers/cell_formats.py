"""A spreadsheet's value as text: unrounded, but with all of its number format that changes what it means."""

import operator
import re
from contextlib import suppress
from datetime import datetime, time, timedelta
from functools import cache
from typing import Any

EXCEL_DIGITS = 15
# A quoted text, an escaped character, padding, a bracket with a currency, colour or condition, or one character.
TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]|General|[eE][+-]|.', re.IGNORECASE)
CONDITION = re.compile(r"\[([<>=]+)(-?[\d.]+)\]")
COMPARISONS = {"<": operator.lt, "<=": operator.le, "=": operator.eq, ">=": operator.ge, ">": operator.gt}
DIGITS = ("0", "#", "?", "General", "GENERAL", "@")
DATE_LETTERS = frozenset("dmyhsDMYHS")
DURATION = re.compile(r"\[(h+|m+|s+)\]", re.IGNORECASE)

Section = list[str]


def cell_text(value: Any, number_format: str | None = None) -> str:
    match value:
        case None:
            return ""
        case str():
            return value.strip()
        case bool():
            return str(value).upper()
        case int() | float():
            is_plain = number_format in (None, "", "General")
            return _digits(value) if is_plain else _number(value, _section(value, number_format or ""))
        case datetime() if value.time() == time():
            return str(value.date())
        case timedelta():
            minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
            return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)


def stored_number_text(number: float, number_format: str, *, is_1904: bool) -> str:
    """Office stores a date, a time or a duration as a number of days, and only its format says so."""
    is_duration = DURATION.search(number_format)
    if is_duration or not DATE_LETTERS.isdisjoint(_sections(number_format)[0]):
        with suppress(OverflowError):  # It is no date, whatever its format says.
            since = timedelta(milliseconds=round(number * 86_400_000))
            # Excel counts 29 February 1900, which never was.
            moment = (datetime(1904, 1, 1) if is_1904 else datetime(1899, 12, 31 if number < 60 else 30)) + since
            return cell_text(since if is_duration else moment.time() if 0 <= number < 1 else moment)
        return cell_text(number)
    return cell_text(number, number_format)


def _digits(number: float) -> str:
    return str(number) if isinstance(number, int) else f"{number:.{EXCEL_DIGITS}g}"


@cache
def _sections(number_format: str) -> list[Section]:
    sections: list[Section] = [[]]
    for token in TOKEN.findall(number_format):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections[:3]  # A fourth is for text.


def _section(number: float, number_format: str) -> Section:
    """The first whose condition holds. Without conditions, they are for positive numbers, negative ones and zero."""
    sections = _sections(number_format)
    if not CONDITION.search(number_format):
        index = 1 if number < 0 else 2 if number == 0 else 0
        return sections[index if index < len(sections) else 0]
    for section in sections:
        found = CONDITION.search("".join(section))
        if not found or COMPARISONS.get(found[1], operator.ne)(number, float(found[2])):
            return section
    return []


def _number(number: float, section: Section) -> str:
    places = [index for index, token in enumerate(section) if token in DIGITS]
    if all(section[index] == "?" for index in places):  # A word, such as "Yes", or a dash stands for the number.
        word = _literal(section).strip(" ?")
        return f"{word} ({_digits(number)})" if any(map(str.isalpha, word)) else _digits(number)
    before, middle, after = section[: places[0]], section[places[0] : places[-1] + 1], section[places[-1] + 1 :]
    # Each comma that follows the digits, or stands before the point, divides by a thousand.
    thousands = sum(map(len, re.findall(r"(?<=[0#?.]),+(?![0#?,])", "".join(each[0] for each in middle + after))))
    shown = abs(number) * 100 ** section.count("%")
    digits = _digits(shown / 1000**thousands if thousands else shown)
    if "/" in middle + after and "?" in middle:  # A fraction is written as its value.
        return _digits(number)
    if digits.isdigit() and not {".", "E+", "e+"} & set(middle):
        digits = _filled(digits, middle)
    prefix, suffix = _literal(before), _literal(after)
    if number < 0:  # A minus says it, whether the format has one, brackets or only a colour.
        prefix, suffix = "-" + re.sub("[-(]", "", prefix).lstrip(), re.sub("[-)]", "", suffix)
    # Without a unit, nothing else would say that the number is in thousands.
    scale = f" (×{1000**thousands})" if thousands and not any(map(str.isalpha, suffix)) else ""
    return f"{prefix}{digits}{suffix}".strip() + scale


def _filled(digits: str, mask: Section) -> str:
    """A whole number in a mask such as 00000 or 000-0000."""
    text = ""
    for token in reversed(mask):
        if token in DIGITS:
            text, digits = (digits[-1:] or "0" * (token == "0")) + text, digits[:-1]
        else:
            text = _literal([token]) + text
    return digits + text


def _literal(tokens: Section) -> str:
    text = ""
    for token in tokens:
        if token.startswith("[$"):  # As in [$€-407].
            text += token[2:-1].partition("-")[0]
        elif token[0] in '"\\':
            text += token[1:].removesuffix('"')
        elif token[0] not in "[_*,.":
            text += token
    return text
