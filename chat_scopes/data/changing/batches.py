"""The life of a batch of changes: it is proposed, saved once after its approval, and perhaps undone.

Each function reads the user afresh, and raises `Refused`. The batch is kept in the row of its tool call.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, get_args

import pydantic
from django.core.exceptions import PermissionDenied
from django.utils import timezone
from django.utils.translation import gettext as _

from chat_scopes.conf import TableSettings
from chat_scopes.data.catalog import Catalog
from chat_scopes.data.changing import previews, row_forms, saving, undoing
from chat_scopes.data.changing.admin_editor import editor_of
from chat_scopes.data.changing.editors import Editor
from chat_scopes.data.changing.plans import Plan, plan_all
from chat_scopes.data.changing.row_values import to_json
from chat_scopes.models import Job, database_alias
from chat_scopes.policy import scopes, users
from chat_scopes.store import batch_states
from chat_scopes.store.database import OUTAGE
from chat_scopes.store.leases import LeaseLost
from chat_scopes.values.context import CHANGE_TOOL, TurnContext
from chat_scopes.values.errors import Refused, invalid
from chat_scopes.values.row_changes import BATCH_KEY, Action, ChangeBatch, RowChange
from chat_scopes.values.shapes import wire_id
from chat_scopes.values.text import jsonable
from chat_scopes.values.tracebacks import for_log

logger = logging.getLogger("chat_scopes")

MAX_CHANGES = 100  # A person has to read them all.
MAX_TABLES_WITH_FIELDS = 20  # With more, the instructions leave the fields out. A refusal still lists them.
SAMPLE_ROWS = 20  # How many are tried to find one whose form the user may open.
INSTRUCTIONS = (
    "With change_data you can propose the changes below, which the user then approves. Put all that belongs together "
    "in one call. Give a choice by its value, a related row by its id, and a many-to-many field as the list of all "
    "its ids."
)

_changes = pydantic.TypeAdapter(list[RowChange])


def may_change(declared: dict[str, TableSettings]) -> bool:
    return any(table.ADMIN or table.CHANGE or table.ADD or table.DELETE for table in declared.values())


def describe_changes(catalog: Catalog) -> str:
    """For the instructions: what this user may do with `change_data`, or "" if nothing."""
    tables = [catalog.get(name) for name, settings in catalog.declared.items() if may_change({name: settings})]
    describe = _with_fields if len(tables) <= MAX_TABLES_WITH_FIELDS else lambda editor, action: action
    lines = []
    for editor in (editor_of(catalog, table) for table in tables if table):
        if offered := [describe(editor, action) for action in get_args(Action) if editor.offers(action)]:
            lines.append(f"- {editor.table.name}: {'; '.join(offered)}")
    return "\n".join([INSTRUCTIONS, *lines]) if lines else ""


def propose(context: TurnContext, changes: Any) -> dict[str, Any]:
    """Validate the changes, and return the metadata with which to ask for their approval."""
    zone = context.time_zone or timezone.get_current_timezone_name()
    with timezone.override(zone), _faults_refused(context):
        plans = plan_all(_catalog(context), _parse(changes), context.conversation_id)
        if all(plan.action == "change" and not plan.altered for plan in plans):
            raise Refused("invalid_message", "Nothing was changed, since the rows have these values already.")
        batch: ChangeBatch = {
            "steps": [plan.step for plan in plans],
            "time_zone": zone,
            "shown": list(map(previews.preview, plans)),
            "named_rows": previews.named_rows(plans),
            "undoable": all(map(undoing.looks_undoable, plans)),
            "undo_steps": [],
        }
    return {BATCH_KEY: batch}


def is_approved(context: TurnContext, changes: Any) -> bool:
    """Whether this turn is to save these changes."""
    with suppress(Refused):
        return _approved_call(context, changes) is not None
    return False


def apply(context: TurnContext, changes: Any) -> dict[str, Any]:
    """Save the changes that the user has approved, and return what the model is told."""
    if (job := _approved_call(context, changes)) is None:
        raise Refused("conflict", "Nothing was changed, since the user has not approved these changes.")
    batch: ChangeBatch = job.batch
    is_elsewhere = is_committing = False
    try:
        _check_approver(context, job)
        catalog = _catalog(context)
        if is_elsewhere := saving.database_of(catalog, batch["steps"]) != database_alias():
            batch_states.mark_saving(job)
        with timezone.override(batch["time_zone"]), saving.locking_rows(catalog, batch["steps"]):
            saved = saving.save_steps(_catalog(context), batch["steps"], context.conversation_id)
            result = {"saved": list(map(_report, saved))}
            # The batch may have changed the user's rights, even those to the chat's own object.
            catalog = Catalog(users.read(context.user.pk).user, _declared(context))
            undo_steps = undoing.undo_steps(catalog, saved, context.conversation_id)
            batch["shown"], batch["named_rows"] = list(map(previews.preview, saved)), previews.named_rows(saved)
            batch["undoable"], batch["undo_steps"] = bool(undo_steps), undo_steps
            batch_states.mark_saved(job, batch)
            is_committing = True
    except LeaseLost:
        raise
    except Exception as error:
        _log_if_unexpected(error, context)
        if is_elsewhere and is_committing and isinstance(error, OUTAGE):
            raise Refused("conflict", "It is not known whether the changes were saved. Read the rows.") from None
        if batch_states.mark_not_saved(job) or isinstance(error, Refused):
            raise _for_the_model(error) from None
        # It was committed, and then one of the host's `on_commit` callbacks failed.
    return result


def undo(context: TurnContext, job: Job) -> None:
    """The sentence of a refusal is for the user."""
    if job.change_state == "undone":
        raise Refused("conflict", _("These changes have been undone already."))
    if job.change_state != "saved" or not job.batch["undoable"]:
        raise Refused("conflict", _("These changes cannot be undone."))
    steps = job.batch["undo_steps"]
    try:
        with timezone.override(job.batch["time_zone"]), saving.locking_rows(_catalog(context), steps):
            saving.save_steps(_catalog(context), steps, context.conversation_id, is_undo=True)
            batch_states.mark_undone(job)
    except OUTAGE:
        raise
    except Exception as error:
        _log_if_unexpected(error, context)
        if isinstance(error, Refused) or not Job.objects.filter(pk=job.pk, change_state="undone").exists():
            sentence = _("Nothing was undone. The data or your permissions have changed, or the site refused it.")
            raise Refused("conflict", sentence) from None


def _declared(context: TurnContext) -> dict[str, TableSettings]:
    return scopes.get_kind(context.kind).settings.DATA


def _catalog(context: TurnContext) -> Catalog:
    user = users.read(context.user.pk).user
    scopes.reach(user, context.kind, scopes.key_of(context.scope))
    return Catalog(user, _declared(context))


def _parse(changes: Any) -> list[RowChange]:
    try:
        # Some models send the list as a string of JSON.
        parsed = (_changes.validate_json if isinstance(changes, str) else _changes.validate_python)(jsonable(changes))
    except pydantic.ValidationError as error:
        raise Refused("invalid_message", f"Nothing was changed. changes: {invalid(error).message}") from None
    if not 0 < len(parsed) <= MAX_CHANGES:
        raise Refused("invalid_message", f"Nothing was changed. One call takes from 1 to {MAX_CHANGES} changes.")
    return parsed


def _approved_call(context: TurnContext, changes: Any) -> Job | None:
    """The call is found by its arguments, so that nothing can be saved but what the user was shown."""
    parsed = _parse(changes)
    calls = batch_states.approved_in(context.workflow_id)
    return next((job for job in calls if [step["change"] for step in job.batch["steps"]] == parsed), None)


def _check_approver(context: TurnContext, job: Job) -> None:
    """A call reaches its approvers by its name. An agent that asks under another name has asked only its own user."""
    if scopes.get_kind(context.kind).settings.approvers_of(CHANGE_TOOL) and job.decided_by_id == context.user.pk:
        raise Refused("conflict", f"Nothing was changed. It needs an approver, who is asked only by {CHANGE_TOOL}.")


@contextmanager
def _faults_refused(context: TurnContext) -> Iterator[None]:
    """A host's `clean()` may fail on values that no page would post, such as a missing relation. The turn goes on."""
    try:
        yield
    except Exception as error:
        _log_if_unexpected(error, context)
        raise _for_the_model(error) from None


def _log_if_unexpected(error: Exception, context: TurnContext) -> None:
    if not isinstance(error, Refused | PermissionDenied):
        logger.error("the site's code failed on a change: workflow_id=%s\n%s", context.workflow_id, for_log(error))


def _for_the_model(error: Exception) -> Refused:
    """The text of any other exception goes only to the log."""
    if isinstance(error, Refused):
        return error
    if isinstance(error, PermissionDenied):
        return Refused("conflict", "Nothing was changed. The site does not permit the user to do this.")
    return Refused("conflict", "Nothing was changed. The site's own code failed on these changes.")


def _report(saved: Plan) -> dict[str, Any]:
    report = {"table": saved.change["table"], "action": saved.action, "id": wire_id(saved.row.pk)}
    if saved.action != "delete":
        return report | {"values": {each.name: to_json(each, saved.after[each.name]) for each in saved.shown_fields}}
    if saving.is_still_stored(saved):
        return report | {"note": "The site keeps such a row in its database, and only marks it as deleted."}
    return report


def _with_fields(editor: Editor, action: Action) -> str:
    # A form may depend on its row, so one of the user's stands for all.
    rows = editor.within_rules(action).order_by()[:SAMPLE_ROWS] if action == "change" else ()
    row = next((each for each in rows if editor.allows(action, each)), None)
    if row is None and action != "add":
        return action
    form = row_forms.open_form(editor, action, row, {})
    fields = row_forms.settable(editor, form)
    needed = [
        each for each in fields if row is None and form.fields[each.name].required and form[each.name].initial is None
    ]
    return f"{action} ({', '.join(each.name + (' [required]' if each in needed else '') for each in fields)})"
