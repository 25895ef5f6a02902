"""Time zones by the names that browsers, models and people give them."""

import unicodedata
from functools import cache
from zoneinfo import available_timezones

from django.utils.translation import gettext as _

from chat_scopes.values.errors import Refused

# In the zone database these never change their clocks. People who say them mostly mean a place that does.
MISLEADING = {"EST", "MST", "HST"}
# Browsers do not know these.
NOT_PLACES = {"localtime", "Factory"}
REGIONS = ("Africa/", "America/", "Antarctica/", "Asia/", "Atlantic/", "Australia/", "Europe/", "Indian/", "Pacific/")


def is_known(name: str) -> bool:
    """Whether this is a zone's exact IANA name."""
    return name in _names()


def find(typed: str) -> str:
    """The IANA name for a zone's name or its city, in any case: "new york" is America/New_York."""
    if name := _by_spelling().get(_plain(typed)):
        return name
    sentence = _("Name the time zone by its city, such as New York or Europe/Paris, and not by an abbreviation.")
    raise Refused("invalid_message", sentence, field="timeZone")


@cache
def _names() -> frozenset[str]:
    return frozenset(available_timezones() - MISLEADING - NOT_PLACES)


@cache
def _by_spelling() -> dict[str, str]:
    # Only regions have cities. "GMT+5" must not find Etc/GMT+5, which is five hours behind GMT.
    cities = {_plain(name.rpartition("/")[2]): name for name in sorted(_names()) if name.startswith(REGIONS)}
    return cities | {_plain(name): name for name in _names()}


def _plain(name: str) -> str:
    letters = (letter for letter in unicodedata.normalize("NFKD", name) if not unicodedata.combining(letter))
    return "_".join("".join(letters).lower().split())
