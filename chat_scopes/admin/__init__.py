"""A read-only admin. It skips ownership, under Django's model permissions."""

from chat_scopes.admin import conversations, schedules, usage  # noqa: F401 (importing them registers their pages)
