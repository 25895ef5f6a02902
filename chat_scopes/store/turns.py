"""How a turn begins: under the conversation's lock, with a grant, and claimed by one runner."""

from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import Any
from uuid import UUID

from django.db.models import Func, IntegerField, QuerySet, Subquery
from django.dispatch import Signal

from chat_scopes.models import Conversation, Message, Turn
from chat_scopes.store import branches, files, leases, locking, members
from chat_scopes.store.database import after_commit
from chat_scopes.values.error_texts import ErrorText
from chat_scopes.values.errors import Refused
from chat_scopes.values.grants import Grant

Status, Trigger = Turn.Status, Turn.Trigger


@dataclass(frozen=True, kw_only=True)
class LiveTurn:
    """A turn that has begun, with all that a runner needs for it."""

    turn: Turn
    answer: Message
    # Both are missing when a runner has read a pending turn back from the database.
    prompt: Message | None = None
    grant: Grant | None = None


def live(conversation: Conversation) -> Turn | None:
    return next(iter(Turn.objects.filter(live_for=conversation).defer("draft", "history")), None)


def live_of(actor_id: Any) -> QuerySet[Turn]:
    return Turn.objects.filter(actor_id=actor_id, live_for__gt=0)


def is_of(actor_id: Any, workflow_id: UUID) -> bool:
    return Turn.objects.filter(uuid=workflow_id, actor=actor_id).exists()


def lock_and_count(conversation_id: int, actor_id: Any) -> tuple[Conversation, int]:
    """With one statement, lock a conversation and count the actor's live turns in all conversations."""
    count = live_of(actor_id).values(count=Func("pk", function="COUNT", output_field=IntegerField()))
    conversation = locking.lock_and_read(conversation_id, live_turns=Subquery(count))
    return conversation, vars(conversation)["live_turns"]


def begin_turn(
    conversation: Conversation,
    grant: Grant,
    trigger: Turn.Trigger,
    *,
    claim: bool,
    prompt: dict[str, Any] | None = None,
    follows: Turn | None = None,
    model: str | None = None,
    **fields: Any,
) -> LiveTurn:
    """Begin a turn in a locked conversation that has none, and add its empty answer.

    The turn takes its actor's messages at the front of the queue, and `prompt`, the fields of a new one. If it
    `follows` another, it carries on that turn's work instead, ahead of the queue. With `claim` it is running from the
    start, and the caller must run it. Otherwise it is pending. Without `model`, it keeps that of the turn that it
    follows, or else has its actor's last choice.
    """
    check_not_paused(conversation)
    if grant.user.pk != conversation.owner_id:
        fields["account"] = grant.account
    elif grant.account and not conversation.account:  # It began before `ACCOUNT` was set.
        conversation.account = grant.account
        conversation.save(update_fields=["account"])
    taken = _next_in_queue(conversation, grant.user.pk) if conversation.queued and not follows else {}
    if follows:
        fields |= {"scheduled": follows.scheduled, "origin_id": follows.origin_id or follows.pk}
    elif trigger == Trigger.MESSAGE:
        fields["scheduled"] = bool(prompt and prompt["scheduled"]) or any(taken.values())
    if grant.models:
        wishes = model, follows.model if follows else None, members.chosen_model(conversation, grant.user.pk)
        fields["model"] = grant.model_among(*wishes)
    # A new version lets subscriptions tell this turn's start from earlier changes of the same transaction.
    conversation.version += 1
    conversation.has_live_turn = True
    turn = Turn.objects.create(
        conversation=conversation,
        live_for_id=conversation.pk,  # Assigning the object would make the two refer to each other.
        actor_id=grant.user.pk,
        status=Status.RUNNING if claim else Status.PENDING,
        trigger=trigger,
        opened_version=conversation.version,
        lease_until=leases.renewed(),
        **fields,
    )
    if taken:
        Message.objects.filter(pk__in=taken).update(status="complete", turn=turn, version=conversation.version)
        conversation.queued -= len(taken)
    message = _add_prompt(conversation, grant, status="complete", turn=turn, **prompt) if prompt else None
    with branches.ahead_of_queue(conversation):
        answer = branches.append(conversation, role="assistant", status="streaming", turn=turn)
    return LiveTurn(turn=turn, answer=answer, prompt=message, grant=grant)


def check_not_paused(conversation: Conversation) -> None:
    if conversation.agent_paused:
        raise Refused("conflict", ErrorText("agent_paused"))


def enqueue(conversation: Conversation, grant: Grant, prompt: dict[str, Any]) -> Message:
    """Store a prompt behind the live turn of a locked conversation."""
    grant.queued_messages.check(conversation.queued)
    return _add_prompt(conversation, grant, status="queued", **prompt)


def add_note(conversation: Conversation, grant: Grant, note: dict[str, Any]) -> Message:
    """Store a message that no turn answers, at the end of a locked conversation."""
    conversation.may_have_notes = True
    members.mark_unread(conversation, except_for=grant.user.pk)
    return _add_prompt(conversation, grant, status="complete", is_note=True, **note)


def _add_prompt(conversation: Conversation, grant: Grant, **fields: Any) -> Message:
    prompt = branches.append(conversation, role="user", author_id=grant.user.pk, **fields)
    files.link(prompt)
    return prompt


def claim_pending(turn_id: int) -> LiveTurn | None:
    """Take a pending turn to run it. Returns None if it was claimed, stopped or ended already."""
    pending = Turn.objects.filter(pk=turn_id, status=Status.PENDING, stop_version=None)
    if not leases.write(pending, status=Status.RUNNING, lease_until=leases.renewed()):
        return None
    answers = Message.objects.filter(turn_id=turn_id, role="assistant").select_related("turn__conversation")
    answer = next(iter(answers), None)
    if answer is None or answer.turn is None:  # The conversation was cleared just now.
        return None
    return LiveTurn(turn=answer.turn, answer=answer)


def set_steered(conversation: Conversation, steered: bool) -> None:
    """For a locked conversation's live turn. Its answer gets the new version, so that every reader learns of it."""
    if Turn.objects.filter(live_for=conversation).exclude(steered=steered).update(steered=steered):
        Message.objects.filter(conversation=conversation, status="streaming").update(version=conversation.version)


def call_off_steering(conversation: Conversation) -> None:
    """After prompts have left the queue unanswered: with none left, the live turn has nothing to give way to."""
    if conversation.has_live_turn and not conversation.queued:
        set_steered(conversation, False)


def set_model(turn: Turn, name: str) -> None:
    leases.write(Turn.objects.filter(pk=turn.pk), model=name)
    turn.model = name


def send_signal(signal: Signal, turn: Turn, **fields: Any) -> None:
    ids = {"conversation_id": turn.conversation.uuid, "workflow_id": turn.uuid}
    after_commit(partial(signal.send_robust, Turn, **ids, **fields))


def _next_in_queue(conversation: Conversation, author_id: Any) -> dict[int, bool]:
    """The prompts at the front that are this author's and have one context, by id, and whether each was scheduled.

    A turn has one `page`, so a question about something else needs a turn of its own.
    """
    queue = branches.queued(conversation).values_list("pk", "scheduled", "author_id", "page", named=True)
    taken = takewhile(lambda row: (row.author_id, row.page or {}) == (author_id, queue[0].page or {}), queue)
    return {row.pk: row.scheduled for row in taken}
