"""Saves the steps of a batch through the host's own code: all of them or none, and only if they still hold."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db import IntegrityError, connections, transaction
from django.db.models import F, Model, QuerySet
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from chat_scopes.data.catalog import Catalog
from chat_scopes.data.changing.admin_editor import editor_of
from chat_scopes.data.changing.editors import written_to
from chat_scopes.data.changing.plans import Plan, page_of, plan_all, plan_one, problem_with
from chat_scopes.data.changing.row_values import from_json, read_values
from chat_scopes.models import Job, database_alias
from chat_scopes.store import database
from chat_scopes.values.errors import Refused
from chat_scopes.values.row_changes import Step
from chat_scopes.values.tracebacks import for_log

logger = logging.getLogger("chat_scopes")

BREAKS_CONSTRAINT = "The database does not accept it. A value may be taken already, missing or not allowed."


def database_of(catalog: Catalog, steps: list[Step]) -> str:
    """All the rows of a batch are in one database."""
    table = catalog.get(steps[0]["change"]["table"])
    return written_to(table) if table else database_alias()


@contextmanager
def locking_rows(catalog: Catalog, steps: list[Step]) -> Iterator[None]:
    """A transaction on the chat's database and on that of these rows, in which nobody else can write the rows."""
    keys: defaultdict[type[Model], list[Any]] = defaultdict(list)
    for change in (step["change"] for step in steps):
        if table := catalog.get(change["table"]):
            keys[table.model] += [] if change["action"] == "add" else [from_json(table.model._meta.pk, change["id"])]
    alias, committed = database_of(catalog, steps), list[bool]()
    with database.atomic():
        _lock(Job, database_alias(), [])
        try:
            with transaction.atomic(alias):
                transaction.on_commit(lambda: committed.append(True), alias)
                # One order for all batches, so that two of them cannot deadlock.
                for model in sorted(keys, key=lambda each: each._meta.db_table):
                    _lock(model, alias, keys[model])
                yield
        except Exception as error:
            if not committed:
                raise
            # The rows are saved in another database than the chat's, so our record of that must be committed too.
            logger.error("the site's code failed after changes were saved\n%s", for_log(error))


def save_steps(catalog: Catalog, steps: list[Step], conversation_id: UUID, *, is_undo: bool = False) -> list[Plan]:
    """Returns each change with the values that were really stored, or raises `Refused`.

    Call it in `locking_rows`, with a catalog that was made there: the user's rights may change until the lock is had.
    """
    # All are checked before the first is saved, since a rollback does not take back an email that a `save()` sent.
    plans = plan_all(catalog, [step["change"] for step in steps], conversation_id)
    if stale := [number for number, plan in enumerate(plans, 1) if plan.step != steps[number - 1]]:
        numbers = ", ".join(map(str, stale))
        raise Refused(
            "conflict",
            f"Nothing was changed. Since the user was asked, someone has changed the rows of these changes: {numbers}. "
            "Read them again, and tell the user.",
        )
    for index, plan in enumerate(plans):
        with _refusing(index, plan):
            if index and plan.action == "delete" and not _stored(plan).exists():  # It went with an earlier row.
                continue
            # An earlier `save()` may have written this row too, so it is read again.
            plans[index] = _save(plan_one(catalog, plan.change, conversation_id) if index else plan, is_undo)
    now = Catalog(catalog.user, catalog.declared)  # An access rule may have listed its rows when it was called.
    for index, plan in enumerate(plans):
        with _refusing(index, plan):
            plans[index] = _as_stored(now, plan)
    return plans


def is_still_stored(plan: Plan) -> bool:
    """Whether the model's `delete()` has kept the row, as a soft deletion does."""
    return _stored(plan).exists()


def _lock(model: type[Model], alias: str, keys: list[Any]) -> None:
    rows: QuerySet[Any] = QuerySet(model, using=alias)
    if connections[alias].vendor == "sqlite":  # It has no row locks, but any write takes the whole database.
        key = model._meta.pk.attname
        rows.filter(pk__isnull=True).update(**{key: F(key)})
    else:
        list(rows.select_for_update().filter(pk__in=keys).order_by("pk"))


def _save(plan: Plan, is_undo: bool) -> Plan:
    editor, message = plan.editor, _for_history(plan, is_undo)
    if plan.action == "delete":
        row = copy(plan.row)  # Django clears the key of an instance that it deletes.
        editor.log(row, "delete", message)
        editor.delete(plan.row)
    else:
        row = editor.save(plan.form, plan.action)
        editor.log(row, plan.action, message)
    return replace(plan, row=row)


def _as_stored(catalog: Catalog, plan: Plan) -> Plan:
    if plan.action == "delete":
        return plan
    table = catalog.get(plan.change["table"])
    editor = editor_of(catalog, table or plan.editor.table)
    if plan.action == "add" and not editor.allowed_rows("add", [plan.row.pk]):
        raise ValidationError("The user may not add a row with these values.")
    if (row := _stored(plan).first()) is None:
        raise ValidationError("Another change of this call deletes that row.")
    after = read_values(editor, row, plan.fields)
    return replace(plan, editor=editor, row=row, title=str(row), url=page_of(row), after=after)


def _stored(plan: Plan) -> QuerySet[Any]:
    return QuerySet(plan.editor.table.model, using=plan.editor.database).filter(pk=plan.row.pk)


@contextmanager
def _refusing(index: int, plan: Plan) -> Iterator[None]:
    """A model's `save()` may raise `ValidationError` too, and a form skips constraints on fields that it lacks."""
    try:
        yield
    except (ValidationError, IntegrityError) as error:
        if isinstance(error, IntegrityError):  # Its text may quote a hidden row.
            logger.warning("a change broke a constraint\n%s", for_log(error))
        told = error if isinstance(error, ValidationError) else ValidationError(BREAKS_CONSTRAINT)
        raise Refused("conflict", f"Nothing was changed.\n{problem_with(index + 1, plan.change, told)}") from None


def _for_history(plan: Plan, is_undo: bool) -> str:
    what = _("Undone in the chat") if is_undo else _("Approved in the chat")
    labels = [str(capfirst(field.verbose_name)) for field in plan.altered] if plan.action == "change" else []
    return f"{what}: {', '.join(labels)}." if labels else f"{what}."
