"""Undoing the changes that one of the agent's calls has made to the site's data."""

from contextvars import copy_context
from typing import Any
from uuid import UUID

from asgiref.sync import async_to_sync, sync_to_async
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from chat_scopes.data.changing import batches
from chat_scopes.models import Job
from chat_scopes.policy import scopes, users
from chat_scopes.runtime.turn_wrapper import wrapped
from chat_scopes.service import access
from chat_scopes.service.access import ConversationId
from chat_scopes.values.context import TurnContext
from chat_scopes.values.errors import Refused, denied, forbidden


def undo(user: Any, conversation_id: ConversationId, tool_call_id: UUID | str) -> None:
    """Take back all of a call's changes or none. Only its author may, and only while they may make such changes."""
    author = users.checked(user)
    conversation = access.joined(author, conversation_id, role="writer")
    scope = scopes.reach(author.user, conversation.kind, conversation.scope_key)
    calls = Job.objects.filter(conversation=conversation, type="tool")
    try:
        job = calls.select_related("turn").defer("turn__history").get(uuid=str(tool_call_id))
    except (ValidationError, Job.DoesNotExist):
        raise denied("there is no such call") from None
    if job.turn.actor_id != author.user.pk:
        raise forbidden("only the call's author undoes it")
    if job.approvers is not None or scopes.get_kind(conversation.kind).settings.approvers_of(job.name):
        raise Refused("conflict", _("Such changes need approval. Ask the agent to change the data back."))
    context = TurnContext(
        user=author.user,
        scope=scope,
        kind=conversation.kind,
        conversation_id=conversation.uuid,
        workflow_id=job.turn.uuid,
        prompt="",
        time_zone=job.batch and job.batch["time_zone"],
    )
    # In a copy, since asgiref would hand the wrapper's context variables on to our caller.
    copy_context().run(async_to_sync(_undo_as_in_a_turn), context, job)


async def _undo_as_in_a_turn(context: TurnContext, job: Job) -> None:
    """`TURN_WRAPPER` may be asynchronous. The undo itself runs on the caller's thread and connection."""
    async with wrapped(context):
        await sync_to_async(batches.undo)(context, job)
