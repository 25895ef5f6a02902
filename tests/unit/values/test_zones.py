import pytest

from chat_scopes import Refused
from chat_scopes.values import zones


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("New York", "America/New_York"),
        (" america/new york ", "America/New_York"),
        ("São Paulo", "America/Sao_Paulo"),
        ("KOLKATA", "Asia/Kolkata"),
        ("Asia/Calcutta", "Asia/Calcutta"),
        ("utc", "UTC"),
    ],
)
def test_a_zone_is_found_by_its_name_or_city(typed, name):
    assert zones.find(typed) == name


@pytest.mark.parametrize("typed", ["EST", "mst", "PST", "GMT+5", "Mars/Olympus", "../etc", "localtime", "Europe", ""])
def test_what_names_no_place_is_refused(typed):
    with pytest.raises(Refused, match="by its city") as refusal:
        zones.find(typed)
    assert refusal.value.field == "timeZone"
