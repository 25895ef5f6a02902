"""Takes all that is one user's out of the conversations that they have shared, and leaves the rest whole."""

from typing import Any

from django.db.models import Q, QuerySet

from chat_scopes.models import (
    AnswerRating,
    Conversation,
    HandOver,
    Job,
    Member,
    Message,
    StoredFile,
    Summary,
    Task,
    Turn,
)
from chat_scopes.store import endings, jobs, members, turns
from chat_scopes.store.database import BATCH
from chat_scopes.store.deletion import delete_rows
from chat_scopes.store.locking import changing

USER_COLUMNS: dict[Any, str] = {
    Member: "user",
    Message: "author",
    Task: "owner",
    AnswerRating: "user",
    HandOver: "requested_by",
}


def decided_as_approver(user_id: Any) -> QuerySet[Job]:
    return Job.objects.filter(decided_by=user_id, approvers__isnull=False).exclude(turn__actor=user_id)


def shared_by(user_id: Any) -> set[int]:
    """The conversations in which others have had a part, and in which this user has a role or has left something."""
    found = set(Conversation.objects.filter(owner=user_id, team_version__gt=0).values_list("pk", flat=True))
    found.update(decided_as_approver(user_id).values_list("conversation_id", flat=True))
    for table, column in USER_COLUMNS.items():
        rows = table.objects.filter(conversation__team_version__gt=0, **{column: user_id})
        found.update(rows.values_list("conversation_id", flat=True).distinct())
    return found


def erase(conversation_id: int, user_id: Any) -> Conversation | None:
    """Returns None if the user owns it and no writer can take it over. It is then for the caller to delete."""
    with changing(conversation_id) as conversation:
        if conversation.owner_id == user_id and not _pass_on(conversation):
            return None
        members.remove(conversation, user_id)
        _erase_messages(conversation, user_id)
        _erase_decisions(conversation, user_id)
        asked = HandOver.objects.filter(conversation=conversation, requested_by=user_id)
        asked.update(requested_by=conversation.owner_id, reason="")
        for table, column in ((AnswerRating, "user"), (Task, "owner"), (StoredFile, "owner")):
            delete_rows(table.objects.filter(conversation=conversation, **{column: user_id}))
        return conversation


def _pass_on(conversation: Conversation) -> bool:
    heir = Member.objects.filter(conversation=conversation, role="writer").order_by("pk").first()
    if heir:
        conversation.owner_id, conversation.unread, conversation.thread_key = heir.user_id, heir.unread, None
        conversation.chosen_model = heir.chosen_model
        conversation.save(update_fields=["owner", "thread_key"])
        members.remove(conversation, heir.user_id)
    return heir is not None


def _erase_messages(conversation: Conversation, user_id: Any) -> None:
    messages = Message.objects.filter(conversation=conversation)
    theirs = messages.filter(Q(author=user_id) | Q(turn__actor=user_id))
    parents = dict(theirs.values_list("pk", "parent_id"))
    if not parents:
        return
    if not conversation.title_is_custom and not messages.filter(pk__lt=min(parents)).exists():
        conversation.title = ""  # It was made from their prompt.
    _forget_copies(conversation, min(parents))
    delete_rows(theirs)
    delete_rows(Turn.objects.filter(conversation=conversation, actor=user_id))
    _close_gaps(conversation, parents)


def _erase_decisions(conversation: Conversation, user_id: Any) -> None:
    """What they approved or denied stands, without their name and their reasons."""
    calls = list(decided_as_approver(user_id).filter(conversation=conversation))
    if told := [call.message_id or 0 for call in calls if call.denial_reason and not call.approved]:
        _forget_copies(conversation, min(told))
    rows = Job.objects.filter(pk__in=[call.pk for call in calls])
    rows.update(decided_by=None, denial_reason="")
    jobs.show(conversation, list(rows))


def _forget_copies(conversation: Conversation, first_id: int) -> None:
    """The states and summaries of turns after this message may quote what is erased. The transcript replaces them."""
    later = Message.objects.filter(conversation=conversation, role="assistant", pk__gt=first_id)
    if (live := turns.live(conversation)) and later.filter(turn=live).exists():
        endings.stop_now(conversation, live)  # Whoever its actor is, its model has been given those words.
    # A call cannot be run without its turn's state.
    jobs.decline(conversation, [call for call in jobs.waiting(conversation) if (call.message_id or 0) > first_id])
    Turn.objects.filter(pk__in=later.values("turn")).update(history="")
    delete_rows(Summary.objects.filter(conversation=conversation))


def _close_gaps(conversation: Conversation, erased_parents: dict[int, int | None]) -> None:
    messages = Message.objects.filter(conversation=conversation)
    kept = list(messages.only("parent_id", "position", "status").order_by("position"))
    for message in kept:
        while message.parent_id in erased_parents:
            message.parent_id = erased_parents[message.parent_id]
    branch = [message for message in kept if message.position is not None]
    for position, message in enumerate(branch):
        message.position = position
    messages.update(position=None)  # Positions are unique after each row's update.
    Message.objects.bulk_update(kept, ["parent_id", "position"], batch_size=BATCH // 5)
    Turn.objects.filter(conversation=conversation).update(summarised_through=None)
    conversation.head_id = branch[-1].pk if branch else None
    conversation.length, conversation.queued = len(branch), sum(message.status == "queued" for message in branch)
    conversation.epoch += 1
    messages.filter(status="streaming").update(version=conversation.version)  # It follows its readers' replay.
    turns.call_off_steering(conversation)
