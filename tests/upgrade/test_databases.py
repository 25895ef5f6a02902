"""The first release's rows are migrated on each database, and then get accounts and costs."""

import csv
import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from decimal import Decimal

import pytest

from tests.support.person import Person
from tests.support.site import ROOT, Site
from tests.support.waiting import eventually
from tests.upgrade.test_release import HERE, IDS, RELEASE, Listener, limited_to

HOOKS = "tests.site.workshop.access"
CHAT = {
    "UPKEEP": False,
    "ACCOUNT": f"{HOOKS}.account_of",
    "ADMIN_ACCOUNTS": f"{HOOKS}.admin_accounts",
    "PRICES": {model: {"INPUT": 1000, "OUTPUT": 1000} for model in ("agent", "scripted")},
    "MAX_ACCOUNT_COST_PER_MONTH": 100,
}
# A process of the first release names only the columns that it knows.
OLD_INSERT = """
INSERT INTO chat_scopes_usage
(job_uuid, kind, scope_key, type, model, input_tokens, output_tokens, estimated, created_at)
VALUES ('00000000000000000000000000000001', 'project', '1', 'model', 'agent', 7, 3, FALSE, '2026-12-26 23:21:00')
"""


class Released:
    """A database server whose new databases are as the first release left them."""

    def __init__(self, server, source):
        self.server, self.source, self.query = server, source, server.query

    def create(self):
        database = self.server.create()
        databases = {"default": database | {"OPTIONS": {}}, "release": self.source}
        env = {"DJANGO_SETTINGS_MODULE": "tests.site.settings", "TEST_SITE": json.dumps({"DATABASES": databases})}
        subprocess.run([sys.executable, "-m", "tests.upgrade.load_release"], cwd=ROOT, env=os.environ | env, check=True)
        return database


@pytest.fixture(params=["sqlite", "postgresql", "mariadb"])
def upgraded(request, tmp_path):
    source = {"ENGINE": "django.db.backends.sqlite3", "NAME": str(tmp_path / "site.sqlite3")}
    with closing(sqlite3.connect(source["NAME"])) as connection:
        connection.executescript((HERE / "release.sql").read_text("utf-8"))
    database = None if request.param == "sqlite" else Released(request.getfixturevalue(request.param), source)
    with Listener() as model, Site(tmp_path, model, database=database, chat=CHAT) as site:
        yield site


def costs(person, query=""):
    days = "start=2026-12-01&end=2026-12-26"
    reply = person.request("GET", f"/admin/chat_scopes/usage/overview/account.csv?{days}&{query}")
    assert reply.status == 200
    return {row["account"]: row["cost_usd"] for row in csv.DictReader(reply.body.decode("utf-8-sig").splitlines())}


def test_old_rows_open_whole_and_are_billed(upgraded):
    site, name = upgraded, RELEASE["user"]
    project = f"Project of {name}"
    site.execute(OLD_INSERT)
    with Person(site.server()) as person:
        person.name, person.scopes, person.csrf = name, RELEASE["scopes"], person.lever("login", name=name)
        for title, old in RELEASE["conversations"].items():
            route = f"conversations/{IDS[title]}/"
            new = {part: person.get(f"{route}{part}/")["results"] for part in ("messages", "activity", "tasks")}
            assert limited_to(old, {**new, "conversation": person.get(route)}) == old
        assert [hit["conversationId"] for hit in person.get("conversations/?q=L%C3%81MPA")["results"]] == [IDS["tools"]]

        site.execute(f"UPDATE auth_user SET is_staff = TRUE, is_superuser = TRUE WHERE username = '{name}'")
        assert costs(person) == {"": ""}
        assert "28 filled in, 1 still missing" in site.manage("chat_scopes_backfill", "--costs", "--skip-checks")
        billed = costs(person)
        assert billed == costs(person) and billed.keys() == {project, ""}
        tokens = "SELECT SUM(input_tokens + output_tokens) FROM chat_scopes_usage WHERE model = 'agent'"
        assert sum(Decimal(cost or 0) for cost in billed.values()) == Decimal(site.execute(tokens)[0][0]) / 1000

        for spelling, found in ((project, 1), (project.upper(), 0)):
            query = f"account={spelling.replace(' ', '+')}"
            assert len(costs(person, query)) == found
            listed = person.request("GET", f"/admin/chat_scopes/conversation/?{query}").body
            assert (b"An old title" in listed) == bool(found)
        assert person.request("GET", "/admin/chat_scopes/usage/overview/").status == 200

        assert person.tab().load(IDS["tools"]).ask("Carry on.") == "ok"
        newest = "SELECT account, cost > 0 FROM chat_scopes_usage WHERE id > 29"
        assert eventually(lambda: site.execute(newest)) == [(project, True)]
