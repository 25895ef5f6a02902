"""Keeps the admin's Save from undoing what the agent, or anybody else, has changed since the page was loaded."""

import json
import re
from collections import Counter
from contextlib import suppress
from copy import copy
from typing import TYPE_CHECKING, Any

from django.contrib import admin
from django.contrib.admin.options import TO_FIELD_VAR
from django.contrib.admin.utils import flatten_fieldsets, unquote
from django.core.exceptions import ValidationError
from django.db import router, transaction
from django.db.models import Case, Model, QuerySet, When
from django.forms import Form
from django.http import HttpRequest, QueryDict
from django.template.response import SimpleTemplateResponse
from django.utils.translation import gettext as _

from chat_scopes.admin import shown_values
from chat_scopes.admin.merging import Merge
from chat_scopes.admin.shown_values import Inline

Base = admin.ModelAdmin[Any] if TYPE_CHECKING else object


class SafeSavingMixin(Base):  # type: ignore[valid-type,misc]
    """A page posts a record of what it showed, and its Save is merged. A Save without a record is left to Django."""

    def changeform_view(self, request: Any, object_id: str | None = None, *args: Any, **kwargs: Any) -> Any:
        if object_id is None or "_saveasnew" in request.POST or not (merge := _begin_merge(request)):
            return super().changeform_view(request, object_id, *args, **kwargs)
        with transaction.atomic(using=router.db_for_write(self.model)):
            if (obj := self._locked_object(request, object_id)) is not None:
                merge.onto(*self._current_forms(request, obj))
                request.POST, request.chat_merge = merge.data, merge
            return super().changeform_view(request, object_id, *args, **kwargs)

    def get_form(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        form_class = super().get_form(request, *args, **kwargs)
        if not (problems := _problems(request)):
            return form_class

        class Refusing(form_class):  # type: ignore[misc,valid-type]
            def full_clean(self) -> None:
                super().full_clean()
                if self.is_bound:
                    self.add_error(None, problems)

        Refusing.base_fields = form_class.base_fields  # A subclass gets new fields, without what the host has set.
        return Refusing

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        response = super().render_change_form(request, context, *args, **kwargs)
        if context.get("original") is not None and isinstance(response, SimpleTemplateResponse):
            inlines = [
                Inline(inline.formset, inline.has_add_permission, inline.has_change_permission)
                for inline in context["inline_admin_formsets"]
            ]
            _add_record(request, response, context["adminform"].form, inlines)
        return response

    def changelist_view(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        """The same for `list_editable`, whose rows are merged like those of an inline."""
        merge = _begin_merge(request) if "_save" in request.POST and self.has_change_permission(request) else None
        if merge is None:
            response = super().changelist_view(request, *args, **kwargs)
        else:
            with transaction.atomic(using=router.db_for_write(self.model)):
                rows = self._current_rows(request)
                merge.onto(Form(), [Inline(rows, can_add=False, can_change=True)])
                request.POST, request.chat_merge = merge.data, merge
                response = super().changelist_view(request, *args, **kwargs)
        listing = (getattr(response, "context_data", None) or {}).get("cl")
        if formset := getattr(listing, "formset", None):
            if merge:  # Django pairs the posted rows with those that the list has now, which may be others.
                listing.result_list = list(rows.get_queryset())  # type: ignore[union-attr]
            _add_record(request, response, Form(), [Inline(formset, can_add=False, can_change=True)])
        return response

    def get_changelist_formset(self, request: HttpRequest, **kwargs: Any) -> Any:
        formset_class = super().get_changelist_formset(request, **kwargs)
        if not (problems := _problems(request)):
            return formset_class

        class Refusing(formset_class):  # type: ignore[misc,valid-type]
            def clean(self) -> None:
                raise ValidationError(problems)

        return Refusing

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

    def _current_rows(self, request: HttpRequest) -> Any:
        """An unbound formset of the list's posted rows that still exist, in their order and locked."""
        formset_class = self.get_changelist_formset(request)
        name = re.compile(rf"{re.escape(formset_class.get_default_prefix())}-\d+-{self.opts.pk.name}")
        keys = []
        for posted in filter(name.fullmatch, request.POST):
            with suppress(ValidationError):
                keys.append(self.opts.pk.to_python(request.POST[posted]))
        rows = self.get_queryset(request).filter(pk__in=keys)
        _lock(self.model, [row.pk for row in rows])
        places = [When(pk=key, then=place) for place, key in enumerate(keys)]
        return formset_class(queryset=rows.order_by(Case(*places, default=0)))


def _begin_merge(request: HttpRequest) -> Merge | None:
    if (shown := shown_values.load(request.POST.get("_chat_shown", ""))) is None:
        return None
    merge = Merge(request.POST.copy(), request.FILES, shown)
    if earlier := shown_values.load(request.POST.get("_chat_earlier", "")):
        merge.allow_for_back(earlier, request.POST.get("_chat_refilled", "").split())
    return merge


def _problems(request: HttpRequest) -> list[str]:
    merge = getattr(request, "chat_merge", None)
    if merge is None or not merge.conflicts:
        return []
    return [*merge.conflicts, _("Nothing was saved. Check the form, then save again to use the values that it shows.")]


def _add_record(request: HttpRequest, response: SimpleTemplateResponse, form: Any, inlines: list[Inline]) -> None:
    """Put the record into the page, with a template that extends whichever one the admin chose."""
    save_failed = form.is_bound or any(inline.formset.is_bound for inline in inlines)
    merge = getattr(request, "chat_merge", None)
    if save_failed and merge is None:
        return
    response.context_data = {
        **(response.context_data or {}),
        "chat_form_parent": response.resolve_template(response.template_name),
        "chat_shown": json.dumps(merge.current if merge else shown_values.record(form, inlines)),
        "chat_save_failed": save_failed,
    }
    response.template_name = "admin/chat_scopes/safe_saving.html"


def _lock(model: type[Model], keys: list[Any]) -> None:
    """Lock rows until the transaction ends. One in another database than the edited object's is not held."""
    with transaction.atomic(using=router.db_for_write(model), savepoint=False):
        list(QuerySet(model).select_for_update().filter(pk__in=keys).order_by("pk").values_list("pk"))
