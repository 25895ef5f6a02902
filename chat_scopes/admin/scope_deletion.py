"""Makes the admin's "Are you sure?" page count the conversations that go with the objects being deleted.

A conversation has no foreign key to its object, so Django does not find it. The object may go by a cascade from any
model, and the admin has no site-wide hook for this page, so `ModelAdmin.get_deleted_objects` itself is wrapped.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.apps import apps
from django.contrib.admin.utils import NestedObjects
from django.db import router
from django.http import HttpRequest
from django.utils.translation import gettext as _

from chat_scopes.models import Conversation
from chat_scopes.policy.scopes import kinds_of, model_kinds


def counting_conversations(get_deleted_objects: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(get_deleted_objects)
    def wrapper(self: Any, objs: Any, request: HttpRequest) -> Any:
        listed, counts, permissions_needed, protected = get_deleted_objects(self, objs, request)
        has_scopes = any(model._meta.verbose_name_plural in counts for model in apps.get_models() if kinds_of(model))
        if has_scopes and (count := _count_conversations(list(objs))):
            counts[_("related chat conversations, with their scheduled tasks")] = count
        return listed, counts, permissions_needed, protected

    return wrapper


def _count_conversations(objects: list[Any]) -> int:
    collector: Any = NestedObjects(using=router.db_for_write(type(objects[0])))
    collector.collect(objects)
    count = 0
    for kind in model_kinds():
        keys = [
            str(row.pk)
            for model, rows in collector.model_objs.items()
            if model._meta.concrete_model is kind.model._meta.concrete_model
            for row in rows
        ]
        count += Conversation.objects.filter(kind=kind.name, scope_key__in=keys).count()
    return count
