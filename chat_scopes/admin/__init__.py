"""An admin that reads, with a few actions such as stopping a turn. It skips ownership, under model permissions."""

from chat_scopes.admin import answers, conversations, schedules, usage  # noqa: F401 (importing them registers their pages)
from chat_scopes.admin.mixin import ChatAdminMixin

__all__ = ["ChatAdminMixin"]
