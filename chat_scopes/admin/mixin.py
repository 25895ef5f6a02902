"""What a host adds to its own admin class: the chat on the change page, and counts on the delete page."""

from collections import Counter, defaultdict
from typing import Any

from django.contrib.admin.utils import NestedObjects
from django.core import checks
from django.db import router
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.template.response import SimpleTemplateResponse
from django.utils.translation import gettext as _

from chat_scopes.admin.safe_saving import SafeSavingMixin
from chat_scopes.models import Message
from chat_scopes.policy import accounts
from chat_scopes.policy.scopes import kind_of, kind_of_model
from chat_scopes.web.element import launcher_context


class ChatAdminMixin(SafeSavingMixin):
    """List it before `ModelAdmin`. The chat shows only to staff whom the kind's `ACCESS` allows."""

    chat_kind: str | None = None  # Needed only when several kinds share the model.

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        response = super().render_change_form(request, context, *args, **kwargs)
        obj = context.get("original")
        if obj is None or context.get("is_popup") or not isinstance(response, SimpleTemplateResponse):
            return response
        if launcher := launcher_context(request, kind_of(obj, self.chat_kind), obj):
            # Ours extends whichever template the admin chose, so a host's own change form keeps working.
            response.context_data = {
                **(response.context_data or {}),
                "chat_parent": response.resolve_template(response.template_name),
                "chat_launcher": render_to_string("chat_scopes/launcher.html", launcher),
            }
            response.template_name = "admin/chat_scopes/copilot.html"
        return response

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Add the conversations that go too. Django does not find them, since no foreign key leads to their object."""
        listed, counts, permissions_needed, protected = super().get_deleted_objects(objs, request)
        cascade: Any = NestedObjects(using=router.db_for_write(self.model))
        cascade.collect(objs)
        added: Counter[str] = Counter()
        # Rows may be collected both as a proxy and as its model. Count them once.
        tables: defaultdict[Any, set[Any]] = defaultdict(set)
        for model, rows in cascade.model_objs.items():
            tables[model._meta.concrete_model] |= rows
        for table, rows in tables.items():
            about, owned = accounts.deleted_with(table, rows)
            if accounts.hides_any(request, about, owned):
                # Django then refuses to delete, and lists nothing of what would have gone.
                return [], {}, {_("chat conversations of other accounts")}, []
            added[_("related chat conversations, with their scheduled tasks")] += about.count()
            added[_("chat conversations, with their scheduled tasks")] += owned.count()
            added[_("chat messages")] += Message.objects.filter(conversation__in=owned).count()
        return listed, counts | {label: count for label, count in added.items() if count}, permissions_needed, protected

    def check(self, **kwargs: Any) -> list[checks.CheckMessage]:
        found: list[checks.CheckMessage] = super().check(**kwargs)
        try:
            kind_of_model(self.model, self.chat_kind)
        except LookupError as error:
            hint = "Wire the model in SCOPES. If several kinds share it, name one in the admin class's chat_kind."
            found.append(checks.Error(str(error), hint, obj=type(self), id="chat_scopes.E020"))
        except ValueError:  # The settings are not valid, which their own check reports.
            pass
        return found
