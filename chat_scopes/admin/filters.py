"""The filters beside the admin's lists."""

from typing import Any, get_args

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from chat_scopes.admin.base import USERNAME
from chat_scopes.conf import conf
from chat_scopes.models import Conversation, Turn
from chat_scopes.policy import accounts
from chat_scopes.policy.scopes import all_kinds
from chat_scopes.service import feedback
from chat_scopes.store.figures import failed, of_accounts
from chat_scopes.store.ratings import with_rating
from chat_scopes.values.shapes import ErrorReason
from chat_scopes.values.text import storable

MOST_CHOICES = 50


def account_choices(request: HttpRequest) -> list[str]:
    """The first accounts by name. Staff reach the others by a search, or from the overview."""
    named = of_accounts(Conversation.objects.exclude(account=""), accounts.visible_to(request)).order_by("account")
    return list(named.values_list("account", flat=True).distinct()[:MOST_CHOICES]) if conf().ACCOUNT else []


class ExactFilter(admin.SimpleListFilter):
    """Takes any value, as the overview's links give it. "" stands for rows that have none."""

    def offered(self, request: HttpRequest) -> list[str]:
        return []

    def narrow(self, queryset: QuerySet[Any], value: str) -> QuerySet[Any]:
        return queryset.filter(**{str(self.parameter_name): value})

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        # Django ignores a filter that has no choices, so the one that was asked for is always among them.
        names = {name for name in (*self.offered(request), self.value()) if name is not None}
        return [(name, name or "–") for name in sorted(names)]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        value = self.value()
        return queryset if value is None else self.narrow(queryset, storable(value))


class AccountFilter(ExactFilter):
    title = _("account")
    parameter_name = "account"

    def offered(self, request: HttpRequest) -> list[str]:
        return account_choices(request)

    def narrow(self, queryset: QuerySet[Any], value: str) -> QuerySet[Any]:
        return of_accounts(queryset, [value])


class UserFilter(ExactFilter):
    title = _("user")
    parameter_name = "user"

    def narrow(self, queryset: QuerySet[Any], value: str) -> QuerySet[Any]:
        return queryset.filter(**{f"user__{USERNAME}": value}) if value else queryset.filter(user=None)


class ModelFilter(ExactFilter):
    title = _("model")
    parameter_name = "model"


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
        "handed_over": _("Handed over"),
        "complete": _("Idle"),
        "stopped": _("Stopped"),
        "failed": _("Failed"),
        "interrupted": _("Interrupted"),
    }

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return list(self.labels.items())

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        """A failure counts whatever came after it, as in the overview. Other states are the last answer's."""
        if self.value() == "failed":
            return queryset.filter(pk__in=failed(Turn.objects.all()).values("conversation"))
        return super().queryset(request, queryset)


class FailureFilter(admin.SimpleListFilter):
    title = _("failure")
    parameter_name = "failure"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        reasons = sorted([*get_args(ErrorReason), "timeout", "interrupted"])
        return [("any", _("Any failure")), *((reason, reason) for reason in reasons)]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        reason = self.value()
        return failed(queryset, None if reason == "any" else storable(reason)) if reason else queryset


class RatingFilter(KindFilter):
    title = _("feedback")
    parameter_name = "rating"
    labels = {"up": _("Good answer"), "down": _("Bad answer")}

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return list(self.labels.items())


class FeedbackFilter(admin.SimpleListFilter):
    title = _("feedback")
    parameter_name = "feedback"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [("any", _("Any rating")), *RatingFilter.labels.items()]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return with_rating(queryset, ratings_for(self.value())) if self.value() else queryset


def ratings_for(chosen: str | None) -> tuple[str, ...]:
    return (chosen,) if chosen in feedback.RATINGS else feedback.RATINGS
