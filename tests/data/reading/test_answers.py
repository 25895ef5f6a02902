"""Ordinary questions get the right rows, on each database."""

import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from django.contrib.postgres.aggregates import ArrayAgg
from django.db.models import Count, F, Q, Sum, Window
from django.db.models.functions import Rank, TruncDay, Upper
from django.utils import translation

from chat_scopes.data.reading.results import bounded_table
from chat_scopes.rendering.result_cells import shown_rows
from chat_scopes.values.query_results import Origin
from tests.data.reading.conftest import ask, catalog, rows
from tests.site.depot.models import Client, Shipment, Specimen

EVERYWHERE = {
    "SELECT count(*), sum(price) FROM shipment;": [[4, 25.3]],
    "SELECT price / 4 FROM shipment WHERE id = 2": [[2.5]],
    "SELECT c.name FROM shipment s LEFT JOIN client c ON c.id = s.client_id ORDER BY s.id": [
        ["Ada"],
        ["Ada"],
        ["Bo"],
        [None],
    ],
    "SELECT * FROM shipment_labels ORDER BY label_id DESC": [[1, 2], [1, 1]],
    "SELECT l.name FROM shipment_labels k, Label L WHERE l.ID = k.label_id AND k.shipment_id = 1 ORDER BY 1": [
        ["big"],
        ["red"],
    ],
    "SELECT id FROM shipment WHERE note LIKE '100!% it''s' ESCAPE '!' AND note <> '%s' -- why": [[1]],
    "SELECT id FROM shipment WHERE id IN (1, 2, 5) AND state NOT IN ('sent') AND due IS NULL": [[1]],
    "SELECT id FROM shipment WHERE id = 1 OR id = 3 AND NOT urgent AND note NOT LIKE 'x' ORDER BY id": [[1], [3]],
    "SELECT c.id, c.name, count(*) n FROM client c JOIN shipment s ON s.client_id = c.id GROUP BY c.id "
    "HAVING n > 1 ORDER BY c.city": [[1, "Ada", 2]],
    "SELECT client_id, sum(price) AS price FROM shipment GROUP BY 1 HAVING price > 11 AND sum(price) < 30": [[1, 20.1]],
    "SELECT upper(state) AS big, count(*) FROM shipment WHERE big <> 'SENT' GROUP BY big ORDER BY 2 DESC, big": [
        ["OPEN", 2],
        ["LOST", 1],
    ],
    "SELECT id, (SELECT sum(grams) FROM parcel p WHERE p.shipment_id = s.id) FROM shipment s WHERE id < 4 ORDER BY 1": [
        [1, 300],
        [2, 50],
        [3, None],
    ],
    "SELECT id FROM shipment s WHERE NOT EXISTS (SELECT 1 FROM parcel WHERE shipment_id = s.id) ORDER BY id": [
        [3],
        [4],
    ],
    "SELECT c.id FROM client c LEFT JOIN shipment s ON s.client_id = c.id WHERE s.id = 3": [[2]],
    "SELECT name FROM client WHERE id IN (SELECT client_id FROM shipment WHERE price BETWEEN 0 AND 1)": [["Bo"]],
    "WITH shipment AS (SELECT id FROM shipment WHERE urgent), b(n) AS (SELECT id + 1 FROM shipment) SELECT n FROM b": [
        [2]
    ],
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000) SELECT max(i) FROM n": [[2000]],
    "SELECT id, rank() OVER w, sum(id) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) FROM shipment "
    "WINDOW w AS (PARTITION BY client_id ORDER BY price DESC) ORDER BY id LIMIT 2 OFFSET 1": [[2, 2, 3], [3, 1, 5]],
    "SELECT name FROM client UNION ALL SELECT name FROM label ORDER BY name LIMIT 1": [["Ada"]],
    "SELECT client_id FROM shipment EXCEPT SELECT id FROM client": [[3]],
    "(SELECT id FROM shipment ORDER BY id DESC LIMIT 3) INTERSECT (SELECT id FROM client)": [[2]],
    "SELECT * FROM client JOIN (SELECT client_id id, min(id) FROM shipment GROUP BY 1) x USING (id) ORDER BY 1": [
        [1, "Ada", "Oslo", 1],
        [2, "Bo", "Lima", 3],
    ],
    "SELECT count(*) FROM client c JOIN (shipment s JOIN parcel p ON p.shipment_id = s.id) ON s.client_id = c.id": [
        [3]
    ],
    "SELECT v.b FROM (VALUES (1, 'x'), (2, 'y')) v(a, b) WHERE (a, b) IN ((2, 'y'))": [["y"]],
    "SELECT count(DISTINCT client_id), 1 - -1, 2 * (3 + 4) % 5, CASE WHEN 1 > 2 THEN 'a' ELSE 'b' END FROM shipment": [
        [3, 2, 4, "b"]
    ],
    "SELECT trim(' a '), substring('abc', 2, 1), replace('ab', 'a', 'c'), CAST('7' AS INT), coalesce(NULL, 'é😀')": [
        ["a", "b", "cb", 7, "é😀"]
    ],
    "SELECT id FROM shipment WHERE id NOT IN (1, 2) AND id NOT BETWEEN 4 AND 5": [[3]],
    "SELECT id FROM shipment WHERE NOT note NOT LIKE '%!%%' ESCAPE '!'": [[1]],
    "SELECT 2 AS two, -id AS id FROM client ORDER BY (two), (id)": [[2, -2], [2, -1]],
    "SELECT grams FROM client JOIN (shipment JOIN parcel USING (id)) USING (id) ORDER BY 1": [[100], [200]],
    "SELECT id FROM shipment WHERE urgent = 'true' OR due >= '2026-07-09 00:00:00' ORDER BY id": [[1], [2]],
    "SELECT id FROM (SELECT id, max(booked) t FROM shipment GROUP BY id) x WHERE t = '2026-01-31T23:30Z'": [[1]],
    "SELECT CASE WHEN due < current_date THEN 'today' ELSE 'today' END = 'today' FROM shipment WHERE id = 2": [[True]],
}
BY_VENDOR = {
    "sqlite": {
        "SELECT id FROM shipment WHERE strftime('%Y-%m-%d %H:%M', booked) = '2026-01-31 23:30'": [[1]],
        "SELECT due, urgent FROM shipment WHERE id = 2 UNION ALL SELECT 'All', 7": [["2026-07-09", 0], ["All", 7]],
        "SELECT d ->> 'a.b', length(d -> '*'), printf('%.2f', 1) FROM (SELECT json_object('a.b', 1, '*', 22) d)": [
            [1, 2, "1.00"]
        ],
        "SELECT -id AS id FROM client ORDER BY id COLLATE NOCASE": [[-2], [-1]],
        "SELECT id = 1 NOT IN (1), date('2026-01-31', 'start of month', '+1 month') FROM client WHERE id = 2": [
            [1, "2026-02-01"]
        ],
        "WITH c AS (SELECT id FROM client) SELECT id FROM c ORDER BY id LIMIT (SELECT min(id) FROM c)": [[1]],
        "SELECT strftime('%Y-%m', booked) m, count(*) FILTER (WHERE urgent) FROM shipment GROUP BY m": [
            ["2026-01", 1],
            ["2026-07", 0],
        ],
        "SELECT julianday(due) - julianday(date(booked, 'localtime')) FROM shipment WHERE id = 2": [[8]],
        "SELECT id FROM shipment WHERE note = 'a\\b' AND 'A' = 'a' COLLATE NOCASE AND 'ab' GLOB 'a*'": [[3]],
        "SELECT j.value, '{\"a\": [5]}' ->> '$.a[0]' FROM json_each('[1]') j": [[1, 5]],
        "SELECT id FROM shipment ORDER BY due NULLS LAST LIMIT 1 + (SELECT count(*) FROM client) % 2": [[2]],
        "WITH n AS (SELECT 1 i UNION SELECT i + 1 FROM n WHERE i < 3) SELECT group_concat(i, '') || '!' FROM n": [
            ["123!"]
        ],
    },
    "postgresql": {
        "SELECT id FROM shipment WHERE to_char(booked, 'YYYY-MM-DD HH24:MI') = '2026-01-31 23:30'": [[1]],
        "SELECT age('2026-03-01', DATE '2026-02-01'), '2026-01-01T10:00'::text": [["1 mon", "2026-01-01T10:00"]],
        "SELECT jsonb_typeof(d -> 'a'), lpad('7', 3, '0') FROM (SELECT jsonb_build_object('a', 1) d) x": [
            ["number", "007"]
        ],
        "SELECT 'a' || 'b' !~* 'C', 3 <> ALL(ARRAY(SELECT id FROM client))": [[True, True]],
        "SELECT id, name FROM client WHERE id = 1 GROUP BY id, ROLLUP (name) ORDER BY 2": [[1, "Ada"], [1, None]],
        "SELECT e ->> 'a', e.value ->> '0' FROM jsonb_array_elements('[{\"a\": 1, \"0\": 2}]') e": [["1", "2"]],
        "SELECT INTERVAL '1 day ago', INTERVAL '1 day 02:00', INTERVAL '-1.5 hours'": [
            [timedelta(days=-1), timedelta(hours=26), timedelta(minutes=-90)]
        ],
        "SELECT to_char(date_trunc('month', booked), 'FMMonth'), extract(dow FROM booked) FROM shipment WHERE id = 1": [
            ["January", 6]
        ],
        "SELECT due - booked::date, due + INTERVAL '1 day' > DATE '2026-07-09' FROM shipment WHERE id = 2": [[8, True]],
        "SELECT id FROM shipment WHERE note = 'a\\b' AND note = E'a\\\\b' AND note ILIKE 'A%' AND note ~ '^a'": [[3]],
        "SELECT DISTINCT ON (client_id) id FROM shipment ORDER BY client_id, price FETCH FIRST 1 ROW ONLY": [[2]],
        "SELECT string_agg(name, ', ' ORDER BY id DESC), percentile_cont(0.5) WITHIN GROUP (ORDER BY id) FROM client": [
            ["Bo, Ada", 1.5]
        ],
        "SELECT n, x.id FROM generate_series(1, 2) n, LATERAL (SELECT id FROM client WHERE id = n + 1) x": [[1, 2]],
        "SELECT urgent, count(*) FROM shipment GROUP BY ROLLUP (urgent) ORDER BY 2": [[True, 1], [False, 3], [None, 4]],
        "SELECT '{\"a\": [5]}'::jsonb -> 'a' ->> 0, 1 = ANY(ARRAY[1]), (ARRAY[7])[1], u FROM unnest(ARRAY[3]) u": [
            ["5", True, 7, 3]
        ],
        "SELECT id FROM client FULL JOIN parcel USING (id) ORDER BY id DESC LIMIT 1": [[3]],
        "SELECT position('b' IN 'ab'), trim(LEADING 'x' FROM 'xax'), 1 > ALL (SELECT 0)": [[2, "ax", True]],
    },
    "mysql": {
        "SELECT lpad(id, 3, '0') FROM shipment WHERE date_format(booked, '%Y-%m-%d %H:%i') = '2026-01-31 23:30'": [
            ["001"]
        ],
        "SELECT date_format(booked, '%Y-%m') m, count(*) FROM shipment GROUP BY m HAVING m > '2026-02'": [
            ["2026-07", 3]
        ],
        "SELECT timestampdiff(DAY, date(booked), due + INTERVAL 1 DAY), year(due) FROM shipment WHERE id = 2": [
            [9, 2026]
        ],
        "SELECT id FROM shipment WHERE note = 'a\\\\b' AND note REGEXP '^a' AND 7 DIV 2 = 3": [[3]],
        "SELECT group_concat(`name` ORDER BY name DESC SEPARATOR ', '), if(1, \"x\", 2) FROM client": [
            ["Bo, Ada", "x"]
        ],
        "SELECT urgent, count(*) FROM shipment GROUP BY urgent WITH ROLLUP": [[False, 3], [True, 1], [None, 4]],
        "SELECT json_value('{\"a\": 5}', '$.a'), extract(YEAR_MONTH FROM due) FROM shipment WHERE id = 2": [
            ["5", 202607]
        ],
    },
}


def test_questions_get_their_answers(database):
    for sql, expected in (EVERYWHERE | BY_VENDOR[database.vendor]).items():
        assert [[float(c) if isinstance(c, Decimal) else c for c in row] for row in rows(sql)] == expected, sql


def test_a_result_names_its_columns_and_where_they_come_from(database):
    result = ask("WITH s AS (SELECT * FROM shipment) SELECT id, state AS Stage, client_id, max(price) OVER () FROM s")
    assert result.columns == ["id", "Stage", "client_id", "max(price) OVER ()"]
    assert result.origins == [Origin("shipment", "id"), Origin("shipment", "state"), Origin("shipment", "client"), None]
    assert ask("SELECT * FROM shipment_labels").origins == [Origin("shipment", "id"), Origin("label", "id")]
    assert ask("SELECT id FROM client UNION SELECT id FROM label").origins == [None]
    assert ask("SELECT id NOT IN (1) FROM client").columns == ["NOT id IN (1)"]


def test_each_type_of_field_comes_back_as_it_was_stored(database, table):
    stored = {
        "id": uuid.uuid4(),
        "code": "a",
        "big": 2**60,
        "ratio": 0.25,
        "amount": Decimal("1.500"),
        "flag": False,
        "text": "é",
        "day": date(2026, 2, 3),
        "moment": datetime(2026, 2, 3, 4, 5, 6, 7, tzinfo=UTC),
        "hour": time(4, 5),
        "span": timedelta(days=1, microseconds=5),
        "document": {"a": [1]},
        "file": "a/b.txt",
        "address": "192.0.2.1",
    }
    first = Specimen.objects.create(**stored, blob=b"\xff\0\1")
    second = Specimen.objects.create(code="b", parent=first)
    second.kin.add(first)
    specimen = table(Specimen.objects.all(), *stored, "blob", "doubled", "parent", "kin")

    by_key = rows(f"SELECT * FROM specimen WHERE id = '{first.pk.hex.upper()}'", zone="Asia/Tokyo", specimen=specimen)
    assert by_key == [[*stored.values(), 3, 2**61, None]]
    assert list(map(type, by_key[0][: len(stored)])) == list(map(type, stored.values()))
    (empty,) = rows("SELECT * FROM specimen WHERE code = 'b' AND parent_id = 'a'", zone="Asia/Tokyo", specimen=specimen)
    assert {cell for cell in empty[2:-1] if cell != ""} == {None}
    joined = "SELECT to_specimen_id FROM specimen_kin JOIN specimen s ON s.id = from_specimen_id WHERE code = 'b'"
    assert rows(joined, specimen=specimen) == [[first.pk]]


def test_an_array_can_be_searched(database, table):
    if database.vendor != "postgresql":
        pytest.skip("Only PostgreSQL has arrays.")
    client = table(Client.objects.annotate(states=ArrayAgg("shipments__state", distinct=True)), "states")
    assert rows("SELECT states FROM client WHERE 'sent' = ANY(states)", client=client) == [[["open", "sent"]]]


def test_any_queryset_can_be_an_access_rule(database, table):
    mine = Shipment.objects.filter(reader="ann")
    repeating = mine.filter(Q(labels__isnull=True) | Q(labels__isnull=False))
    for allowed, ids in [
        (mine.none(), []),
        (mine.filter(pk__in=[]), []),
        (mine.order_by("-price")[:2], [1, 2]),
        (mine.filter(pk=1).union(mine.filter(pk__lt=3), all=True), [1, 2]),
        (repeating, [1, 2, 3, 4]),
        (repeating.distinct().order_by("labels__name"), [1, 2, 3, 4]),
        (mine.order_by("labels__name").select_related("client").only("client"), [1, 2, 3, 4]),
        (mine.filter(note__contains="%"), [1]),
    ]:
        shipment = table(allowed, "note", "labels")
        assert [id for id, _ in rows("SELECT * FROM shipment ORDER BY id", shipment=shipment)] == ids
        assert rows("SELECT count(*) FROM shipment_labels", shipment=shipment) == [[2 if ids else 0]]


def test_an_annotation_is_a_column(database, table):
    mine = Shipment.objects.filter(reader="ann")
    for allowed, values in [
        (mine.annotate(extra=Upper("state")), ["OPEN", "SENT"]),
        (mine.annotate(extra=Count("parcels")), [2, 1]),
        (mine.filter(parcels__grams__gt=0).annotate(extra=F("client__name")), ["Ada", "Ada"]),
        (mine.annotate(extra=Window(Rank(), order_by="price")), [4, 3]),
        (mine.annotate(extra=F("price") * 2).order_by("id")[:1], [Decimal("20.2")]),
        (mine.none(), []),
    ]:
        found = rows("SELECT extra FROM shipment WHERE id IN (1, 2) ORDER BY id", shipment=table(allowed, "extra"))
        assert [value for (value,) in found] == values


def test_only_a_plain_field_has_labels_and_links(database, table):
    mine = Shipment.objects.annotate(payer=F("client__id"), total=Sum("parcels__id"), big=Upper("state"))
    tables = {"shipment": table(mine, "payer", "total", "big")}
    result = ask("SELECT payer, total, big FROM shipment WHERE id = 2", **tables)
    assert bounded_table(catalog(**tables), result, 1000)["columns"] == [
        {"name": "payer", "type": "key", "links": {"1": "/host/client/1/"}},
        {"name": "total", "type": "number"},
        {"name": "big", "type": "text"},
    ]


def test_a_duration_has_one_sign_and_is_shown_in_the_readers_language(database, table):
    Specimen.objects.create(span=-timedelta(days=2, hours=1, milliseconds=500))
    tables = {"specimen": table(Specimen.objects.all(), "span")}
    found = bounded_table(catalog(**tables), ask("SELECT span FROM specimen", **tables), 1000)
    assert found["rows"] == [["-2 days, 1:00:00.500000"]]
    with translation.override("de"):
        assert shown_rows(found)[0][0].text == "-2 Tage, 1:00:00,5"
        if database.vendor == "postgresql":
            found = bounded_table(catalog(), ask("SELECT age(DATE '2026-03-02', DATE '2025-01-01')"), 1000)
            assert shown_rows(found)[0][0].text == "1 Jahr 2 Monate 1 Tag"


def test_times_are_on_the_users_clock(database, table):
    local = "SELECT booked, date(booked) FROM shipment WHERE id < 3 ORDER BY id"
    for zone in ("UTC", "Asia/Calcutta", "America/New_York", "America/Chicago", "Australia/Lord_Howe", "CET", None):
        expected = [
            row.booked.astimezone(ZoneInfo(zone or "America/Chicago")) for row in Shipment.objects.order_by("id")
        ]
        assert [(str(t), str(day)) for t, day in rows(local, zone=zone)] == [
            (str(t), str(t.date())) for t in expected[:2]
        ]
    assert rows("SELECT id FROM shipment WHERE booked >= '2026-02-01' AND id = 1", zone="Asia/Tokyo") == [[1]]
    for literal in ("2026-02-01T08:30", "2026-01-31T23:30:00Z", "2026-01-31 18:30:00-05:00"):
        assert rows(f"SELECT id FROM shipment WHERE booked = '{literal}'", zone="Asia/Tokyo") == [[1]]

    change = datetime(2026, 3, 29, 1, tzinfo=UTC)
    for id, moment in enumerate([change - timedelta(microseconds=1), change, datetime.max.replace(tzinfo=UTC)], 1):
        Shipment.objects.filter(id=id).update(booked=moment)
    found = rows("SELECT booked FROM shipment WHERE id < 4 ORDER BY id", zone="Europe/Berlin")
    assert [f"{moment:%Y %H:%M}" for (moment,) in found] == ["2026 01:59", "2026 03:00", "9999 23:59"]

    by_day = table(Shipment.objects.annotate(day=TruncDay("booked", tzinfo=UTC)), "day")
    assert rows("SELECT day FROM shipment WHERE id = 4", zone="Asia/Tokyo", shipment=by_day)[0][0].hour == 0


# The hours from the time `a` to the time `b`.
HOURS = {
    "sqlite": [
        "24 * (julianday({b}) - julianday({a}, 'localtime'))",
        "(CAST(strftime('%s', {b}) AS INTEGER) - unixepoch({a})) / 3600",
    ],
    "postgresql": [
        "extract(epoch FROM {b} - {a}) / 3600",
        "(extract(epoch FROM {b}) - date_part('epoch', {a})) / 3600",
    ],
    "mysql": [
        "timestampdiff(HOUR, {a}, {b})",
        "time_to_sec(timediff({b}, {a})) / 3600",
        "(to_seconds({b}) - to_seconds({a})) / 3600",
    ],
}
DAYS = {
    "sqlite": "julianday(date(b.booked)) - julianday(date(a.booked))",
    "postgresql": "extract(day FROM date_trunc('day', b.booked) - date_trunc('day', a.booked))",
    "mysql": "timestampdiff(DAY, a.booked, b.booked)",
}


def test_a_difference_across_a_change_of_the_clocks_is_the_time_that_passed(database):
    """Berlin's clocks go from noon to noon in 23 hours."""
    Shipment.objects.filter(id=1).update(booked=datetime(2026, 3, 28, 11, tzinfo=UTC))
    Shipment.objects.filter(id=2).update(booked=datetime(2026, 3, 29, 10, tzinfo=UTC))
    pairs = [
        ("a.booked", "b.booked"),
        ("(SELECT min(booked) FROM shipment)", "coalesce(b.booked, current_timestamp)"),
        ("CAST('2026-03-28 12:00' AS DATETIME)", "CASE WHEN b.id = 2 THEN b.booked ELSE NULL END"),
    ]
    hours = [form.format(a=a, b=b) for form in HOURS[database.vendor] for a, b in pairs]
    sql = f"""
        WITH later AS (SELECT * FROM shipment WHERE id = 2)
        SELECT {DAYS[database.vendor]}, {", ".join(hours)} FROM shipment a, later b WHERE a.id = 1
    """
    if database.vendor != "mysql":
        sql = sql.replace("AS DATETIME", "AS TEXT" if database.vendor == "sqlite" else "AS TIMESTAMP")
    assert [round(each, 3) for each in rows(sql, zone="Europe/Berlin")[0]] == [1] + [23] * len(hours)


def test_dates_that_are_written_as_timestamps_are_whole_days_apart(database):
    if database.vendor != "postgresql":
        pytest.skip("The others count days with a function.")
    Shipment.objects.filter(id=1).update(due=date(2026, 3, 28))
    sql = """
        SELECT date_part('day', '2026-03-30'::timestamp - due::timestamp),
            date_part('day', (due + INTERVAL '3 days') - (due + INTERVAL '1 day')),
            extract(epoch FROM (due + INTERVAL '36 hours') - (due + INTERVAL '12 hours')) / 3600
        FROM shipment WHERE id = 1
    """
    assert rows(sql, zone="Europe/Berlin") == [[2, 2, 23]]


def test_times_of_a_site_without_zones_are_converted_from_its_own(database, settings):
    settings.USE_TZ = False
    # Django's test signal resets only the connections that `DATABASES` names.
    reset = ["timezone", "timezone_name"]
    try:
        for name in reset:
            vars(database).pop(name, None)
        database.ensure_timezone()
        Shipment.objects.filter(id=1).update(booked=datetime(2026, 3, 20, 12))
        assert rows("SELECT booked FROM shipment WHERE id = 1", zone="Europe/Berlin")[0][0].hour == 18
    finally:
        settings.USE_TZ = True
        for name in reset:
            vars(database).pop(name, None)
        database.ensure_timezone()


def test_now_is_on_the_users_clock(database):
    spellings = ["current_date", "date(current_timestamp)"] + {
        "sqlite": ["date('now')", "date()", "strftime('%Y-%m-%d')", "date(coalesce(NULL, 'NOW'), 'localtime')"],
        "postgresql": ["now()::date", "localtimestamp::date", "(DATE '2000-01-01' + age(DATE '2000-01-01'))::date"],
        "mysql": ["curdate()", "date(now())"],
    }[database.vendor]
    # At any moment, at least one of these has another date than UTC.
    for zone in ("Pacific/Kiritimati", "Pacific/Pago_Pago"):
        before = datetime.now(ZoneInfo(zone)).date()
        (days,) = rows(f"SELECT {', '.join(spellings)}", zone=zone)
        assert set(map(str, days)) <= {str(before), str(datetime.now(ZoneInfo(zone)).date())}
