"""An admin that reads, and can stop a turn or delete a conversation. It skips ownership, under model permissions."""

from chat_scopes.admin import answers, conversations, schedules, usage  # noqa: F401 (importing them registers their pages)
from chat_scopes.admin.mixin import ChatAdminMixin

__all__ = ["ChatAdminMixin"]
