"""Turns that answer an earlier prompt again: a retry, a continuation and an edit."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.db import IntegrityError
from django.utils.translation import gettext as _

from chat_scopes.models import Conversation, Message, Turn
from chat_scopes.policy import users
from chat_scopes.policy.users import CheckedUser
from chat_scopes.service import access, prompts
from chat_scopes.service.access import ConversationId
from chat_scopes.service.decisions import act_on_replies_so_far
from chat_scopes.service.file_transfers import FileId, attach
from chat_scopes.service.starting import Start, check_idle, check_only_own_leave, starting, starting_in
from chat_scopes.store import branches, jobs, queues, side_effects
from chat_scopes.store.files import ids_in
from chat_scopes.values.errors import Refused, denied
from chat_scopes.values.grants import Cause

BROKEN = (Turn.Status.FAILED, Turn.Status.INTERRUPTED)


def retry(
    user: Any,
    conversation_id: ConversationId,
    *,
    repeat: bool = False,
    model: str | None = None,
    run_key: str | None = None,
) -> UUID:
    """Write the last answer again on a new branch, unless messages are queued or its turn failed after tools ran.

    `repeat` is as for `continue_answer`. A `run_key` that was used before raises `IntegrityError`, and starts nothing.
    """
    with starting_in(user, conversation_id, Cause.RETRY, model) as start:
        check_idle(start.conversation)
        workflow_id = _answer_queue(start) if start.conversation.queued else _answer_again(start, repeat=repeat)
        if run_key:
            turn = Turn.objects.only("pk").get(uuid=workflow_id)
            Message.objects.filter(turn=turn, role="assistant").update(run_key=run_key)
        return workflow_id


def _answer_queue(start: Start) -> UUID:
    conversation = start.conversation
    start.check_own(branches.queued(conversation).values_list("author_id", flat=True).first())
    if queues.waits_for_another(conversation, start.grant.user.pk):
        raise Refused("conflict", _("The conversation is waiting for another member's approval or answer."))
    return (act_on_replies_so_far(start) or start.begin(Turn.Trigger.MESSAGE).turn).uuid


def _answer_again(start: Start, *, repeat: bool) -> UUID:
    conversation = start.conversation
    prompt = branches.taken(conversation).filter(role="user").defer("parts", "text").last()
    if prompt is None or prompt.position is None:
        raise Refused("conflict", _("There is no message to answer."))
    start.check_own(prompt.author_id)
    kept = _last_declined_or_answered(conversation, prompt.position) or prompt
    position = (kept.position or 0) + 1
    if resumed := _resume_after_calls(start, position, repeat=repeat):
        return resumed
    replaced = branches.since(conversation, position).values_list("pk", flat=True).first()
    if replaced:
        check_only_own_leave(conversation, position)
        branches.cut(conversation, position)
    if kept is prompt:
        live = start.begin(Turn.Trigger.RETRY, replaces_id=replaced, scheduled=prompt.scheduled)
    else:
        jobs.decline_all(conversation)
        live = start.begin(Turn.Trigger.APPROVAL, replaces_id=replaced, follows=kept.turn)
    branches.link_siblings(conversation, kept.pk)
    return live.turn.uuid


def _last_declined_or_answered(conversation: Conversation, prompt_position: int) -> Message | None:
    """The last answer to this prompt whose calls were all denied or answered. A retry keeps those replies."""
    answers = branches.since(conversation, prompt_position + 1)
    decided = answers.filter(turn__trigger=Turn.Trigger.APPROVAL).values_list("parent_id", flat=True)
    for answer in answers.filter(pk__in=[pk for pk in decided if pk]).reverse():
        if not any(part.get("approved") or jobs.found_no_approver(part) for part in answer.parts):
            return answer
    return None


def continue_answer(user: Any, conversation_id: ConversationId, *, repeat: bool = False) -> UUID:
    """Write the rest of the last answer, if it was cut short, stopped, interrupted or failed. The queue follows it.

    An agent that cannot resume past its tool calls is refused as `would_repeat`, unless `repeat` allows them again.
    """
    with starting_in(user, conversation_id, Cause.RETRY) as start:
        conversation = start.conversation
        check_idle(conversation)
        if last := _last_turn(conversation):
            start.check_own(last.actor_id)
        unfinished = last and (last.cut_short or last.status in (*BROKEN, Turn.Status.STOPPED))
        # If the first queued prompt has other versions, the conversation has gone on from this answer before.
        if not (last and unfinished) or any(branches.queued(conversation).values_list("siblings", flat=True)[:1]):
            raise Refused("conflict", _("There is no unfinished answer to continue."))
        return _carry_on(start, last, Turn.Trigger.CONTINUATION, repeat=repeat)


def _resume_after_calls(start: Start, position: int, *, repeat: bool) -> UUID | None:
    """If the answers from this position on ran tools and then broke, go on from there, so that none runs again."""
    last = _last_turn(start.conversation)
    broke = last and (last.status in BROKEN or last.cut_short == "dropped")
    if last and broke and side_effects.acted_since(start.conversation, position):
        return _carry_on(start, last, Turn.Trigger.RESUME, repeat=repeat)
    return None


def _carry_on(start: Start, last: Turn, trigger: Turn.Trigger, *, repeat: bool) -> UUID:
    if not repeat and side_effects.would_repeat_calls(start.conversation):
        sentence = _("This agent cannot pick up where it stopped, so it may do again what its tools have already done.")
        raise Refused("would_repeat", sentence)
    return start.begin(trigger, follows=last).turn.uuid


def _last_turn(conversation: Conversation) -> Turn | None:
    found = Turn.objects.filter(messages__pk=branches.last_taken_id(conversation) or 0, messages__role="assistant")
    return next(iter(found.defer("draft", "history")), None)


def edit(
    user: Any,
    conversation_id: ConversationId,
    message_id: int,
    content: str,
    *,
    client_id: str | None = None,
    files: Sequence[FileId] | None = None,
    model: str | None = None,
    run_key: str | None = None,
) -> UUID | None:
    """Answer a new version of an earlier prompt, on a new branch. Without `files`, it keeps the old one's."""
    author = users.checked(user)
    found = access.find(author, conversation_id)
    if files is None:
        files = ids_in(found.messages.filter(pk=message_id).values_list("parts", flat=True).first() or [])
    fields = prompts.text_fields(content, has_files=bool(files)) | prompts.client_fields(author.user, client_id)
    try:
        return _branch_off(author, found, message_id, fields | {"run_key": run_key}, files, model)
    except (IntegrityError, Refused) as error:
        original = prompts.original_or_raise(error, author.user, found, fields)
        return original.turn.uuid if original.turn else None


def _branch_off(
    author: CheckedUser,
    found: Conversation,
    message_id: int,
    fields: dict[str, Any],
    files: Sequence[FileId],
    model: str | None,
) -> UUID:
    with starting(author, found, Cause.EDIT, model) as start:
        conversation = start.conversation
        check_idle(conversation)
        old = Message.objects.filter(conversation=conversation, pk=message_id, role="user").first()
        if old is None:
            raise denied()
        start.check_own(old.author_id)
        if old.is_note:
            raise Refused("conflict", _("A note cannot be edited."))
        if old.position is None:
            raise Refused("conflict", _("That message is not on the current branch."))
        if old.status == "queued" and jobs.awaits_decision(conversation):  # Its turn would decline what waits.
            raise Refused("conflict", _("The conversation is waiting for your approval or answer. Give that first."))
        # Its turn would also go ahead of the prompts that were queued before it.
        first_queued = (
            branches.queued(conversation).values_list("position", flat=True)[:1] if conversation.queued else []
        )
        check_only_own_leave(conversation, min([old.position, *filter(None, first_queued)]))
        fields = attach(start, fields, files)
        branches.cut(conversation, old.position)
        live = start.begin(Turn.Trigger.MESSAGE, prompt={**fields, "time_zone": old.time_zone, "page": old.page})
        branches.link_siblings(conversation, old.parent_id)
        return live.turn.uuid
