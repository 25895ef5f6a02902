"""Turns and rated answers: the rows behind the overview's counts. Each row leads to its conversation."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from chat_scopes.admin import overview
from chat_scopes.admin.base import USERNAME, Dependent
from chat_scopes.admin.conversations import name_of
from chat_scopes.admin.filters import AccountFilter, FailureFilter, RatingFilter
from chat_scopes.admin.periods import PeriodFilter
from chat_scopes.models import AnswerRating, Conversation, Turn
from chat_scopes.rendering.snippets import snippet
from chat_scopes.store import ratings
from chat_scopes.store.figures import failure_of
from chat_scopes.values.tracebacks import last_exception

SHOWN_CHARACTERS = 300


class InConversation(Dependent):
    """Staff see these rows for just the conversations that they may open."""

    depends_on = Conversation
    list_display_links = None

    class Media:
        css = {"all": ["chat_scopes_admin/conversation.css"]}

    def get_queryset(self, request: HttpRequest) -> Any:
        visible = self.admin_site.get_model_admin(Conversation).get_queryset(request)
        return super().get_queryset(request).filter(conversation__in=visible.values("pk"))

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """Django lets an address filter by any column, which would give away those that no page shows."""
        return lookup in ("start", "end", "account", "failure", "rating")

    def link(self, conversation: Conversation, place: str, text: str = "") -> str:
        """To a place on the conversation's page. Without a text, it shows the title."""
        page = reverse(
            "admin:chat_scopes_conversation_change", args=[conversation.pk], current_app=self.admin_site.name
        )
        return format_html('<a href="{}{}">{}</a>', page, place, _cut(text or name_of(conversation)))


@admin.register(Turn)
class TurnAdmin(InConversation):
    list_display = ("time", "place", "user", "wait", "outcome")
    list_filter = (PeriodFilter, FailureFilter, AccountFilter)
    list_select_related = ("conversation", "actor")
    search_fields = ("uuid", f"actor__{USERNAME}")
    ordering = ("-pk",)

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).defer("history", "draft")

    @admin.display(description=_("time"), ordering="created_at")
    def time(self, turn: Turn) -> Any:
        return turn.created_at

    @admin.display(description=_("conversation"))
    def place(self, turn: Turn) -> str:
        return self.link(turn.conversation, f"?turn={turn.pk}#turn-{turn.uuid}")

    @admin.display(description=_("user"))
    def user(self, turn: Turn) -> Any:
        return turn.actor

    @admin.display(description=_("Status"))
    def outcome(self, turn: Turn) -> str:
        failure = failure_of(turn.error_code, turn.error_reason)
        status = f"{turn.get_status_display()} ({failure})" if failure else turn.get_status_display()
        return _two_lines(status, _cut(last_exception(turn.error_cause)))

    @admin.display(description=_("first text"), ordering="first_text_ms")
    def wait(self, turn: Turn) -> str:
        return overview.seconds(turn.first_text_ms)


@admin.register(AnswerRating)
class RatingAdmin(InConversation):
    list_display = ("time", "verdict", "exchange", "remark")
    list_filter = (PeriodFilter, RatingFilter, AccountFilter)
    list_select_related = ("conversation", "message", "user")
    search_fields = ("comment", f"user__{USERNAME}")
    ordering = ("-rated_at",)

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).defer("message__parts", "message__folded_text", "message__folded_lookups")

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        listing = super().get_changelist_instance(request)
        ratings.with_prompts(listing.result_list)
        return listing

    @admin.display(description=_("time"), ordering="rated_at")
    def time(self, rated: AnswerRating) -> Any:
        return rated.rated_at

    @admin.display(description=_("feedback"))
    def verdict(self, rated: AnswerRating) -> str:
        return _two_lines(RatingFilter.labels[rated.rating], rated.user)

    @admin.display(description=_("prompt and answer"))
    def exchange(self, rated: Any) -> str:
        position = rated.message.position  # The transcript has only the current branch.
        place = "#feedback" if position is None else f"?before={position + 1}#message-{rated.message_id}"
        prompt = self.link(rated.conversation, place, rated.prompt)
        return _two_lines(prompt, snippet(rated.message.text, [], is_markdown=True))

    @admin.display(description=_("comment"))
    def remark(self, rated: AnswerRating) -> str:
        return rated.comment


def _cut(text: str) -> str:
    return Truncator(text).chars(SHOWN_CHARACTERS)


def _two_lines(first: Any, second: Any) -> str:
    return format_html('<div dir="auto">{}</div><div class="quiet" dir="auto">{}</div>', first, second)
