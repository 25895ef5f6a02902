"""Pauses the agent, gives the conversation to a person, and takes it back. The conversation must be locked."""

from typing import Any

from django.utils import timezone

from chat_scopes.models import Conversation, HandOver, Message, Turn
from chat_scopes.store import endings, jobs, members, turns


def begin(conversation: Conversation, user_id: Any, reason: str) -> HandOver:
    """The calls that wait are declined. Queued prompts become notes, for the person to answer."""
    conversation.agent_paused, conversation.updated_at = True, timezone.now()
    jobs.decline_all(conversation)
    if conversation.queued:
        queued = Message.objects.filter(conversation=conversation, status="queued", position__isnull=False)
        queued.update(status="complete", is_note=True, version=conversation.version)
        conversation.queued, conversation.may_have_notes = 0, True
        turns.call_off_steering(conversation)
    _tell_readers(conversation)
    return HandOver.objects.create(conversation=conversation, requested_by_id=user_id, reason=reason)


def take(conversation: Conversation, hand_over: HandOver, user_id: Any) -> bool:
    """Returns False if it no longer waits."""
    if not HandOver.objects.filter(pk=hand_over.pk, taken_by=None).update(taken_by=user_id):
        return False
    if user_id != conversation.owner_id:
        members.put(conversation, user_id, "writer")
    _tell_readers(conversation)
    return True


def stop_agent(conversation: Conversation) -> Turn | None:
    """Flag the turn that would talk over a person, and return it."""
    return endings.ask_to_stop(conversation, "a person takes over")


def release(conversation: Conversation, user_id: Any) -> bool:
    """If this user has taken the conversation, it waits again. Returns whether they had."""
    taken = HandOver.objects.filter(conversation=conversation, taken_by=user_id)
    if not (conversation.agent_paused and taken.update(taken_by=None)):
        return False
    _tell_readers(conversation)
    return True


def end(conversation: Conversation) -> None:
    if conversation.agent_paused:
        HandOver.objects.filter(conversation=conversation).delete()
        conversation.agent_paused = False
        _tell_readers(conversation)


def _tell_readers(conversation: Conversation) -> None:
    conversation.team_version = conversation.version
