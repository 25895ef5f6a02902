"""Runs turns, in this process or on a Celery worker, and sees that each one ends."""

from chat_scopes.runner.dispatch import finish, hand_over, let_go, run_here, stay_on
from chat_scopes.runner.work import HeadStart

__all__ = ["HeadStart", "finish", "hand_over", "let_go", "run_here", "stay_on"]
