"""Keeps a change form's Save from undoing what the agent, or anybody else, has changed since the page was loaded."""

import json
from collections import Counter
from copy import copy
from typing import TYPE_CHECKING, Any

from django.contrib import admin
from django.contrib.admin.options import TO_FIELD_VAR
from django.contrib.admin.utils import flatten_fieldsets, unquote
from django.db import router, transaction
from django.db.models import Model, QuerySet
from django.http import HttpRequest, QueryDict
from django.utils.translation import gettext as _

from chat_scopes.admin import shown_values
from chat_scopes.admin.merging import Merge
from chat_scopes.admin.shown_values import Inline

Base = admin.ModelAdmin[Any] if TYPE_CHECKING else object


class SafeSavingMixin(Base):  # type: ignore[valid-type,misc]
    """The page must post what `shown_record` gives as `_chat_shown`. A Save without it is left to Django."""

    def changeform_view(self, request: Any, object_id: str | None = None, *args: Any, **kwargs: Any) -> Any:
        shown = shown_values.load(request.POST.get("_chat_shown", ""))
        if object_id is None or shown is None or "_saveasnew" in request.POST:
            return super().changeform_view(request, object_id, *args, **kwargs)
        with transaction.atomic(using=router.db_for_write(self.model)):
            if (obj := self._locked_object(request, object_id)) is not None:
                merge = Merge(request.POST.copy(), request.FILES, shown)
                if earlier := shown_values.load(request.POST.get("_chat_earlier", "")):
                    merge.allow_for_back(earlier, request.POST.get("_chat_refilled", "").split())
                merge.onto(*self._current_forms(request, obj))
                request.POST, request.chat_merge = merge.data, merge
            return super().changeform_view(request, object_id, *args, **kwargs)

    def get_form(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        form_class = super().get_form(request, *args, **kwargs)
        merge = getattr(request, "chat_merge", None)
        return _refusing(form_class, merge.conflicts) if merge and merge.conflicts else form_class

    def _locked_object(self, request: HttpRequest, object_id: str) -> Any:
        """The object, if the user may change it. The lock keeps a tool from writing between our check and the save."""
        to_field = request.POST.get(TO_FIELD_VAR, request.GET.get(TO_FIELD_VAR))
        if to_field and not self.to_field_allowed(request, to_field):
            return None
        obj = self.get_object(request, unquote(object_id), to_field)
        if obj is None or not self.has_change_permission(request, obj):
            return None
        _lock(self.model, [obj.pk])
        return self.get_object(request, unquote(object_id), to_field)

    def _current_forms(self, posted: HttpRequest, obj: Model) -> tuple[Any, list[Inline]]:
        """The unbound forms that the admin would build for a new page, with their rows locked."""
        request = copy(posted)
        request.method, request.POST = "GET", QueryDict()
        form_class = self.get_form(
            request, obj, change=True, fields=flatten_fieldsets(self.get_fieldsets(request, obj))
        )
        inlines, seen = [], Counter[str]()
        for formset_class, inline in self.get_formsets_with_inlines(request, obj):
            prefix = formset_class.get_default_prefix()
            seen[prefix] += 1
            if seen[prefix] > 1 or not prefix:
                prefix = f"{prefix}-{seen[prefix]}"
            options = self.get_formset_kwargs(request, obj, inline, prefix)
            _lock(inline.model, [row.pk for row in formset_class(**options).get_queryset()])
            can_add, can_change = inline.has_add_permission(request, obj), inline.has_change_permission(request, obj)
            inlines.append(Inline(formset_class(**options), can_add, can_change))
        return form_class(instance=obj), inlines


def shown_record(request: HttpRequest, context: dict[str, Any]) -> str:
    """The record of what a change page shows, from its template's context."""
    form = context["adminform"].form
    if form.is_bound:  # The Save has failed. What it posted has been merged onto the current values.
        merge = getattr(request, "chat_merge", None)
        return json.dumps(merge.current) if merge else ""
    inlines = [
        Inline(inline.formset, inline.has_add_permission, inline.has_change_permission)
        for inline in context["inline_admin_formsets"]
    ]
    return json.dumps(shown_values.record(form, inlines))


def _lock(model: type[Model], keys: list[Any]) -> None:
    list(QuerySet(model).select_for_update().filter(pk__in=keys).order_by("pk").values_list("pk"))


def _refusing(form_class: Any, conflicts: list[str]) -> Any:
    class Refusing(form_class):  # type: ignore[misc]
        def full_clean(self) -> None:
            super().full_clean()
            if self.is_bound:
                advice = _("Nothing was saved. Check the form, then save again to use the values that it shows.")
                self.add_error(None, [*conflicts, advice])

    Refusing.base_fields = form_class.base_fields  # A subclass gets new fields, without what the host has set on them.
    return Refusing
