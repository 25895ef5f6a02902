"""Conversations, each with its transcript, turns and files."""

import re
from typing import Any
from uuid import UUID

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import Case, Count, OuterRef, QuerySet, Subquery, Sum, Value, When
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.urls import URLPattern, path
from django.utils.safestring import mark_safe
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from chat_scopes.admin.base import USERNAME, ReadOnly, is_chat_page
from chat_scopes.admin.filters import AccountFilter, FeedbackFilter, KindFilter, StateFilter, ratings_for
from chat_scopes.models import Conversation, HandOver, Job, Member, Message, Task, Turn
from chat_scopes.policy import roles
from chat_scopes.rendering import cards, data_cards, render
from chat_scopes.service import feedback, file_transfers, sharing, stopping, taking_over
from chat_scopes.store import deletion, transcript
from chat_scopes.store.figures import failed
from chat_scopes.store.ratings import with_prompts, with_rating
from chat_scopes.transports.downloads import export_response, file_response
from chat_scopes.values import privacy
from chat_scopes.values.addresses import address
from chat_scopes.values.errors import Refused
from chat_scopes.values.file_contents import notice_of
from chat_scopes.values.tracebacks import last_exception
from chat_scopes.web import assets

TURNS_SHOWN = 100
# Ids are searched only for 8 hex digits or more. A shorter query, such as the scope key 11, would match most UUIDs.
PART_OF_A_UUID = re.compile("[0-9a-f]{8}", re.IGNORECASE)
A_UUID = re.compile("[0-9a-f]{8}(?:-?[0-9a-f]{4}){4}[0-9a-f]{8}", re.IGNORECASE)


@admin.register(Conversation)
class ConversationAdmin(ReadOnly):
    list_display = ("name", "owner", "account", "kind_label", "scope_key", "state", "failures", "updated_at")
    list_filter = (AccountFilter, KindFilter, StateFilter, FeedbackFilter)
    list_select_related = ("owner",)
    search_fields = ("title", f"owner__{USERNAME}", "=scope_key", "=account")
    ordering = ("-pk",)
    fields = ("uuid", "title", "owner", "account", "kind_label", "scope_key", "state", "created_at", "updated_at")
    readonly_fields = fields
    actions = ("force_unlock", "stop_sharing", "hand_back", "export_feedback")

    class Media:
        css = {"all": ["chat_scopes_admin/conversation.css"]}
        js = ["chat_scopes_admin/cards.js"]

    def get_search_fields(self, request: HttpRequest) -> Any:
        may_be_id = PART_OF_A_UUID.search(request.GET.get("q", ""))
        return (*self.search_fields, "uuid") if may_be_id else self.search_fields

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Any], search_term: str) -> Any:
        """The id of a turn or a job finds its conversation, also within a line that was copied from the log."""
        found, may_repeat = super().get_search_results(request, queryset, search_term)
        if ids := A_UUID.findall(search_term):
            for table in (Turn, Job):
                found |= queryset.filter(
                    pk__in=list(table.objects.filter(uuid__in=ids).values_list("conversation", flat=True))
                )
        return found, may_repeat

    def get_queryset(self, request: HttpRequest) -> Any:
        answers = Message.objects.filter(conversation=OuterRef("pk"), role="assistant", position__gte=0)
        failures = (
            failed(Turn.objects.filter(conversation=OuterRef("pk"))).values("conversation").annotate(n=Count("pk"))
        )
        last = Subquery(answers.order_by("-position").values("status")[:1])
        state = Case(When(agent_paused=True, then=Value("handed_over")), default=last)
        return super().get_queryset(request).annotate(state=state, failures=Subquery(failures.values("n")))

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        """Headings, breadcrumbs and the question before a deletion name it by its title."""
        conversation = super().get_object(request, object_id, from_field)
        if conversation and self.has_view_permission(request):
            conversation.shown_as = name_of(conversation)
        return conversation

    def log_deletions(self, request: HttpRequest, queryset: Any) -> Any:
        """The log gets only the id, since it outlives an erasure."""
        return super().log_deletions(request, [Conversation(pk=row.pk, uuid=row.uuid) for row in queryset])

    def has_unshare_permission(self, request: HttpRequest) -> bool:
        return self.has_change_permission(request) and bool(roles.kinds_with_members())

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return obj is None and admin.ModelAdmin.has_change_permission(self, request)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        if is_chat_page(request):
            return self.has_view_permission(request) and admin.ModelAdmin.has_delete_permission(self, request)
        return super().has_delete_permission(request, obj)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Count what goes, where Django would load and list every message, turn and job."""
        counts = {
            Conversation._meta.verbose_name_plural: len(objs),
            _("messages"): Message.objects.filter(conversation__in=list(objs)).count(),
            Task._meta.verbose_name_plural: Task.objects.filter(conversation__in=list(objs)).count(),
        }
        return [f"{name_of(row)} ({row.owner})" for row in objs], counts, set(), []

    def delete_model(self, request: HttpRequest, obj: Conversation) -> None:
        deletion.remove(Conversation.objects.filter(pk=obj.pk))

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Conversation]) -> None:
        deletion.remove(queryset)

    @admin.display(description=_("conversation"))
    def name(self, conversation: Conversation) -> str:
        return name_of(conversation)

    @admin.display(description=_("Failures"))
    def failures(self, conversation: Any) -> Any:
        return conversation.failures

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

    @admin.action(description=_("Stop sharing: remove all members but the owner"), permissions=["unshare"])
    def stop_sharing(self, request: HttpRequest, queryset: QuerySet[Conversation]) -> None:
        members = list(Member.objects.filter(conversation__in=queryset.values("pk")).select_related("conversation"))
        for member in members:
            sharing.set_role(member.conversation, member.user_id, None)
        for conversation in {member.conversation for member in members}:
            self.log_change(request, conversation, "Stopped sharing.")
        self.message_user(request, ngettext("%d member removed.", "%d members removed.", len(members)) % len(members))

    @admin.action(description=_("Hand back to the agent"), permissions=["unshare"])
    def hand_back(self, request: HttpRequest, queryset: QuerySet[Conversation]) -> None:
        paused = list(queryset.filter(agent_paused=True))
        for conversation in paused:
            taking_over.hand_back(conversation)
            self.log_change(request, conversation, "Handed back to the agent.")
        self.message_user(request, _("Handed back: %d.") % len(paused))

    @admin.action(description=_("Export rated answers as JSON Lines"), permissions=["view"])
    def export_feedback(self, request: HttpRequest, queryset: QuerySet[Conversation]) -> StreamingHttpResponse | None:
        """While the list is filtered by one rating, only the answers with that rating are exported."""
        ratings = ratings_for(request.GET.get(FeedbackFilter.parameter_name))
        if not with_rating(queryset, ratings).exists():
            self.message_user(request, _("None of these conversations has a rated answer."), messages.WARNING)
            return None
        return export_response(request, feedback.export_rated(queryset, ratings))

    def get_urls(self) -> list[Any]:
        view = self.admin_site.admin_view(self.file_view)
        route: URLPattern = path("<int:pk>/files/<uuid:file_id>/", view, name="chat_scopes_conversation_file")
        return [route, *super().get_urls()]

    def file_view(self, request: HttpRequest, pk: int, file_id: UUID) -> HttpResponseBase:
        """Serve a file of this conversation to staff. The file's own address serves only its owner."""
        conversation = self.get_object(request, str(pk))
        if not self.has_view_permission(request, conversation):
            raise PermissionDenied
        if conversation is None:
            raise Http404
        file = get_object_or_404(conversation.files, uuid=file_id)
        try:
            return file_response(request, file_transfers.open_stored(file, thumbnail="thumbnail" in request.GET))
        except Refused as refusal:
            status = 503 if refusal.status == "unavailable" else 404
            return HttpResponse(refusal.message, content_type="text/plain; charset=utf-8", status=status)

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], **kwargs: Any) -> Any:
        conversation = kwargs["obj"]
        conversation.reader = privacy.UNFILTERED
        page = transcript.page(conversation, _number(request, "before"))
        page = cards.page_with_cards(page, cards.tools_of(conversation.kind))
        base = address("home").rstrip("/")
        turns = conversation.turns.defer("history", "draft").prefetch_related("jobs__decided_by").order_by("-pk")
        if last_turn := _number(request, "turn"):  # The list of turns links to any, however old.
            turns = turns.filter(pk__lte=last_turn)
        context |= {
            "transcript": [(message, [_shown(part, base) for part in message.parts]) for message in page.results],
            "rated": with_prompts(
                conversation.ratings.select_related("message", "user").order_by("-rated_at")[:TURNS_SHOWN]
            ),
            "members": sharing.members_of(conversation) if conversation.member_count else [],
            "hand_over": conversation.agent_paused and HandOver.objects.filter(conversation=conversation).first(),
            "card_stylesheets": [url for url in (assets.bundle().url("lazy/card.css"), cards.stylesheet_url()) if url],
            "data_stylesheet": assets.bundle().url("lazy/data-card.css"),
            "earlier": page.next,
            "turns": [(turn, last_exception(turn.error_cause)) for turn in turns[:TURNS_SHOWN]],
            "tokens": conversation.jobs.aggregate(input=Sum("input_tokens"), output=Sum("output_tokens")),
        }
        return super().render_change_form(request, context, **kwargs)


def name_of(conversation: Conversation) -> str:
    return conversation.title or str(_("Untitled chat"))


def _number(request: HttpRequest, name: str) -> int | None:
    given = request.GET.get(name, "")
    return int(given) if given.isdecimal() and len(given) < 19 else None


def _shown(part: Any, base: str) -> dict[str, Any]:
    if part["type"] == "file":
        return {**part, "note": notice_of(part)}
    if part["type"] == "text":
        return {**part, "html": mark_safe(render(part["text"], base))}
    return {**part, "is_data_card": (part.get("html") or "").startswith(data_cards.OPENING)}
