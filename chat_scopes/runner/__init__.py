"""Runs turns, in this process or on a Celery worker, and sees that each one ends."""

from chat_scopes.runner.dispatch import finish, hand_over, run_here, stay_on

__all__ = ["finish", "hand_over", "run_here", "stay_on"]
