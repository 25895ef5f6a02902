"""A query's result as a card: its cells, its chart and its CSV."""

import re
from decimal import Decimal

import pytest
from django.urls import set_script_prefix
from django.utils import translation

from chat_scopes.rendering.data_cards import data_card
from chat_scopes.rendering.result_cells import written
from chat_scopes.rendering.result_charts import NotChartable, chart_of
from chat_scopes.rendering.spreadsheets import as_csv
from tests.site.depot.models import Shipment


def table(types, *rows):
    columns = [{"name": f"c{index}", "type": name} for index, name in enumerate(types.split())]
    return {"columns": columns, "rows": [list(row) for row in rows], "more": False}


def card(output, **arguments):
    return data_card({"name": "query_data", "input": {"sql": "SELECT '<b>'", **arguments}, "output": output})


@pytest.mark.parametrize(
    ("column_type", "values", "english", "german"),
    [
        ("number", [2026, None], "2026|–", "2026|–"),
        ("number", [1200, 1234567], "1,200|1,234,567", "1.200|1.234.567"),
        ("number", ["1200.50", -3], "1,200.50|-3.00", "1.200,50|-3,00"),
        ("number", [10.299999999999999, 2 / 3], "10.300|0.667", "10,300|0,667"),
        ("number", ["1.23456789"], "1.23456789", "1,23456789"),
        ("number", [2**63 - 1], "9,223,372,036,854,775,807", "9.223.372.036.854.775.807"),
        ("number", [1e300, "inf", "***"], "1e+300|inf|***", "1e+300|inf|***"),
        ("key", [1234567], "1234567", "1234567"),
        ("boolean", [True], "Yes", "Ja"),
        ("date", ["2026-03-04", "2026-13-45"], "March 4, 2026|2026-13-45", "4. März 2026|2026-13-45"),
        ("datetime", ["2026-03-04 17:05:00"], "March 4, 2026, 5:05 p.m.", "4. März 2026 17:05"),
        ("text", ["0012", "2026-03-04"], "0012|2026-03-04", "0012|2026-03-04"),
    ],
)
def test_cells_are_in_the_readers_format(column_type, values, english, german):
    for language, expected in (("en", english), ("de", german)):
        with translation.override(language):
            assert "|".join(written({"name": "a", "type": column_type}, values)) == expected


def test_a_choice_has_its_label_while_its_field_exists(monkeypatch):
    column = {"name": "state", "type": "text", "choices": "depot.Shipment.state"}
    assert written(column, ["sent", "retired"]) == ["On its way", "retired"]
    assert written({**column, "choices": "depot.Shipment.gone"}, ["sent"]) == ["sent"]
    monkeypatch.setattr(Shipment._meta.get_field("urgent"), "choices", [(True, "Express"), (False, "Standard")])
    assert written({**column, "choices": "depot.Shipment.urgent"}, [True, None]) == ["Express", "–"]


def test_text_stays_text_and_only_web_addresses_become_links():
    shown = table("key text number", (1, "<b>", 1), (2, '"><b>', 2), (3, "c", 3))
    shown["columns"][0]["links"] = {"1": "/a/1/", "2": "javascript:alert(1)", "3": "/site/a/3/"}
    shown["columns"][2]["name"] = "<b>"
    set_script_prefix("/site/")
    try:
        for kind in ("bar", "line"):
            html = card(shown, chart=kind)
            assert "<svg" in html and "<b>" not in html and "style=" not in html
            assert re.findall(r'href="(.*?)"', html) == ["/site/a/1/", "/site/a/3/"]
    finally:
        set_script_prefix("/")


@pytest.mark.parametrize("output", [None, "cut", {"rows": []}, table("text", ("a", "b"))])
def test_what_is_no_table_gets_no_card(output):
    assert card(output) is None


def test_bars_start_at_zero_on_both_sides():
    chart = chart_of(table("key text number", (7, "a", 30), (8, "b", -10), (9, None, None)), "bar")
    bars = [(label, bar.x, bar.width, bar.hint) for label, (bar,) in chart.rows]
    assert bars == [("a", 25, 75, "30"), ("b", 0, 25, "-10"), ("–", 25, 0, "–")]


def test_a_line_keeps_the_distances_of_its_dates():
    chart = chart_of(table("date number", ("2026-01-05", 0.3), ("2026-01-01", 0.1), ("2026-01-02", 0)), "line")
    assert chart.lines == [(0, "0.00,66.67 25.00,100.00 100.00,0.00")]
    assert [tick for _y, tick in chart.ticks] == ["0.3", "0.2", "0.1", "0"]


def test_a_second_label_makes_series_which_many_bars_stack():
    rows = [(year, state, 1) for year in range(2000, 2020) for state in ("a", "b")]
    chart = chart_of(table("number text number", *rows), "bar")
    assert chart.legend == [(0, "a"), (1, "b")] and chart.labels[0] == (0, "2000")
    assert [(bar.y, bar.height) for bar in chart.columns[:2]] == [(50, 50), (0, 50)]


@pytest.mark.parametrize("value", [0, None, 1e-30, 1e30, -5])
@pytest.mark.parametrize("count", [1, 40])
def test_any_numbers_can_be_drawn(value, count):
    for kind in ("bar", "line"):
        html = card(table("text number", *[(f"n{n}", value) for n in range(count)]), chart=kind)
        assert all(0 <= float(share) <= 100 for share in re.findall(r'="([^"]*)%"', html)) and "<svg" in html


@pytest.mark.parametrize(
    ("shown", "kind", "advice"),
    [
        (table("text number", ("a", 1)), "pie", '"bar" or "line"'),
        (table("text number"), "bar", "no rows"),
        (table("text text", ("a", "b")), "bar", "columns of numbers"),
        (table("text text number", ("a", "b", 1), ("a", "b", 2)), "bar", "one row for each pair"),
        (table("text text number", *[("a", str(n), 1) for n in range(10)]), "line", "at most 9"),
    ],
)
def test_what_cannot_be_charted_is_explained_and_still_a_table(shown, kind, advice):
    with pytest.raises(NotChartable, match=advice):
        chart_of(shown, kind)
    assert "<svg" not in card(shown, chart=kind)


def test_a_spreadsheet_runs_no_text_and_keeps_a_numbers_sign():
    assert as_csv([["=1+1", "a;@b", "-2", Decimal("-2.50"), None]]) == "\ufeff'=1+1,a;'@b,'-2,-2.50,\r\n"


def test_text_that_a_spreadsheet_would_make_a_number_or_a_date_is_marked():
    altered, kept = ["0012", "1.10", "12E3", "3/4", "4" * 16, "50%", "true"], ["12", "2026-03", "2026-03-04", "4 Elm"]
    assert as_csv([altered + kept])[1:].strip().split(",") == [f"'{text}" for text in altered] + kept
