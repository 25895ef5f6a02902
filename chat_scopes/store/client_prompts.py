"""Finds the stored prompts and calls that a client with its own copy of the chat refers to."""

from typing import Any
from uuid import UUID

from django.db.models import F

from chat_scopes.models import Conversation, Job, Message
from chat_scopes.store import branches
from chat_scopes.values.errors import denied


def current_version(conversation: Conversation, **lookup: Any) -> Message | None:
    """The prompt that matches the lookup or, if an edit has replaced it on the current branch, that edit."""
    own = conversation.messages.filter(role="user")
    first = own.filter(**lookup).first()
    if first is None or first.position is not None:
        return first
    return own.filter(parent_id=first.parent_id, position__isnull=False).first() or first


def added_by_run(conversation: Conversation, run_key: str | None) -> Any:
    """The message that a run has stored, with the `workflow_id` of its turn, or None."""
    added = Message.objects.filter(conversation=conversation, run_key=run_key)
    return added.annotate(workflow_id=F("turn__uuid")).first()


def is_last(prompt: Message) -> bool:
    if prompt.position is None:
        return False
    return not branches.since(prompt.conversation, prompt.position + 1).filter(role="user", is_note=False).exists()


def is_replaced(prompt: Message, answer_id: int) -> bool:
    """Whether this is an answer to the prompt, and a newer one is on the current branch."""
    versions = Message.objects.filter(conversation=prompt.conversation, parent_id=prompt.pk, role="assistant")
    newer = versions.filter(pk__gt=answer_id, position__isnull=False)
    return newer.exists() and versions.filter(pk=answer_id).exists()


def tool_call(conversation: Conversation, tool_call_id: str) -> Job:
    calls = Job.objects.filter(conversation=conversation, type="tool").select_related("turn")
    try:
        return calls.defer("turn__history", "turn__draft").get(uuid=UUID(tool_call_id))
    except (ValueError, Job.DoesNotExist):
        raise denied() from None
