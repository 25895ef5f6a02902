import csv
import io
import re
from datetime import datetime, time, timedelta
from decimal import Decimal
from html import unescape
from itertools import product
from uuid import uuid4

import pytest
from django.contrib.auth.models import Permission
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from chat_scopes import TokenUsage, service
from chat_scopes.admin.overview import Count
from chat_scopes.models import Conversation, DayTotal, Turn, Usage
from chat_scopes.store import figures
from chat_scopes.upkeep import rounds

pytestmark = pytest.mark.usefixtures("same_day")

USAGE = "/admin/chat_scopes/usage/"
PAGE = f"{USAGE}overview/"


@pytest.fixture(autouse=True)
def accounts(configure):
    configure(ACCOUNT=lambda user, scope: scope.name)


def spend(cost, when=None, **fields):
    fields = {"account": "acme", "model": "m", "input_tokens": 10, "output_tokens": 1, **fields}
    return Usage.objects.create(job_uuid=uuid4(), cost=cost, created_at=when or timezone.now(), **fields)


def exported(client, by, query=""):
    response = client.get(f"{PAGE}{by}.csv?{query}")
    assert response["Content-Disposition"].startswith("attachment")
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"), newline="")))


def column(rows, name):
    return [row[name] for row in rows]


def tables(page):
    return {
        by: rows and [(name, [count.text for count in counts]) for name, counts in rows]
        for by, *_words, rows in page.context["tables"]
    }


def test_real_turns_show_in_every_chart_and_table(chat, configure, admin_client):
    async def agent(context):
        if context.prompt == "fail":
            raise RuntimeError
        yield "Hello."
        yield TokenUsage(model=context.prompt, input_tokens=100, cache_read_tokens=60, output_tokens=5)

    configure(agent=agent, PRICES={"priced": {"INPUT": 10_000, "OUTPUT": 100_000}})
    answer = chat.ask("priced")
    service.rate(chat.user, chat.conversation_id, answer.id, "up")
    chat.ask("<b>unpriced")
    with pytest.raises(AssertionError):
        chat.ask("fail")
    waits = list(Turn.objects.order_by("pk").values_list("first_text_ms", flat=True))
    assert min(waits[:2]) >= 0 and waits[2] is None
    Turn.objects.exclude(first_text_ms=None).update(first_text_ms=1234)
    page = admin_client.get(PAGE)
    charts = page.context["charts"]
    assert [chart.total.text for chart in charts] == ["3", "$1.50", "1", "1.20 s", "1"]
    assert [[(round(bar.x), bar.height) for bar in panel.chart.columns] for panel in charts] == [
        [(97, height)] for height in (100, 100, 100, 80, 100)
    ]
    assert [count.text for _colour, count in charts[2].legend] == ["error 1"] and page.context["unpriced"] == 1
    users, accounts, models = tables(page).values()
    assert accounts == [("Lighthouse", ["$1.50", "2", "1", "200", "120", "10"])] and users == [
        ("alice", accounts[0][1])
    ]
    assert [(name, cells[0]) for name, cells in models] == [("priced", "$1.50"), ("<b>unpriced", "–")]
    assert "&lt;b&gt;unpriced" in page.text
    today = exported(admin_client, "day")[-1]
    wanted = {"cost_usd": "1.5000000000", "turns": "3", "failed_error": "1", "rated_up": "1", "rated_down": "0"}
    assert wanted.items() <= today.items()
    assert column(exported(admin_client, "model"), "cost_usd") == ["1.5000000000", ""]


@pytest.mark.parametrize("use_tz", [True, False])
def test_a_day_runs_from_midnight_to_midnight_also_when_the_clocks_change(use_tz, settings, admin_client):
    settings.USE_TZ, settings.TIME_ZONE = use_tz, "America/Chicago"
    zone = timezone.get_default_timezone() if use_tz else None
    for cost, when in ((1, (1, 23, 59)), (2, (2, 0, 0)), (4, (2, 23, 59)), (8, (3, 0, 0))):
        spend(cost, datetime(2025, 11, *when, tzinfo=zone))
    for _visit in ("summed", "kept"):
        days = exported(admin_client, "day", "start=2025-11-01&end=2025-11-04")
        assert [Decimal(cost) for cost in column(days, "cost_usd")] == [1, 6, 8, 0]


def test_a_day_that_is_over_is_read_once_and_again_after_a_backfill(user, project, admin_client):
    day = figures.last_settled_day()
    noon = timezone.make_aware(datetime.combine(day, time(12)))
    spend(1, noon)
    spend(2, noon, account="", user=user, kind="project", scope_key=project.pk)
    rounds.run()
    assert DayTotal.objects.count() == 3
    with CaptureQueriesContext(connection) as queries:
        assert column(exported(admin_client, "account", f"start={day}&end={day}"), "account") == ["", "acme"]
    assert "chat_scopes_usage" not in str(queries.captured_queries)
    assert column(exported(admin_client, "model", "account=acme"), "requests") == ["1"]
    call_command("chat_scopes_backfill", verbosity=0)
    spend(4, account="acme")
    for _visit in ("summed", "kept"):
        rows = exported(admin_client, "account")
        assert [(row["account"], Decimal(row["cost_usd"])) for row in rows] == [("acme", 5), ("Lighthouse", 2)]
    assert set(DayTotal.objects.values_list("day", flat=True)) == {day}


def test_no_cell_can_become_a_formula(admin_client):
    names = ["=1+1", "+1", "-1", "@A1", "\t=1", "\r=1", " =1", "＝1", "a;=1", 'a;"=1', "a\n=1", '"=1']
    for name in [*names, 'gpt-5, "mini" Größe']:
        spend(1, account=name, model=name)
    for by in ("account", "model"):
        written = column(exported(admin_client, by), by)
        assert sorted(name.replace("'", "") for name in written) == sorted([*names, 'gpt-5, "mini" Größe'])
        assert 'gpt-5, "mini" Größe' in written
        text = admin_client.get(f"{PAGE}{by}.csv").text
        for delimiter in ",;\t":
            cells = [cell for row in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter) for cell in row]
            assert not [cell for cell in cells if re.match(r"\s*[-+=@＝]", cell)]


@pytest.mark.parametrize(
    "query",
    [
        "start=soon",
        "start=2025-02-02&end=2025-02-01",
        "start=2020-01-01",
        "end=9999-12-31",
        "end=0001-01-01",
        "account=%00",
    ],
)
def test_a_wrong_period_is_explained(query, admin_client):
    for page in (PAGE, f"{PAGE}day.csv"):
        response = admin_client.get(f"{page}?{query}")
        assert response.status_code == 400 and "errornote" in response.text


def test_charts_are_drawn_in_a_language_with_decimal_commas(settings, admin_client):
    settings.LANGUAGE_CODE, settings.USE_THOUSAND_SEPARATOR = "de", True
    spend(1000)
    spend(3000, timezone.now() - timedelta(days=2))
    html = admin_client.get(PAGE).text
    assert "$4.000,00" in html and 'x="97.00%" width="2.67%" y="66.67%" height="33.33%"' in html


def test_it_needs_the_permission_to_view_usage(client, stranger):
    stranger.is_staff = True
    stranger.save()
    client.force_login(stranger)
    for codename, status in (("view_conversation", 403), ("view_usage", 200)):
        stranger.user_permissions.set(Permission.objects.filter(codename=codename))
        assert client.get(PAGE).status_code == client.get(f"{PAGE}day.csv").status_code == status
        assert ('"/admin/chat_scopes/overview/">Overview<' in client.get("/admin/").text) == (status == 200)
    assert client.get("/admin/chat_scopes/overview/").url == PAGE
    assert "/turn/" not in client.get(PAGE).text


def test_a_long_usage_list_leaves_its_totals_to_the_overview(admin_client, monkeypatch):
    monkeypatch.setattr("chat_scopes.admin.usage.MOST_ROWS_TOTALLED", 1)
    spend(1)
    spend(2, account="other")
    assert "too many rows" in admin_client.get("/admin/chat_scopes/usage/").text
    spend(None, account="third")
    assert "<strong>$2.00</strong>" in admin_client.get("/admin/chat_scopes/usage/?account=other").text
    assert "the cost leaves out: 1." in admin_client.get("/admin/chat_scopes/usage/?account=third").text


def test_last_weeks_cost_by_user_is_the_same_on_every_page(user, stranger, admin_client, monkeypatch):
    first = timezone.make_aware(datetime.combine(figures.today() - timedelta(days=6), time()))
    spend(100, first - timedelta(seconds=1), user=user)
    spend(1, first, user=user, input_tokens=1000)
    spend(None, user=user)
    spend(2, user=stranger)
    spend(4)
    week = dict(admin_client.get(PAGE).context["shortcuts"])["Last 7 days"]
    wanted = [("", ["$4.00", "1", "0"]), ("bruno", ["$2.00", "1", "0"]), ("alice", ["$1.00", "2", "1"])]
    assert [(name, cells[:3]) for name, cells in tables(admin_client.get(f"{PAGE}?{week}"))["user"]] == wanted
    assert column(exported(admin_client, "user", week), "user") == ["", "bruno", "alice"]
    offered = re.search(r'href="([^"]+)">Last 7 days', admin_client.get(USAGE).text)[1]
    assert admin_client.get(USAGE + unescape(offered)).context["total"] == {"cost": "$7.00", "unpriced": 1}

    monkeypatch.setattr("chat_scopes.admin.overview.MOST_READ_UNASKED", 3)
    page = admin_client.get(f"{PAGE}?{week}")
    assert tables(page)["user"] is None
    asked = unescape(re.search(r'href="([^"]+)#by-user"', page.text)[1])
    assert len(tables(admin_client.get(PAGE + asked))["user"]) == 3


@pytest.mark.parametrize("query", ["", "account=Lighthouse"])
def test_every_count_leads_to_that_many_rows(chat, parrot, admin_client, query):
    for rating in ("up", "down", "down"):
        answer = chat.ask("hi")
        service.rate(chat.user, chat.conversation_id, answer.id, rating)
    endings = [("turn_failed", ""), ("turn_failed", "error"), ("turn_failed", "overloaded"), ("turn_timeout", "")]
    for days, (code, reason) in product((0, 3, 40), endings):
        when = timezone.now() - timedelta(days=days)
        fields = {"error_code": code, "error_reason": reason, "ended_at": when, "lease_until": when}
        Turn.objects.create(conversation=Conversation.objects.get(), actor=chat.user, opened_version=0, **fields)
        spend(
            days or None, when, account="Lighthouse" if reason else "", model=reason, user=chat.user if days else None
        )
    context = admin_client.get(f"{PAGE}?{query}").context
    turns, _cost, failures, _wait, ratings = context["charts"]
    counts = [turns.total, failures.total, ratings.total, *(count for _, count in failures.legend + ratings.legend)]
    assert [count.text for count in counts[:4]] == ["11", "8", "3", "error 4"]
    counts += [
        count for *_, rows in context["tables"] for _, cells in rows for count in cells[1:3] if count.text != "0"
    ]
    counts.append(Count(str(context["unpriced"]), context["unpriced_url"]))
    for count in counts:
        assert admin_client.get(count.url).context["cl"].result_count == int(count.text.split()[-1]), count


@pytest.mark.parametrize("query", ["", "account=Lighthouse"])
def test_a_past_day_loses_the_turns_of_a_deleted_conversation_but_not_their_cost(chat, admin_client, query):
    def counts():
        turns, cost, failures, *_others = admin_client.get(f"{PAGE}?{query}").context["charts"]
        for count in (turns.total, failures.total):
            assert admin_client.get(count.url).context["cl"].result_count == int(count.text)
        return turns.total.text, failures.total.text, cost.total.text

    when = timezone.now() - timedelta(days=3)
    spend(1, when, account="Lighthouse")
    for code in ("", "turn_failed"):
        conversation = Conversation.objects.create(owner=chat.user, kind="project", account="Lighthouse")
        conversation.turns.create(actor=chat.user, opened_version=0, error_code=code, ended_at=when, lease_until=when)
    assert counts() == ("2", "1", "$1.00")
    conversation.delete()
    assert counts() == ("1", "0", "$1.00")
    chat.user.delete()
    assert counts() == ("0", "0", "$1.00")
