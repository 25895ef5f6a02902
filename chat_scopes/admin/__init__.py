"""A read-only admin. It skips ownership, under Django's model permissions."""

from typing import TYPE_CHECKING, Any

from django.contrib import admin
from django.contrib.auth import get_permission_codename, get_user_model
from django.db.models import Count, OuterRef, QuerySet, Subquery, Sum
from django.db.models.functions import TruncDate
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.safestring import mark_safe
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from chat_scopes.models import Conversation, Message, Task, Usage
from chat_scopes.policy.scopes import all_kinds
from chat_scopes.rendering import render
from chat_scopes.service import stopping
from chat_scopes.store import transcript
from chat_scopes.values.timing import Schedule

TURNS_SHOWN = 100
TOTALS_SHOWN = 100
USERNAME = getattr(get_user_model(), "USERNAME_FIELD", "pk")

ModelAdmin = admin.ModelAdmin[Any] if TYPE_CHECKING else admin.ModelAdmin


class ReadOnly(ModelAdmin):  # type: ignore[valid-type,misc]
    show_full_result_count = False

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return bool(request.user.has_perm(f"chat_scopes.{get_permission_codename('view', self.opts)}"))

    def has_view_or_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_view_permission(request, obj)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """Another model's admin asks this before it deletes a user, and must not be refused."""
        page = request.resolver_match and request.resolver_match.url_name
        return obj is not None and not (page or "").startswith("chat_scopes_")


class KindFilter(admin.SimpleListFilter):
    title = _("kind")
    parameter_name = "kind"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [(kind.name, kind.name) for kind in all_kinds()]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(**{self.parameter_name: self.value()}) if self.value() else queryset


class StateFilter(KindFilter):
    title = _("state")
    parameter_name = "state"
    labels = {
        "streaming": _("Running"),
        "awaiting_approval": _("Awaiting approval"),
        "complete": _("Idle"),
        "stopped": _("Stopped"),
        "failed": _("Failed"),
        "interrupted": _("Interrupted"),
    }

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return list(self.labels.items())


@admin.register(Conversation)
class ConversationAdmin(ReadOnly):
    list_display = ("__str__", "owner", "kind", "scope_key", "state", "updated_at")
    list_filter = (KindFilter, StateFilter)
    list_select_related = ("owner",)
    search_fields = ("title", f"owner__{USERNAME}", "=scope_key", "uuid")
    ordering = ("-pk",)
    fields = ("uuid", "title", "owner", "kind", "scope_key", "state", "created_at", "updated_at")
    readonly_fields = fields
    actions = ("force_unlock",)

    def get_queryset(self, request: HttpRequest) -> Any:
        answers = Message.objects.filter(conversation=OuterRef("pk"), role="assistant", position__gte=0)
        return (
            super().get_queryset(request).annotate(state=Subquery(answers.order_by("-position").values("status")[:1]))
        )

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return obj is None and admin.ModelAdmin.has_change_permission(self, request)

    @admin.display(description=_("state"))
    def state(self, conversation: Any) -> Any:
        return StateFilter.labels.get(conversation.state, _("Empty"))

    @admin.action(description=_("Force unlock: stop the running turn"), permissions=["change"])
    def force_unlock(self, request: HttpRequest, queryset: QuerySet[Conversation]) -> None:
        reason = f"admin: {request.user.get_username()}"
        stopped = [row for row in queryset.filter(live_turn__isnull=False) if stopping.stop(row, reason)]
        for conversation in stopped:
            self.log_change(request, conversation, "Force unlock.")
        self.message_user(request, ngettext("%d turn stopped.", "%d turns stopped.", len(stopped)) % len(stopped))

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], **kwargs: Any) -> Any:
        conversation, before = kwargs["obj"], request.GET.get("before", "")
        page = transcript.page(conversation, int(before) if before.isdecimal() and len(before) < 10 else None)
        base = reverse("chat_scopes:home").rstrip("/")
        turns = conversation.turns.defer("history", "draft").prefetch_related("jobs__decided_by").order_by("-pk")
        context |= {
            "transcript": [(message, [_shown(part, base) for part in message.parts]) for message in page.results],
            "earlier": page.next,
            "turns": turns[:TURNS_SHOWN],
            "tokens": conversation.jobs.aggregate(input=Sum("input_tokens"), output=Sum("output_tokens")),
        }
        return super().render_change_form(request, context, **kwargs)


def _shown(part: Any, base: str) -> dict[str, Any]:
    return {**part, "html": mark_safe(render(part["text"], base))} if part["type"] == "text" else dict(part)


@admin.register(Usage)
class UsageAdmin(ReadOnly):
    list_display = ("created_at", "user", "kind", "type", "model", "input_tokens", "output_tokens", "count")
    list_filter = (KindFilter, ("created_at", admin.DateFieldListFilter))
    list_select_related = ("user",)
    search_fields = (f"user__{USERNAME}", "model")

    @admin.display(description=_("count"), ordering="estimated")
    def count(self, usage: Usage) -> Any:
        return _("estimated") if usage.estimated else _("reported")

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        response: Any = super().changelist_view(request, extra_context)
        if listing := getattr(response, "context_data", {}).get("cl"):
            rows = listing.queryset.annotate(day=TruncDate("created_at"))
            sums = {"requests": Count("pk"), "input": Sum("input_tokens"), "output": Sum("output_tokens")}
            response.context_data["totals"] = [
                (heading, rows.values_list(field).annotate(**sums).order_by(order)[:TOTALS_SHOWN])
                for heading, field, order in (
                    (_("user"), f"user__{USERNAME}", "-input"),
                    (_("kind"), "kind", "-input"),
                    (_("day"), "day", "-day"),
                )
            ]
        return response  # type: ignore[no-any-return]


@admin.register(Task)
class TaskAdmin(ReadOnly):
    list_display = ("__str__", "conversation__owner", "conversation", "schedule", "paused", "pause_reason", "failures")
    list_filter = ("paused",)
    list_select_related = ("conversation__owner",)
    search_fields = ("prompt", f"conversation__owner__{USERNAME}")
    fields = ("uuid", "conversation", "prompt", "schedule", "paused", "pause_reason", "failures", "created_at")
    readonly_fields = fields

    @admin.display(description=_("schedule"))
    def schedule(self, task: Task) -> str:
        return Schedule(task.time_zone, task.cron, task.run_at).in_words()
