from datetime import UTC, datetime
from uuid import UUID

import pytest
from django.utils.translation import gettext_lazy

from chat_scopes import ChatScopeInfo, ConversationTitle, Source
from chat_scopes.values.text import jsonable, shorten


@pytest.mark.parametrize(
    ("raw", "title"),
    [
        ('\n \n**"Broken   lamp"**\nAnything else?', "Broken lamp"),
        ('"**Broken lamp**"', "Broken lamp"),
        ("“_Broken_ *lamp*”", "Broken lamp"),
        ("# ***Broken* lamp**", "Broken lamp"),
        ("'It's broken'", "It's broken"),
        ('"Lamp" and "desk"', '"Lamp" and "desk"'),
        ("Fix user_id in get_user_name", "Fix user_id in get_user_name"),
        ("2 * 3 * 4 and #12", "2 * 3 * 4 and #12"),
        ("「壊れたランプ」", "壊れたランプ"),
        ("a\x00b", "a\ufffdb"),
        ("x" * 999, "x" * 200),
        ("", None),
        (None, None),
        (' \n**""**', None),
        ("***", None),
    ],
)
def test_a_title_is_cleaned(raw, title):
    assert ConversationTitle.clean(raw) == title


@pytest.mark.parametrize(
    ("key", "wire"),
    [(42, 42), (2**53, 2**53), (2**53 + 1, "9007199254740993"), ("42", "42"), (UUID(int=1), str(UUID(int=1)))],
)
def test_a_scope_id_is_a_number_only_where_javascript_reads_it_right(key, wire):
    assert ChatScopeInfo(id=key, title="t").model_dump()["id"] == wire


def test_scope_info_takes_the_values_that_models_have():
    info = ChatScopeInfo(id=1, title=gettext_lazy("Lamp"), last_updated=datetime(1970, 1, 1, 0, 0, 2, tzinfo=UTC))
    assert info.model_dump(exclude_none=True) == {"id": 1, "title": "Lamp", "lastUpdated": 2000}


def test_any_value_becomes_storable_json():
    value = {"a\x00": ["\ud83d", float("nan"), UUID(int=1), b"\xff", range]}
    assert jsonable(value) == {"a\ufffd": ["\ufffd", None, str(UUID(int=1)), "_w==", "<class 'range'>"]}


def test_a_shortened_text_keeps_both_ends_and_whole_characters():
    assert shorten("é" * 100, 4) == "éééééé\n[184 bytes cut]\néé"


def test_an_unknown_provenance_is_refused():
    with pytest.raises(ValueError, match="provenance"):
        Source(url="https://example.com", provenance="book")
