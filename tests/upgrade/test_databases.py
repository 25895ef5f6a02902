"""Each release's rows are migrated on each database, open whole and carry on."""

import csv
import json
import os
import sqlite3
import sys
from contextlib import closing, contextmanager
from decimal import Decimal
from importlib import import_module

import pytest
from django.db.migrations.autodetector import MigrationAutodetector
from django.db.migrations.loader import MigrationLoader

from tests.support.person import Person
from tests.support.process import output_of
from tests.support.site import ROOT, Site
from tests.support.waiting import eventually
from tests.upgrade.test_release import HERE, IDS, RELEASE, Listener, limited_to, shown_by

HOOKS = "tests.site.workshop.access"
CHAT = {
    "UPKEEP": False,
    "ACCOUNT": f"{HOOKS}.account_of",
    "ADMIN_ACCOUNTS": f"{HOOKS}.admin_accounts",
    "PRICES": {model: {"INPUT": 1000, "OUTPUT": 1000} for model in ("agent", "scripted")},
    "MAX_ACCOUNT_COST_PER_MONTH": 100,
}

UNPRICED_USAGE = """
INSERT INTO chat_scopes_usage
(job_uuid, kind, scope_key, type, model, input_tokens, output_tokens, estimated, created_at)
VALUES ('00000000000000000000000000000001', 'project', '1', 'model', 'agent', 7, 3, FALSE, '2026-12-26 23:21:00');
"""
KEPT_BY_SUMMARIES_OF_FILES = """
SELECT still_needed FROM chat_scopes_summary
WHERE conversation_id IN (SELECT conversation_id FROM chat_scopes_storedfile)
"""
# What the first release could leave while it ran beside the second.
LEFT_BEHIND = """
UPDATE chat_scopes_message SET folded_text = NULL;
UPDATE chat_scopes_summary SET still_needed = NULL;
INSERT INTO chat_scopes_storedfile
(uuid, owner_id, conversation_id, kind, scope_key, from_agent, name, media_type, size, counted_size, forms,
 image_type, refused_by)
VALUES ('00000000000000000000000000000002', 1, 999, 'project', '1', 0, 'stray', 'text/plain', 1, 1,
        '{"original": {"name": "chat-files/stray", "size": 1}}', '', '');
"""


class Released:
    """A database server whose new databases are as a release left them."""

    def __init__(self, server, source):
        self.server, self.source, self.query = server, source, server.query

    def create(self):
        database = self.server.create()
        databases = {"default": database | {"OPTIONS": {}}, "release": self.source}
        env = {"DJANGO_SETTINGS_MODULE": "tests.site.settings", "TEST_SITE": json.dumps({"DATABASES": databases})}
        output_of([sys.executable, "-m", "tests.upgrade.load_release"], 180, cwd=ROOT, env=os.environ | env)
        return database


@contextmanager
def migrated(commit, server, folder, staging=""):
    """A site on that release's rows, in SQLite or in a database of this server."""
    source = {"ENGINE": "django.db.backends.sqlite3", "NAME": str(folder / "site.sqlite3")}
    with closing(sqlite3.connect(source["NAME"])) as connection:
        connection.executescript((HERE / f"{commit}.sql").read_text("utf-8") + staging)
    with Listener() as model, Site(folder, model, database=server and Released(server, source), chat=CHAT) as site:
        yield site, model


@pytest.fixture(params=["sqlite", "postgresql", "mariadb"])
def server(request):
    return None if request.param == "sqlite" else request.getfixturevalue(request.param)


@pytest.fixture
def upgraded(server, tmp_path):
    with migrated("6934839", server, tmp_path, UNPRICED_USAGE) as (site, _model):
        yield site


def sign_in(person, release):
    person.name, person.scopes = release["user"], release["scopes"]
    person.csrf = person.lever("login", name=person.name)


def check_reads_as_it_did(person, release):
    for old in release["conversations"].values():
        route = f"conversations/{old['conversation']['conversationId']}/"
        new = {part: person.get(f"{route}{part}/")["results"] for part in ("messages", "activity", "tasks")}
        assert limited_to(old, {**new, "conversation": person.get(route)}) == old


def costs(person, query=""):
    days = "start=2026-12-01&end=2026-12-26"
    reply = person.request("GET", f"/admin/chat_scopes/usage/overview/account.csv?{days}&{query}")
    assert reply.status == 200
    return {row["account"]: row["cost_usd"] for row in csv.DictReader(reply.body.decode("utf-8-sig").splitlines())}


def test_old_rows_open_whole_and_are_billed(upgraded):
    site, name = upgraded, RELEASE["user"]
    project = f"Project of {name}"
    with Person(site.server()) as person:
        sign_in(person, RELEASE)
        check_reads_as_it_did(person, RELEASE)
        assert [hit["conversationId"] for hit in person.get("conversations/?q=L%C3%81MPA")["results"]] == [IDS["tools"]]
        assert "recorded lamp" in person.get("conversations/?q=recorded")["results"][0]["snippet"]

        site.execute(f"UPDATE auth_user SET is_staff = TRUE, is_superuser = TRUE WHERE username = '{name}'")
        assert costs(person) == {"": ""}
        for page in ("conversation/?state=failed", "turn/?failure=any", "usage/overview/?end=2026-12-31"):
            assert f">{name}</t" in person.request("GET", f"/admin/chat_scopes/{page}").body.decode(), page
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


def test_the_second_releases_rows_open_whole_and_carry_on(server, tmp_path):
    release = shown_by("8d18956")
    ids = {name: shown["conversation"]["conversationId"] for name, shown in release["conversations"].items()}
    (tmp_path / "chat-files").mkdir()
    for name, text in release["files"].items():
        (tmp_path / "chat-files" / name).write_text(text)
    with migrated("8d18956", server, tmp_path, LEFT_BEHIND) as (site, model), Person(site.server()) as person:
        sign_in(person, release)
        check_reads_as_it_did(person, release)
        assert [hit["conversationId"] for hit in person.get("conversations/?q=L%C3%81MPA")["results"]] == [ids["tools"]]
        assert site.execute("SELECT name FROM chat_scopes_discard") == [("chat-files/stray",)]
        assert site.execute("SELECT count(*) FROM chat_scopes_messagefile") == [(2,)]
        assert not site.execute("SELECT id FROM chat_scopes_message WHERE role = 'user' AND author_id IS NULL")
        assert ('{"code": "error"}',) in site.execute("SELECT error_message FROM chat_scopes_turn")

        upload = release["conversations"]["files"]["messages"][0]["parts"][1]
        assert person.request("GET", upload["url"]).body == b"High water 06:10"
        assert person.tab().load(ids["files"]).ask("And the tides?") == "ok"
        assert "Summary of our conversation" in str(model.history_with("And the tides?"))
        assert all(0 in json.loads(kept) for (kept,) in site.execute(KEPT_BY_SUMMARIES_OF_FILES))

        assert person.tab().load(ids["denial"]).ask("Why not?") == "ok"
        assert "Not yet" in str(model.history_with("Why not?"))

        tab = person.tab().load(ids["question"])
        (question,) = tab.answer["parts"]
        assert person.post(tab.conversation, f"answers/{question['toolCallId']}", {"answer": "Blue"}).status == 202
        assert tab.ending() == "completed" and model.history_with("Ask me.")[-1]["content"] == "Blue"

        assert person.tab().load(ids["approval"]).ask("Never mind.") == "ok"
        assert person.stored(ids["approval"])[1]["parts"][0]["state"] == "denied"


def test_an_upgraded_database_has_the_models_of_a_new_one():
    loader = MigrationLoader(None, replace_migrations=False)
    ((squashed, migration),) = loader.replacements.items()
    old, new = loader.project_state(migration.replaces[-1]), loader.project_state(squashed)
    assert "chat_scopes" not in MigrationAutodetector(old, new).changes(loader.graph)


def test_a_second_call_under_one_id_is_dropped():
    migration = import_module("chat_scopes.migrations.0021_convert_old_rows")
    first, second, other = ({"part_kind": "tool-call", "tool_call_id": key, "args": key} for key in "aab")
    text = {"part_kind": "text"}
    assert migration.without_repeated_calls([text, first, second | {"args": "x"}, other]) == [text, first, other]
