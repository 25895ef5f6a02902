"""Sentences that are stored now and read later, such as why a turn failed or a task was paused.

They are stored in English and translated as they are read, since the process that writes one does not know its reader.
Mark such a sentence with `gettext_noop`. One that holds a value belongs here, so that `translate` can recognise it.
"""

import re

from django.utils.translation import gettext

_PATTERNS: dict[str, re.Pattern[str]] = {}


def gettext_noop(english: str) -> str:
    """Django's own reads the settings, and `chat_scopes` must be importable before they are configured."""
    return english


def _template(english: str) -> str:
    # Splitting on a group gives the text and the placeholders' names by turns.
    pieces = re.split(r"%\((\w+)\)s", english)
    pattern = "".join(f"(?P<{piece}>.+)" if index % 2 else re.escape(piece) for index, piece in enumerate(pieces))
    _PATTERNS[english] = re.compile(pattern)
    return english


TOO_SLOW = _template(gettext_noop("An answer can take at most %(count)s seconds."))
SILENT = _template(gettext_noop("The model or a tool was silent for %(count)s seconds."))
TOO_MANY_REQUESTS = _template(gettext_noop("An answer can make at most %(count)s model requests."))
TOO_MANY_CALLS = _template(gettext_noop("An answer can make at most %(count)s tool calls."))
KEEPS_FAILING = _template(gettext_noop("Paused after %(count)s failed runs in a row."))
OVER_BUDGET = _template(gettext_noop("You have used your budget. It lifts at %(time)s."))
OVER_ACCOUNT_BUDGET = _template(gettext_noop("Your organisation has used its budget. It lifts at %(time)s."))
OVER_DAILY_BUDGET = _template(
    gettext_noop("You have used your budget of %(count)s tokens a day. It lifts at %(time)s.")
)


def translate(sentence: str) -> str:
    """The sentence in the active language. One that no catalogue has is returned as it is."""
    for template, pattern in _PATTERNS.items():
        if found := pattern.fullmatch(sentence):
            return gettext(template) % found.groupdict()
    return gettext(sentence)
