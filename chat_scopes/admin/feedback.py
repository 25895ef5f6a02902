"""The filter and the export for conversations whose answers were rated."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, StreamingHttpResponse
from django.utils.translation import gettext_lazy as _

from chat_scopes.models import Conversation
from chat_scopes.service import feedback
from chat_scopes.transports.downloads import export_response


class FeedbackFilter(admin.SimpleListFilter):
    title = _("feedback")
    parameter_name = "feedback"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [("any", _("Any rating")), ("up", _("Good answer")), ("down", _("Bad answer"))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return feedback.with_rating(queryset, _ratings(self.value())) if self.value() else queryset


@admin.action(description=_("Export rated answers as JSON Lines"), permissions=["view"])
def export_feedback(
    model_admin: Any, request: HttpRequest, queryset: QuerySet[Conversation]
) -> StreamingHttpResponse | None:
    """While the list is filtered by one rating, only the answers with that rating are exported."""
    ratings = _ratings(request.GET.get(FeedbackFilter.parameter_name))
    if not feedback.with_rating(queryset, ratings).exists():
        model_admin.message_user(request, _("None of these conversations has a rated answer."), messages.WARNING)
        return None
    return export_response(request, feedback.export_rated(queryset, ratings))


def _ratings(chosen: str | None) -> tuple[str, ...]:
    return (chosen,) if chosen in feedback.RATINGS else feedback.RATINGS
