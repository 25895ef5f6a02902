"""What a query cannot do, layer by layer, and that hidden data has no effect on it."""

import random
import re
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from django.db import DatabaseError, transaction
from django.db.models import Exists, IntegerField, OuterRef
from django.db.models.functions import Cast

from chat_scopes import Refused
from chat_scopes.data.reading import execution
from chat_scopes.data.reading.sql import rewrite
from tests.data.reading.conftest import ALIAS, ask, catalog, refusal, rows
from tests.data.reading.test_answers import BY_VENDOR, EVERYWHERE
from tests.site.depot import wiring
from tests.site.depot.models import Client, Label, Parcel, Shipment, Specimen

# Each query, and words that its refusal must have.
REFUSED = {
    "": "Only a SELECT",
    "DELETE FROM shipment": "Only a SELECT",
    "WITH x AS (SELECT 1) DELETE FROM shipment": "Only a SELECT",
    "WITH x AS (DELETE FROM shipment RETURNING id) SELECT * FROM x": "DELETE is not available",
    "SELECT 1; DELETE FROM depot_shipment": "one SELECT at a time",
    "SELECT * INTO copy FROM client": "INTO is not available",
    "SELECT * FROM client FOR UPDATE": "LOCKS is not available",
    "SELECT name FROM client WHERE": "not valid",
    "SELECT 'open": "close every quote",
    "SELECT nmae FROM client": "no column nmae in this FROM. Did you mean name? Choose from: id, name, city.",
    "SELECT name FROM client ORDER BY secret": "no column secret",
    "SELECT 1 FROM client c JOIN label l ON l.name = c.reader": "c has no column reader",
    "SELECT 1 FROM client JOIN label USING (reader)": "USING needs a column reader",
    "SELECT rowid, ctid FROM client": "no column rowid",
    "SELECT c FROM client c": "no column c",
    "SELECT c.row_to_json FROM client c": "no column row_to_json",
    "SELECT (c.name).length FROM client c": "not available",
    "SELECT s.name FROM shipment s": "s has no column name. It is in client, label.",
    "SELECT id FROM client, label": "one of several",
    "SELECT 1 FROM client, client": "its own alias",
    "SELECT label.name FROM client": "Join it first",
    "SELECT * FROM depot_client": "There is no table depot_client. Did you mean client?",
    "SELECT * FROM information_schema.client": "without a schema",
    "SELECT 1 WHERE 1 IN depot_client": "in brackets after IN",
    "SELECT * FROM (WITH depot_client AS (SELECT 1) SELECT 1) x, depot_client": "no table depot_client",
    "WITH depot_client AS (SELECT * FROM depot_client) SELECT 1": "no table depot_client",
    "SELECT * FROM _chat0": "no table _chat0",
    "SELECT * FROM client NATURAL JOIN label": "JOIN ... ON",
    "SELECT version()": "The function version is not available",
    "SELECT sleep(0)": "You can use: abs,",
    "SELECT repeat('a', 2)": "function repeat",
    "SELECT other.lower('a')": "not available",
    "SELECT current_user": "not available",
    "SELECT * FROM pragma_table_info('depot_client')": "function pragma_table_info",
    "SELECT CAST('depot_client' AS regclass)": "regclass",
    "SELECT booked AT TIME ZONE 'UTC' FROM shipment": "zone already",
    "SELECT ?": "Write the value",
    "SELECT 'a\0b'": "cannot be stored",
    "SELECT '\ud800'": "cannot be stored",
    "SELECT name FROM client UNION SELECT id, name FROM label": "1 columns and the other 2",
    "SELECT name FROM client UNION SELECT name FROM label ORDER BY city": "only a column of the result",
    "SELECT " + "(" * 3000 + "1" + ")" * 3000: "while parsing",
    "SELECT " + " + ".join(["1"] * 2000): "nested too deeply",
    "SELECT 1" + " " * 20_000: "Write a shorter one",
    "SELECT " + ", ".join(["c.*"] * 67) + " FROM client c": "more than 200 columns",
    "WITH t0(a) AS (SELECT 1)"
    + "".join(f", t{n + 1}(a) AS (SELECT a + a FROM t{n})" for n in range(20))
    + " SELECT a FROM t20": "too complex",
    "SELECT 1 FROM client WHERE name LIKE replace(name, 'a', name)": "may be too long",
    f"SELECT 1 FROM client WHERE name LIKE '{'a' * 400}'": "may be too long",
    "SELECT 1 FROM shipment WHERE due < 'today'": "current_date",
    "SELECT 1 FROM shipment WHERE booked BETWEEN '2026' AND '07/09/2026'": "'2026' is not a date",
    "SELECT date('yesterday')": "not a date",
    "SELECT 1 FROM shipment WHERE urgent = 'maybe'": "TRUE or FALSE",
}
REFUSED_BY_VENDOR = {
    "sqlite": {
        "SELECT CAST(booked AS DATE) FROM shipment": "use date(x)",
        "SELECT extract(year FROM booked) FROM shipment": "strftime",
        'SELECT id FROM shipment WHERE state = "open"': "single quotes",
        "SELECT 'a' REGEXP 'a'": "LIKE or GLOB",
        "SELECT date(booked, 'utc') FROM shipment": "zone already",
        "SELECT date('now', '-1 week')": "does not know the modifier '-1 week'",
        "SELECT strftime('%B', due) FROM shipment": "does not know the pattern",
        "SELECT current_date - 7": "take the date for a number",
        "SELECT max(booked) - min(booked) FROM shipment": "julianday(a) - julianday(b)",
        "SELECT (SELECT max(booked) FROM shipment) - 1": "take the date for a number",
        "SELECT abs(1, 2)": "SQLite refused the query: wrong number of arguments to function abs()",
    },
    "postgresql": {
        "SELECT c.name, count(*) FROM client c": 'column "c.name" must appear in the GROUP BY',
        "SELECT round(1.5::float, 1)": "explicit type casts",
        "SELECT lpad('a', id) FROM client": "a number below 1000",
        "SELECT * FROM unnest(ARRAY[1], ARRAY[2]) t": "one array",
        "SELECT 'x'::timestamptz": "Cast to one of",
        "SELECT 1 OPERATOR(pg_catalog.+) 1": "not available",
        "SELECT * FROM client TABLESAMPLE SYSTEM (1)": "not available",
    },
    "mysql": {
        "SELECT name || city FROM client": "concat(a, b)",
        "SELECT due - curdate() FROM shipment": "timestampdiff",
        "SELECT rpad('a', 1000, 'a')": "a number below 1000",
        "SELECT @@version": "not available",
        "SELECT @a := 1": "not available",
        "SELECT /*+ NO_MERGE(c) */ 1 FROM client c": "not available",
        "SELECT * FROM client c FULL JOIN label l ON l.id = c.id": "LEFT JOIN, UNION",
        "SELECT id FROM shipment ORDER BY due NULLS LAST": "x IS NULL, x",
        "SELECT count(*) FILTER (WHERE urgent) FROM shipment": "CASE WHEN",
    },
}
# Each fails for the hidden note alone.
TRAPS = {
    "sqlite": "abs(CASE WHEN {} LIKE 'HIDDEN%' THEN -9223372036854775807 - 1 ELSE 1 END) > 0",
    "postgresql": "1 / (CASE WHEN {} LIKE 'HIDDEN%' THEN 0 ELSE 1 END) > 0",
    "mysql": "9223372036854775807 + ({} LIKE 'HIDDEN%') > 0",
}


def test_a_refusal_says_what_to_write_instead(database):
    wrong = {}
    for sql, words in (REFUSED | REFUSED_BY_VENDOR[database.vendor]).items():
        if words.lower() not in (message := refusal(sql)).lower():
            wrong[sql[:100]] = message
    assert wrong == {}


def test_none_of_the_models_words_is_run(database, monkeypatch):
    runs = []
    fetch = execution.fetch
    monkeypatch.setattr(execution, "fetch", lambda run, connection: runs.append(run) or fetch(run, connection))
    sql = "WITH depot_client AS (SELECT 1 AS zebra) SELECT zebra /*! zebra */, count(*) FROM depot_client zebra, client"
    assert rows(f"{sql} GROUP BY zebra") == [[1, 2]]
    assert "zebra" not in runs[0].sql and "secret" not in runs[0].sql


def test_a_text_stays_a_text(database):
    for text in ("\\", "\\'", "'; --", "%s %(a)s %%", "?", "$1", "\n", "_chat0"):
        literal = text.replace("'", "''").replace("\\", "\\\\" if database.vendor == "mysql" else "\\")
        assert rows(f"SELECT '{literal}' FROM client WHERE id = 1") == [[text]]


def test_no_expression_runs_on_a_hidden_row(database, table):
    # A database is keenest to put off a rule that has a subquery.
    client = table(Client.objects.filter(Exists(Client.objects.filter(pk=OuterRef("pk"), reader="ann"))), "name")
    assert rows(f"SELECT count(*) FROM client WHERE {TRAPS[database.vendor].format('name')}", client=client) == [[2]]

    trap = TRAPS[database.vendor].format("s.note")
    queries = [
        f"SELECT count(*) FROM shipment s WHERE {trap}",
        f"SELECT count(*) FROM shipment s WHERE s.id = 5 AND {trap}",
        f"SELECT count(*) FROM client c JOIN shipment s ON s.client_id = c.id AND {trap}",
        f"SELECT count(*) FROM client c WHERE EXISTS (SELECT 1 FROM shipment s WHERE s.client_id = c.id AND {trap})",
        f"SELECT count(*) FROM (SELECT note FROM shipment GROUP BY note) s WHERE {trap}",
    ]
    assert [rows(sql)[0][0] for sql in queries] == [4, 0, 3, 2, 3]
    Shipment.objects.update(reader="ann")
    assert all("refused the query" in refusal(sql) for sql in queries[:3])


def test_only_a_query_of_plain_columns_and_their_totals_goes_without_the_barrier(database):
    def needs_barrier(sql):
        return rewrite(sql, catalog(), catalog().dialect, datetime.now(UTC), 5).needs_barrier

    assert not needs_barrier("SELECT state, count(*), sum(s.price) AS total FROM shipment s GROUP BY 1 ORDER BY total")
    for ending in ("WHERE urgent", "ORDER BY abs(price)", "GROUP BY 1 / id", ", client", "GROUP BY id HAVING id"):
        assert needs_barrier(f"SELECT count(*) FROM shipment {ending}")
    assert needs_barrier("SELECT sum(1 / price) FROM shipment") and needs_barrier("SELECT (SELECT id FROM client)")


def test_a_query_cannot_fill_the_sites_memory_with_long_values(database, monkeypatch):
    if database.vendor != "sqlite":
        pytest.skip("The others build values in their own processes.")
    monkeypatch.setattr(execution, "SQLITE_VALUE_BYTES", 100_000)
    doubling = "WITH t(a, n) AS (SELECT 'a', 0 UNION ALL SELECT a || a, n + 1 FROM t WHERE n < 16)"
    assert rows(f"{doubling} SELECT max(length(a)) FROM t") == [[2**16]]
    assert "too big" in refusal(f"{doubling} SELECT {', '.join(['a'] * 40)} FROM t")


def test_a_long_hidden_value_changes_no_result_and_no_error(database, table, monkeypatch):
    if database.vendor != "sqlite":
        pytest.skip("The others keep their own limits.")
    monkeypatch.setattr(execution, "SQLITE_VALUE_BYTES", 100_000)
    seen = Client.objects.exclude(secret__contains="private").filter(reader="ann")
    monkeypatch.setitem(wiring.DATA, "client", table(seen, "name", "city"))
    queries = [
        *EVERYWHERE,
        *BY_VENDOR["sqlite"],
        "SELECT length(printf('%200000d', 1)), name FROM client",
        "SELECT length(replace(printf('%999d', id), ' ', printf('%999d', 1) || '')) FROM client",
        "SELECT length(a || a) FROM (SELECT printf('%60000d', id) AS a FROM client)",
    ]

    def outcomes():
        return {sql: outcome(sql, list) for sql in queries}

    before = outcomes()
    assert "too big" in before[queries[-1]]
    Client.objects.update(secret="x" * 200_000)
    assert outcomes() == before


def test_sqlite_is_never_long_inside_searches(database, table, monkeypatch):
    if database.vendor != "sqlite":
        pytest.skip("The others search in their own processes.")
    Specimen.objects.create(code="a", text="a" * 2_000_000)
    specimen, sought = table(Specimen.objects.all(), "text"), f"'%{'a' * 200}b'"
    for search in ("text LIKE {}", "(char(0) || text) GLOB {}", "trim(text, {})", "replace(text, {}, '')"):
        for part in (sought, "text"):
            assert "substr()" in refusal(f"SELECT {search.format(part)} FROM specimen", specimen=specimen)
    quick = f"SELECT text LIKE '%a_a%', instr(text, '{'a' * 40}'), substr(text, 1, 9000) LIKE {sought} FROM specimen"
    assert rows(quick, specimen=specimen) == [[1, 1, 0]]

    # The time is up during the first of a row's searches. No real `atan2` has one argument.
    calls = []
    monkeypatch.setattr(execution, "_interrupted_after", lambda *args: nullcontext())
    database.connection.create_function("atan2", 1, lambda text: calls.append(database.connection.interrupt()))
    for part in ("'a'", "name"):
        assert "interrupted" in refusal(f"SELECT {' + '.join([f'instr(atan2(name), {part})'] * 9)} FROM client")
    assert len(calls) <= 3


def test_the_more_steps_a_row_takes_on_sqlite_the_shorter_its_values_must_be(database, table):
    """SQLite cannot be interrupted between them."""
    if database.vendor != "sqlite":
        pytest.skip("The others work in their own processes.")
    Specimen.objects.create(code="a", text="1" * 4_000_000)
    specimen = table(Specimen.objects.all(), "code", "text")
    piled = [f"SELECT {' + '.join([each] * 100)} FROM t0" for each in ("length(upper(a))", "(a = a)", "max(a)")]
    doubled = "".join(f", t{n + 1}(a) AS (SELECT coalesce(a, a) FROM t{n})" for n in range(8)) + " SELECT a FROM t8"
    for sql in (*piled, doubled):
        assert "simpler query" in refusal(f"WITH t0(a) AS (SELECT text FROM specimen) {sql}", specimen=specimen)
        assert rows(f"WITH t0(a) AS (SELECT code FROM specimen) {sql}", specimen=specimen)
    assert rows("SELECT length(upper(text)) FROM specimen", specimen=specimen) == [[4_000_000]]


def test_an_error_in_an_access_rule_quotes_no_hidden_value(database, table):
    if database.vendor != "postgresql":
        pytest.skip("The others read any text as a number.")
    client = table(Client.objects.alias(number=Cast("secret", IntegerField())).filter(number=1), "name")
    assert refusal("SELECT * FROM client", client=client).endswith("integer: (a value).")


def test_the_database_refuses_what_the_other_layers_would_miss(database):
    run = execution.Run(sql="", parameters=[], columns=["a"], sources=[], steps=1, max_rows=5, seconds=5)
    statements = {
        "sqlite": ["DELETE FROM depot_parcel", "SELECT secret FROM depot_client", "PRAGMA user_version = 1"],
        "postgresql": ["SELECT nextval('depot_parcel_id_seq') AS a"],
        "mysql": ["DELETE FROM depot_parcel"],
    }
    for sql in statements[database.vendor]:
        with pytest.raises(DatabaseError, match=r"(?i)authoriz|prohibited|read.only"):
            execution.fetch(replace(run, sql=sql), database)
    assert Parcel.objects.update(grams=1) == 4


def test_an_endless_query_is_stopped_and_leaves_the_hosts_transaction_whole(database, settings):
    settings.CHAT_SCOPES = {"MAX_QUERY_SECONDS": 0.1}
    endless = "SELECT count(*) FROM " + ", ".join(f"shipment s{n}" for n in range(22))
    assert "stopped after 0.1 seconds" in refusal(endless)
    with transaction.atomic(ALIAS):
        Client.objects.filter(id=1).update(name="Uncommitted")
        assert "stopped after" in refusal(endless)
        settings.CHAT_SCOPES = {}
        for _ in Client.objects.iterator(chunk_size=1):
            assert rows("SELECT name FROM client WHERE id = 1") == [["Uncommitted"]]
        Client.objects.filter(id=2).update(name="Later")
    assert rows("SELECT name FROM client ORDER BY id") == [["Uncommitted"], ["Later"]]


def test_a_result_that_is_cut_says_so(database, table, monkeypatch):
    many = "SELECT s0.id FROM " + ", ".join(f"shipment s{n}" for n in range(12))
    for sql, count, more in [(many, 4, True), (f"{many} LIMIT 99999999", 4, True), (f"{many} LIMIT 4", 4, False)]:
        result = ask(sql, max_rows=4)
        assert (len(result.rows), result.more) == (count, more)

    Specimen.objects.bulk_create(Specimen(code=code, text="é" * 40_000, document=["x" * 40_000]) for code in "abc")
    specimen = table(Specimen.objects.all(), "text", "document")
    monkeypatch.setattr(execution, "BASE_CHARACTERS", 130_000)
    result = ask("SELECT text, document FROM specimen", max_rows=10, specimen=specimen)
    assert len(result.rows) == 2 and result.more
    assert result.rows[0] == ["é" * 30_000 + execution.CUT, '["' + "x" * 29_998 + execution.CUT]


class Queries:
    """Random queries: most are valid, and some name what is hidden or fail on certain values."""

    COLUMNS = {
        "client": (["id"], ["name", "city"]),
        "label": (["id"], ["name"]),
        "shipment": (["id", "client_id", "price"], ["note", "state"]),
        "parcel": (["id", "shipment_id", "grams"], []),
        "shipment_labels": (["shipment_id", "label_id"], []),
    }

    def __init__(self, seed, vendor):
        self.random, self.vendor, self.count = random.Random(seed), vendor, 0

    def one_of(self, *makers):
        return self.random.choice(makers)()

    def column(self, tables, is_text):
        if self.random.random() < 0.01:
            return f"{self.random.choice(list(tables))}.{self.random.choice(['secret', 'reader', 'locked'])}"
        names = [f"{alias}.{name}" for alias, table in tables.items() for name in self.COLUMNS[table][is_text]]
        return self.random.choice(names or ["'x'"])

    def number(self, tables, depth):
        if not depth:
            return self.column(tables, False)
        return self.one_of(
            lambda: self.column(tables, False),
            lambda: f"length({self.column(tables, True)})",
            lambda: f"100 / ({self.number(tables, depth - 1)} - {self.random.choice([5, 7, 11, 999, 7777])})",
            lambda: f"CASE WHEN {self.condition(tables, depth - 1)} THEN 1 ELSE 0 END",
            lambda: f"({self.select(tables, depth - 1, self.random.choice(['count({})', 'max({})', 'sum({})']))})",
        )

    def condition(self, tables, depth):
        plain = [
            lambda: f"{self.column(tables, False)} = {self.random.randint(1, 8)}",
            lambda: f"{self.column(tables, False)} = {self.column(tables, False)}",
            lambda: f"{self.column(tables, True)} NOT LIKE '%E%'",
            lambda: TRAPS[self.vendor].format(self.column(tables, True)),
            lambda: f"{self.number(tables, depth)} > {self.random.randint(-5, 5)}",
        ]
        nested = [
            lambda: f"{self.condition(tables, depth - 1)} AND {self.condition(tables, depth - 1)}",
            lambda: f"({self.condition(tables, depth - 1)} OR NOT {self.condition(tables, depth - 1)})",
            lambda: f"EXISTS ({self.select(tables, depth - 1, '{}')})",
            lambda: f"{self.column(tables, False)} IN ({self.select(tables, depth - 1, '{}')})",
        ]
        return self.one_of(*plain, *(nested if depth else ()))

    def select(self, outer, depth, result):
        tables, sources = {}, ""
        for _ in range(self.random.randint(1, 2)):
            self.count += 1
            tables[f"t{self.count}"] = table = self.random.choice(list(self.COLUMNS))
            source = f"{self.random.choice([table, table, f'(SELECT * FROM {table})'])} t{self.count}"
            join = self.random.choice(["JOIN", "LEFT JOIN", "RIGHT JOIN"])
            sources += f" {join} {source} ON {self.condition(tables, 0)}" if sources else source
        value = result.format(self.number(tables, 0 if outer else depth))
        return f"SELECT {value} FROM {sources} WHERE {self.condition(outer | tables, depth)}"

    def query(self):
        table = self.random.choice(list(self.COLUMNS))
        return self.one_of(
            lambda: self.select({}, 2, "{}"),
            lambda: f"SELECT {self.column({'t': table}, False)}, count(*) FROM {table} t GROUP BY 1",
            lambda: self.select({}, 1, "count(*), sum({})"),
            lambda: self.select({}, 1, "rank() OVER (ORDER BY {})"),
            lambda: f"{self.select({}, 1, '{}')} UNION {self.select({}, 1, '{}')}",
            lambda: f"WITH depot_shipment(a) AS ({self.select({}, 1, '{}')}) SELECT DISTINCT a FROM depot_shipment",
        )


def outcome(sql, arranged=sorted):
    try:
        return arranged(map(repr, rows(sql)))
    except Refused as refused:
        return refused.message


def test_hidden_rows_and_undeclared_columns_change_no_result_and_no_error(database):
    queries = [Queries(seed, database.vendor).query() for seed in range(70)]
    before = list(map(outcome, queries))
    assert sum(isinstance(each, list) and bool(each) for each in before) > 25

    Client.objects.update(secret="other")
    Shipment.objects.update(locked=True)
    for model in (Shipment, Label):
        model.objects.filter(reader="bob").delete()
    Client.objects.filter(reader="bob").update(name="Eve", city="")
    assert dict(zip(queries, map(outcome, queries), strict=True)) == dict(zip(queries, before, strict=True))

    Client.objects.create(id=7, name="HIDDEN", city="HIDDEN", reader="eve")
    label = Label.objects.create(id=7, name="HIDDEN", reader="eve")
    for id in (7, 11):
        Shipment.objects.create(id=id, client_id=1, price=id, note="HIDDEN", state="HIDDEN", reader="eve").labels.add(1)
        Parcel.objects.create(id=id, shipment_id=id, grams=5)
    label.shipment_set.add(2, 7)
    assert dict(zip(queries, map(outcome, queries), strict=True)) == dict(zip(queries, before, strict=True))
    assert not re.search("HIDDEN-|_chat", str(before))


def test_a_garbled_query_is_answered_or_refused(database):
    for sql in garbled(database.vendor, 300):
        outcome(sql)  # Any other exception fails the test.
    assert rows("SELECT count(*) FROM client") == [[2]]


def garbled(vendor, count):
    """Known queries, each with a few words replaced by some from another."""
    chance = random.Random(1)
    known = [*EVERYWHERE, *BY_VENDOR[vendor], *REFUSED, *REFUSED_BY_VENDOR[vendor]]
    queries = [re.findall(r"'[^']*'|\w+|[^\w\s(),]+|\S", sql) for sql in known if 0 < len(sql) < 300]
    for _ in range(count):
        words, other = chance.choice(queries), chance.choice(queries)
        start, source = chance.randrange(len(words)) + 1, chance.randrange(len(other))
        yield " ".join(
            words[:start] + other[source : source + chance.randrange(4)] + words[start + chance.randrange(3) :]
        )
