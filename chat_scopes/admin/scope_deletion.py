"""Makes the admin's "Are you sure?" page count the conversations that go with the objects being deleted.

If one of them is in an account that this member of staff may not see, the deletion is refused.

Django does not find them, since `upkeep.cascades` deletes them. An object or a user may go by a cascade from any
model, and the admin has no site-wide hook for this page, so `ModelAdmin.get_deleted_objects` itself is wrapped.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.apps import apps
from django.contrib.admin.utils import NestedObjects
from django.contrib.auth import get_user_model
from django.db import router
from django.db.models import Model, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _

from chat_scopes.admin.accounts import visible_accounts
from chat_scopes.models import Conversation, Message
from chat_scopes.policy.scopes import kinds_of, model_kinds


def counting_conversations(get_deleted_objects: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(get_deleted_objects)
    def wrapper(self: Any, objs: Any, request: HttpRequest) -> Any:
        listed, counts, permissions_needed, protected = get_deleted_objects(self, objs, request)
        touched = [model for model in apps.get_models() if issubclass(model, get_user_model()) or kinds_of(model)]
        if any(model._meta.verbose_name_plural in counts for model in touched):
            about, owned = _conversations(list(objs))
            if any(_holds_hidden(conversations, request) for conversations in (*about, owned)):
                # Django then refuses to delete, and lists nothing of what would have gone.
                return [], {}, {_("chat conversations of other accounts")}, []
            if count := sum(conversations.count() for conversations in about):
                counts[_("related chat conversations, with their scheduled tasks")] = count
            if count := owned.count():
                counts[_("chat conversations, with their scheduled tasks")] = count
                counts[_("chat messages")] = Message.objects.filter(conversation__in=owned).count()
        return listed, counts, permissions_needed, protected

    return wrapper


def _conversations(objects: list[Any]) -> tuple[list[QuerySet[Conversation]], QuerySet[Conversation]]:
    """The conversations that would go: those about the deleted objects of each kind, and those of deleted users."""
    collector: Any = NestedObjects(using=router.db_for_write(type(objects[0])))
    collector.collect(objects)

    def keys(wanted: type[Model]) -> list[Any]:
        tables = collector.model_objs.items()
        table = wanted._meta.concrete_model
        return [row.pk for model, rows in tables if model._meta.concrete_model is table for row in rows]

    about = [
        Conversation.objects.filter(kind=kind.name, scope_key__in=[str(key) for key in keys(kind.model)])
        for kind in model_kinds()
    ]
    return about, Conversation.objects.filter(owner__in=keys(get_user_model()))


def _holds_hidden(conversations: QuerySet[Conversation], request: HttpRequest) -> bool:
    visible = visible_accounts(request)
    return visible is not None and conversations.exclude(account__in=visible).exists()
