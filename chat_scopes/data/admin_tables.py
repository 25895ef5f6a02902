"""A table with `"ADMIN": True`, whose rows, fields, forms and permissions are those of its `ModelAdmin`."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from django import forms
from django.apps import apps
from django.contrib import admin
from django.contrib.admin.sites import all_sites
from django.contrib.admin.utils import flatten_fieldsets, quote
from django.contrib.messages.storage.base import BaseStorage
from django.core.exceptions import ImproperlyConfigured
from django.db.models import Model
from django.http import HttpRequest
from django.urls import NoReverseMatch, get_script_prefix, resolve, reverse

from chat_scopes.conf import TableSettings
from chat_scopes.data.tables import Table, allowed_by, each_once, type_of

if TYPE_CHECKING:
    from chat_scopes.data.catalog import Catalog

# A `ModelAdmin` gives these methods one object at a time, so a query cannot ask them.
DECIDE_ROWS = ("has_view_permission", "has_view_or_change_permission", "get_object")
DECIDE_FIELDS = ("get_fieldsets", "get_fields", "get_exclude")
# The agent opens no page, so it would miss a rule in the methods that serve one.
LIST_PAGE = ("changelist_view", "get_changelist", "get_changelist_instance")
FORM_PAGE = ("changeform_view", "_changeform_view", "render_change_form")
ACTION_PAGES = {
    "CHANGE": ("change_view", *FORM_PAGE),
    "ADD": ("add_view", "_add_view", *FORM_PAGE),
    "DELETE": ("delete_view", "_delete_view", "render_delete_form"),
}
ROUTES = {
    "changelist_view": "",
    "add_view": "add/",
    "change_view": "<path:object_id>/change/",
    "delete_view": "<path:object_id>/delete/",
}
# These hide nothing. The one rule in `UserAdmin.add_view` is in `AdminEditor.offers`.
KNOWN_MODULES = ("chat_scopes.", "django.contrib.auth.admin")


@dataclass(frozen=True, kw_only=True)
class AdminTable(Table):
    model_admin: Any
    request: HttpRequest


def model_admins(model: type[Model]) -> list[Any]:
    """The default site's, if it has one. Otherwise those of all the other sites."""
    sites = [admin.site] if admin.site.is_registered(model) else all_sites
    return [site.get_model_admin(model) for site in sites if site.is_registered(model)]


def unfollowed_rules(model_admin: Any, settings: TableSettings) -> Iterator[tuple[str, str]]:
    """Each rule that the agent cannot follow and that the settings do not stand in for, with what to do about it."""
    reading_pages = (*LIST_PAGE, *ACTION_PAGES["CHANGE"])
    method = _overridden(model_admin, (*DECIDE_ROWS, *reading_pages))
    if not settings.ACCESS and (method := method or _overridden(model_admin.admin_site, ("admin_view",))):
        hint = "Add ACCESS: a function that gives the rows which that method lets a user see."
        yield f"{method} cannot be applied to a query.", hint
    # Without a list of fields, the page shows those of the form.
    methods = DECIDE_FIELDS if model_admin.fields or model_admin.fieldsets else (*DECIDE_FIELDS, "get_form")
    if settings.FIELDS is None and (method := _overridden(model_admin, (*methods, *reading_pages))):
        hint = "Add FIELDS, and leave out any field that this method hides or locks on some rows."
        yield f"{method} may show each row other fields.", hint
    for key, pages in ACTION_PAGES.items():
        if not getattr(settings, key) and (method := _overridden(model_admin, pages)):
            hint = f"Add {key} with an ACCESS: a function that gives the rows on which that method allows it, if any."
            yield f"{method} is not run when the agent is to {key.lower()} a row.", hint


def admin_table(catalog: "Catalog", name: str, settings: TableSettings) -> AdminTable | None:
    """None if the admin would not show this user the model's list."""
    model = apps.get_model(settings.MODEL)
    (model_admin,) = model_admins(model)
    if unfollowed := next(unfollowed_rules(model_admin, settings), None):  # A server runs no system check.
        raise ImproperlyConfigured(" ".join(unfollowed))
    request = request_for(catalog.user, model_admin, "GET", "changelist")
    if not (model_admin.admin_site.has_permission(request) and model_admin.has_view_permission(request)):
        return None
    allowed = model_admin.get_queryset(request)
    if settings.ACCESS:
        allowed = allowed.filter(pk__in=each_once(model, allowed_by(settings.ACCESS, catalog.user, model)))
    row = next(iter(allowed.order_by()[:1]), None)
    shown = [
        field.name
        for field in _shown_fields(model_admin, request, row)
        if (catalog.declares(field.related_model) if field.many_to_many else type_of(field))
    ]
    # An annotation is on no page by its own name, so it is taken only if `FIELDS` has it.
    wanted = settings.FIELDS
    if wanted is None:
        wanted = [each for each in shown if not _may_vary_by_row(model_admin, request, each)]
    fields = [each for each in wanted if each in shown or each in allowed.query.annotations]
    return AdminTable(
        name=name, settings=settings, allowed=allowed, fields=tuple(fields), model_admin=model_admin, request=request
    )


def _overridden(owner: Any, methods: tuple[str, ...]) -> str | None:
    """The first of these methods, of a `ModelAdmin` or a site, that the host has written or has routed around."""
    bases = [base for base in owner.__class__.__mro__ if base not in (*admin.ModelAdmin.__mro__, admin.AdminSite)]
    own = {name for base in bases if not base.__module__.startswith(KNOWN_MODULES) for name in vars(base)}
    for method in methods:
        if method in own:
            return f"{owner.__class__.__name__}.{method}()"
        if method in ROUTES and "get_urls" in own and not _is_routed_to(owner, method):
            return f"{owner.__class__.__name__}.get_urls()"
    return None


def _is_routed_to(model_admin: Any, view: str) -> bool:
    """Whether this view still serves its URL, with only the site's own wrapper. Most hosts just add pages."""
    callbacks = (each.callback for each in model_admin.get_urls() if str(each.pattern) == ROUTES[view])
    return bool(getattr(next(callbacks, None), "__wrapped__", None) == getattr(model_admin, view))


def request_for(user: Any, model_admin: Any, method: str, page: str, *keys: Any) -> HttpRequest:
    """Stands for this user's visit to a page of the model. No middleware has seen it, and its messages go nowhere."""
    request: Any = HttpRequest()
    request.method, request.user, request.session, request.current_app = method, user, {}, model_admin.admin_site.name
    request._messages = BaseStorage(request)
    with suppress(NoReverseMatch):
        view = f"admin:{model_admin.opts.app_label}_{model_admin.opts.model_name}_{page}"
        request.path = unquote(reverse(view, args=list(map(quote, keys)), current_app=request.current_app))
        request.path_info = "/" + request.path.removeprefix(get_script_prefix())
        request.resolver_match = resolve(request.path_info)
    return request  # type: ignore[no-any-return]


def _may_vary_by_row(model_admin: Any, request: HttpRequest, name: str) -> bool:
    """Whether only `get_readonly_fields` puts this field on the page, which it may do for some rows alone."""
    listed = (*model_admin.readonly_fields, *model_admin.get_list_display(request))
    if model_admin.fields or model_admin.fieldsets or name in listed:
        return False
    if not _overridden(model_admin, ("get_readonly_fields",)):
        return False
    own = getattr(model_admin.form, "Meta", None)
    excluded = model_admin.exclude or getattr(own, "exclude", None) or ()
    return name in excluded or not model_admin.opts.get_field(name).editable


def _shown_fields(model_admin: Any, request: HttpRequest, row: Model | None) -> list[Any]:
    """The model's fields on the list and on this row's page, without passwords."""
    on_page = flatten_fieldsets(model_admin.get_fieldsets(request, row))
    inputs = model_admin.get_form(request, row, fields=on_page)(instance=row).fields  # `__init__` may set a widget.
    masked = [name for name, each in inputs.items() if isinstance(each.widget, forms.PasswordInput)]
    names = [*on_page, *model_admin.get_list_display(request)]
    return [
        field
        for field in (*model_admin.opts.concrete_fields, *model_admin.opts.many_to_many)
        if (field.name in names or field.attname in names) and field.name not in masked and "password" not in field.name
    ]
