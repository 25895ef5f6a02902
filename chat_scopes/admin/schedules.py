"""Scheduled tasks."""

from django.contrib import admin
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from chat_scopes.admin.base import USERNAME, ReadOnly
from chat_scopes.admin.filters import AccountFilter
from chat_scopes.models import Task
from chat_scopes.values.error_texts import translate
from chat_scopes.values.schedule_words import in_words
from chat_scopes.values.timing import Schedule


@admin.register(Task)
class TaskAdmin(ReadOnly):
    list_display = ("excerpt", "owner", "schedule", "paused", "reason", "failures", "conversation")
    list_filter = (AccountFilter, "paused")
    list_select_related = ("owner", "conversation")
    search_fields = ("prompt", f"owner__{USERNAME}")
    fields = ("uuid", "conversation", "prompt", "schedule", "paused", "reason", "failures", "created_at")
    readonly_fields = fields

    @admin.display(description=_("prompt"))
    def excerpt(self, task: Task) -> str:
        return Truncator(task.prompt).chars(80)

    @admin.display(description=_("schedule"))
    def schedule(self, task: Task) -> str:
        return in_words(Schedule(task.time_zone, task.cron, task.run_at))

    @admin.display(description=_("pause reason"))
    def reason(self, task: Task) -> str:
        return translate(task.pause_reason)
