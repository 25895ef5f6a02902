from typing import Any

from django.apps import AppConfig, apps
from django.core import checks
from django.core.signals import setting_changed
from django.db.models import Model
from django.db.models.signals import post_delete
from django.utils.translation import gettext_lazy as _


class ChatScopesConfig(AppConfig):
    name = "chat_scopes"
    verbose_name = _("Chat")
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from chat_scopes.checks import check_server, check_settings

        checks.register(check_settings, "chat_scopes")
        checks.register(check_server, "chat_scopes")
        setting_changed.connect(watch_scopes)
        watch_scopes(setting="CHAT_SCOPES")


def watch_scopes(*, setting: str, **kwargs: Any) -> None:
    """Listen to the wired models only: a receiver for all would take fast deletes from the whole site."""
    from chat_scopes.policy.scopes import kinds_of

    for model in apps.get_models() if setting == "CHAT_SCOPES" else ():
        try:
            wired = kinds_of(model)
        except (LookupError, ValueError):  # The system checks say what is wrong.
            return
        if wired:
            post_delete.connect(forget_scope, sender=model)


def forget_scope(sender: type[Model], instance: Model, **kwargs: Any) -> None:
    from chat_scopes.models import Conversation
    from chat_scopes.policy.scopes import all_kinds
    from chat_scopes.service.conversations import remove

    # Django signals for each table that loses a row, so a child's deletion with `keep_parents` spares the parent's.
    kinds = [kind.name for kind in all_kinds() if kind.model._meta.concrete_model is sender._meta.concrete_model]
    remove(Conversation.objects.filter(kind__in=kinds, scope_key=str(sender._meta.pk.to_python(instance.pk))))
