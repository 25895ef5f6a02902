"""The filters beside the admin's lists."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from chat_scopes.conf import conf
from chat_scopes.models import Conversation
from chat_scopes.policy import accounts
from chat_scopes.policy.scopes import all_kinds
from chat_scopes.service import feedback
from chat_scopes.store.figures import of_accounts
from chat_scopes.store.ratings import with_rating

MOST_CHOICES = 50


def account_choices(request: HttpRequest) -> list[str]:
    """The first accounts by name. Staff reach the others by a search, or from the overview."""
    named = of_accounts(Conversation.objects.exclude(account=""), accounts.visible_to(request)).order_by("account")
    return list(named.values_list("account", flat=True).distinct()[:MOST_CHOICES]) if conf().ACCOUNT else []


class AccountFilter(admin.SimpleListFilter):
    title = _("account")
    parameter_name = "account"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        # Django ignores a filter that has no choices, so the one that was asked for is always among them.
        return [(name, name) for name in sorted({*account_choices(request), self.value() or ""} - {""})]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        name = self.value()
        return of_accounts(queryset, [name]) if name else queryset


class KindFilter(admin.SimpleListFilter):
    title = _("kind")
    parameter_name = "kind"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [(kind.name, kind.label) for kind in all_kinds()]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(**{self.parameter_name: self.value()}) if self.value() else queryset


class StateFilter(KindFilter):
    title = _("state")
    parameter_name = "state"
    labels = {
        "streaming": _("Running"),
        "awaiting_approval": _("Awaiting approval"),
        "awaiting_answer": _("Awaiting an answer"),
        "complete": _("Idle"),
        "stopped": _("Stopped"),
        "failed": _("Failed"),
        "interrupted": _("Interrupted"),
    }

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return list(self.labels.items())


class FeedbackFilter(admin.SimpleListFilter):
    title = _("feedback")
    parameter_name = "feedback"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [("any", _("Any rating")), ("up", _("Good answer")), ("down", _("Bad answer"))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return with_rating(queryset, ratings_for(self.value())) if self.value() else queryset


def ratings_for(chosen: str | None) -> tuple[str, ...]:
    return (chosen,) if chosen in feedback.RATINGS else feedback.RATINGS
