"""Lifecycle signals, sent after commit, and the log that is built on them. The log gets no text of a user's."""

import logging
from typing import Any

from django.dispatch import Signal, receiver

__all__ = ["approval_requested", "feedback_changed", "hand_over_requested", "job_ended", "turn_ended", "turn_started"]

logger = logging.getLogger("chat_scopes")

turn_started = Signal()  # conversation_id, workflow_id
turn_ended = Signal()  # conversation_id, workflow_id, status, error
job_ended = Signal()  # conversation_id, workflow_id, job_id, type, state
feedback_changed = Signal()  # conversation_id, workflow_id, message_id, user, rating, comment
approval_requested = Signal()  # conversation_id, job_id, tool, requested_by, people
hand_over_requested = Signal()  # conversation_id, reason, requested_by, people

EVENTS = {turn_started: "turn started", turn_ended: "turn ended", job_ended: "job ended"}


@receiver(list(EVENTS))
def log(signal: Signal, sender: Any, **fields: Any) -> None:
    if logger.isEnabledFor(logging.INFO):
        details = " ".join(f"{name}={value}" for name, value in fields.items() if value is not None)
        logger.info("%s %s", EVENTS[signal], details, extra=fields)
