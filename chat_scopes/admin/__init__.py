"""An admin that reads, and can stop a turn or delete a conversation. It skips ownership, under model permissions."""

from django.contrib.admin import ModelAdmin

from chat_scopes.admin import conversations, schedules, usage  # noqa: F401 (importing them registers their pages)
from chat_scopes.admin.copilot import ChatAdminMixin
from chat_scopes.admin.scope_deletion import counting_conversations

__all__ = ["ChatAdminMixin"]

ModelAdmin.get_deleted_objects = counting_conversations(ModelAdmin.get_deleted_objects)  # type: ignore[method-assign]
