"""MariaDB tells keys apart by case, accents and trailing spaces, and the rows from before keep their objects."""

import json
import os
import sys

from tests.support.process import output_of
from tests.support.site import ROOT, Site

STORY = """
from django.core.management import call_command
from django.db import connection
from chat_scopes.service import inbox
from chat_scopes.upkeep import orphans
from tests.upgrade.load_release import migrate_to

def listed(key):
    return [row.title for row in inbox.about(user, "topic", key).results]

def sql(statement):
    connection.cursor().execute(statement)

call_command("migrate", "workshop", verbosity=0)
call_command("migrate", "auth", verbosity=0)
before = migrate_to(("chat_scopes", "0017_what_summaries_keep"))
user = User.objects.create(username="ada")
Topic.objects.create(slug="Acme").members.add(user)
old = before.get_model("chat_scopes.Conversation")
old.objects.create(owner_id=user.pk, kind="topic", scope_key="acme", title="Old")
call_command("migrate", "chat_scopes", verbosity=0)
assert listed("Acme") == listed("ACME") == ["Old"]

# The host's table ignores case, and the key changes its case again.
sql("SET foreign_key_checks = 0")
sql("UPDATE workshop_topic SET slug = 'ACME'")
orphans.sweep()
assert listed("acme") == ["Old"] and Conversation.objects.get().orphaned_at is None
Topic.objects.all().delete()

# Now the host's table tells keys apart.
sql("DROP TABLE workshop_topic_members")
sql("ALTER TABLE workshop_topic MODIFY slug varchar(50) COLLATE utf8mb4_nopad_bin")
sql("CREATE TABLE workshop_topic_members (id serial, topic_id varchar(50) COLLATE utf8mb4_nopad_bin, user_id int)")
keys = ["aB3", "Ab3", "áB3", "aB3 "]
for key in keys:
    Topic.objects.create(slug=key).members.add(user)
    Conversation.objects.create(owner=user, kind="topic", scope_key=key, title=f"About {key}.")
    StoredFile.objects.create(owner=user, kind="topic", scope_key=key, size=1)
assert [listed(key) for key in keys] == [[f"About {key}."] for key in keys]
Topic.objects.get(slug="aB3").delete()
for table in (Conversation, StoredFile):
    assert sorted(table.objects.values_list("scope_key", flat=True)) == sorted(keys[1:])
"""
KEY_COLUMNS = """
SELECT DISTINCT collation_name FROM information_schema.columns
WHERE table_schema = DATABASE() AND table_name LIKE 'chat_scopes%'
AND column_name IN ('kind', 'first_kind', 'scope_key', 'account', 'owner_key', 'model')
AND NOT (table_name = 'chat_scopes_turn' AND column_name = 'model')  -- No query compares or groups by it.
"""


def test_keys_are_exact_on_mariadb(mariadb, tmp_path, provider):
    database = mariadb.create()
    env = {
        "DJANGO_SETTINGS_MODULE": "tests.site.settings",
        "TEST_SITE": json.dumps({"DATABASES": {"default": database}}),
    }
    output_of([sys.executable, "-m", "django", "shell", "-c", STORY], 180, cwd=ROOT, env=os.environ | env)
    for name in (database["NAME"], Site(tmp_path, provider, database=mariadb).database_name):  # Upgraded, and new.
        assert mariadb.query(KEY_COLUMNS, name) == [("utf8mb4_nopad_bin",)]
