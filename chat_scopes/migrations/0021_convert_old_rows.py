"""Brings the rows of earlier releases into today's form.

Each batch is a transaction of its own, so a run that was cut off goes on from there.
"""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from time import time
from typing import Any

from django.apps.registry import Apps
from django.conf import settings
from django.db import migrations, transaction
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery

from chat_scopes.values.error_texts import TEXTS
from chat_scopes.values.folding import fold

BATCH = 200


def table(apps: Apps, schema_editor: BaseDatabaseSchemaEditor, label: str) -> QuerySet[Any]:
    return QuerySet(apps.get_model(label), using=schema_editor.connection.alias)


def batches(rows: QuerySet[Any]) -> Iterator[list[int]]:
    last = 0
    while keys := list(rows.filter(pk__gt=last).order_by("pk").values_list("pk", flat=True)[:BATCH]):
        yield keys
        last = keys[-1]


def convert_each(rows: QuerySet[Any], convert: Callable[[QuerySet[Any]], object]) -> None:
    """`convert` gets one row at a time, as a queryset, since a row can be megabytes."""
    for keys in batches(rows):
        with transaction.atomic(using=rows.db):
            for key in keys:
                convert(QuerySet(rows.model, using=rows.db).filter(pk=key))


def name_the_owner(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """A conversation's owner has been the actor of all its turns, the author of its prompts and its tasks' owner."""
    conversation = table(apps, schema_editor, "chat_scopes.Conversation").filter(pk=OuterRef("conversation_id"))
    for name, column, only in (("Turn", "actor", Q()), ("Message", "author", Q(role="user")), ("Task", "owner", Q())):
        rows = table(apps, schema_editor, f"chat_scopes.{name}")
        for keys in batches(rows.filter(only, **{column: None})):
            rows.filter(pk__in=keys).update(**{column: Subquery(conversation.values("owner"))})


def flag_conversations(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    def has(name: str, *conditions: Q) -> Exists:
        rows = table(apps, schema_editor, f"chat_scopes.{name}")
        return Exists(rows.filter(*conditions, conversation=OuterRef("pk")))

    conversations = table(apps, schema_editor, "chat_scopes.Conversation")
    for keys in batches(conversations):
        conversations.filter(pk__in=keys).update(
            has_live_turn=has("Turn", Q(live_for__isnull=False)),
            may_have_waiting_calls=has("Job", Q(state__in=("awaiting_approval", "awaiting_answer"))),
            may_have_summary=has("Summary"),
        )


def link_files(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    links = table(apps, schema_editor, "chat_scopes.MessageFile")

    def link(row: QuerySet[Any]) -> None:
        message_id, parts = row.values_list("pk", "parts").get()
        ids = [part["id"] for part in parts if part["type"] == "file"]
        for file in table(apps, schema_editor, "chat_scopes.StoredFile").filter(uuid__in=ids):
            links.get_or_create(message_id=message_id, file=file)

    convert_each(table(apps, schema_editor, "chat_scopes.Message").filter(parts__contains='"type": "file"'), link)


def convert_errors(convert: Callable[[str], str], apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    def convert_column(column: str, row: QuerySet[Any]) -> None:
        row.update(**{column: convert(row.values_list(column, flat=True).get())})

    for name, column in (("Turn", "error_message"), ("Task", "pause_reason")):
        rows = table(apps, schema_editor, f"chat_scopes.{name}").exclude(**{column: ""})
        convert_each(rows, partial(convert_column, column))


def as_code(english: str) -> str:
    """A sentence that has no code is kept as it was."""
    if english.startswith(('{"code": ', '{"text": ')):  # An earlier run has converted it.
        return english
    for code, text in TEXTS.items():
        # Splitting on a group gives the text and the placeholders' names by turns.
        pieces = re.split(r"%\((\w+)\)s", text)
        pattern = "".join(f"(?P<{piece}>.+)" if index % 2 else re.escape(piece) for index, piece in enumerate(pieces))
        if found := re.fullmatch(pattern, english):
            return json.dumps({"code": code, **found.groupdict()})
    return json.dumps({"text": english})


def as_english(stored: str) -> str:
    values = json.loads(stored)
    return str(TEXTS[values["code"]] % values if "code" in values else values["text"])


def fold_texts(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    unfolded = table(apps, schema_editor, "chat_scopes.Message").filter(folded_text=None)
    convert_each(unfolded, lambda row: row.update(folded_text=fold(row.values_list("text", flat=True).get())))


def list_what_summaries_keep(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """The prompts with files and the last answer with a state, on the summary's branch, which may not be current."""

    def convert(row: QuerySet[Any]) -> None:
        conversation_id, message_id = row.values_list("conversation_id", "message_id").get()
        messages = table(apps, schema_editor, "chat_scopes.Message").filter(conversation_id=conversation_id)
        parents, branch = dict(messages.values_list("pk", "parent_id")), []
        while message_id in parents:
            branch.append(message_id)
            message_id = parents[message_id]
        branch.reverse()
        keys = messages.values_list("pk", flat=True)
        with_files = set(keys.filter(role="user", parts__contains='"type": "file"'))
        with_state = set(keys.filter(role="assistant").exclude(turn__history=""))
        needed = [position for position, key in enumerate(branch) if key in with_files]
        needed += [position for position, key in enumerate(branch) if key in with_state][-1:]
        row.update(still_needed=needed)

    convert_each(table(apps, schema_editor, "chat_scopes.Summary").filter(still_needed=None), convert)


def delete_stray_files(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Those whose conversation or user was deleted without them. Upkeep then deletes their bytes."""

    def delete(row: QuerySet[Any]) -> None:
        for saved in row.values_list("forms", flat=True).get().values():
            table(apps, schema_editor, "chat_scopes.Discard").create(name=saved["name"], due_at=int(time() * 1000))
        row.delete()

    conversation = table(apps, schema_editor, "chat_scopes.Conversation").filter(pk=OuterRef("conversation_id"))
    owner = table(apps, schema_editor, settings.AUTH_USER_MODEL).filter(pk=OuterRef("owner_id"))
    stray = ~Exists(owner) | (~Exists(conversation) & Q(conversation__isnull=False))
    convert_each(table(apps, schema_editor, "chat_scopes.StoredFile").filter(stray), delete)


def move_states(old_key: str, new_key: str, apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Move each backend's own record to another key of its state. A state that cannot be read stays as it is."""

    def convert(row: QuerySet[Any]) -> None:
        try:
            state = json.loads(row.values_list("history", flat=True).get())
            state[new_key] = state.pop(old_key)
            for message in state[new_key] if state["format"] == "pydantic-ai/1" else ():
                message["parts"] = without_repeated_calls(message["parts"])
        except (AttributeError, KeyError, TypeError, ValueError):
            return
        row.update(history=json.dumps(state))

    convert_each(table(apps, schema_editor, "chat_scopes.Turn").exclude(history=""), convert)


def without_repeated_calls(parts: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A second call under one id was stored and never run, and providers refuse it."""
    kept, call_ids = [], set()
    for part in parts:
        if part["part_kind"] == "tool-call":
            if part["tool_call_id"] in call_ids:
                continue
            call_ids.add(part["tool_call_id"])
        kept.append(part)
    return kept


class Migration(migrations.Migration):
    atomic = False

    dependencies = [
        ("chat_scopes", "0020_actors_and_file_links"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RunPython(name_the_owner, migrations.RunPython.noop, elidable=True),
        migrations.RunPython(flag_conversations, migrations.RunPython.noop, elidable=True),
        migrations.RunPython(partial(convert_errors, as_code), partial(convert_errors, as_english), elidable=True),
        migrations.RunPython(fold_texts, migrations.RunPython.noop, elidable=True),
        migrations.RunPython(list_what_summaries_keep, migrations.RunPython.noop, elidable=True),
        migrations.RunPython(delete_stray_files, migrations.RunPython.noop, elidable=True),
        migrations.RunPython(link_files, migrations.RunPython.noop, elidable=True),
        migrations.RunPython(
            partial(move_states, "messages", "data"), partial(move_states, "data", "messages"), elidable=True
        ),
    ]
