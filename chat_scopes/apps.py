"""Connects the app's checks and signal receivers as Django loads it."""

import os
from contextlib import suppress
from functools import partial
from typing import Any

from django.apps import AppConfig, apps
from django.conf import settings
from django.contrib.auth import get_user_model
from django.contrib.auth.signals import user_logged_out
from django.core import checks
from django.core.signals import setting_changed
from django.db import connections
from django.db.models import Model
from django.db.models.signals import class_prepared, post_delete, pre_delete
from django.utils.autoreload import autoreload_started
from django.utils.translation import gettext_lazy as _

from chat_scopes.conf import conf

ADMIN_MIDDLEWARE = "chat_scopes.middleware.admin_accounts"


class ChatScopesConfig(AppConfig):
    name = "chat_scopes"
    verbose_name = _("Chat")
    default_auto_field = "django.db.models.BigAutoField"
    loaded_by_pid = os.getpid()  # A process with another id is a forked child.

    def ready(self) -> None:
        from chat_scopes.checks import check_database, check_server, check_settings
        from chat_scopes.store.files import discard_bytes
        from chat_scopes.upkeep.servers import start_with_the_server

        checks.register(check_settings, "chat_scopes")
        checks.register(check_server, "chat_scopes")
        checks.register(check_database, "chat_scopes")
        share_sqlite()
        post_delete.connect(discard_bytes, sender=self.get_model("StoredFile"))
        user_logged_out.connect(note_sign_out)
        class_prepared.connect(watch_deletes)  # A proxy may be defined later, such as in an admin.py.
        autoreload_started.connect(import_agents)
        setting_changed.connect(apply_settings)
        apply_settings(setting="CHAT_SCOPES")
        start_with_the_server()


def share_sqlite() -> None:
    """Let the host's views wait for SQLite's one write lock while turns write. The host's own options win.

    By default, a transaction that reads and then writes, as the admin's do, fails at once if a turn is writing.
    """
    from chat_scopes.models import database_alias

    connection = connections[database_alias()]
    if connection.vendor == "sqlite":
        options = connection.settings_dict["OPTIONS"]
        connection.settings_dict["OPTIONS"] = {"transaction_mode": "IMMEDIATE", "timeout": 20, **options}


def note_sign_out(user: Any, **kwargs: Any) -> None:
    """Have the user's open sockets checked. A failure is only logged, so it never keeps anyone signed in."""
    from chat_scopes.store import database, sign_outs

    if user is not None:
        database.after_commit(partial(sign_outs.note, user.pk))


def import_agents(**kwargs: Any) -> None:
    """Before `runserver` watches files. Its reloader crashes if an optional import fails on another thread."""
    from chat_scopes.upkeep import rounds

    with suppress(ValueError):  # The system checks say what is wrong.
        rounds.import_agents()


def apply_settings(*, setting: str, **kwargs: Any) -> None:
    if setting != "CHAT_SCOPES":
        return
    for model in apps.get_models():
        watch_deletes(model)
    with suppress(ValueError):  # The system checks say what is wrong.
        if conf().ADMIN_ACCOUNTS and ADMIN_MIDDLEWARE not in settings.MIDDLEWARE:
            settings.MIDDLEWARE = [*settings.MIDDLEWARE, ADMIN_MIDDLEWARE]


def watch_deletes(sender: type[Model], **kwargs: Any) -> None:
    """Listen for users and wired models only. Any receiver makes Django load rows before it deletes them."""
    from chat_scopes.middleware import refuse_other_accounts
    from chat_scopes.policy.scopes import kinds_of
    from chat_scopes.upkeep.cascades import forget_owner, forget_scope, note_scope

    if sender._meta.concrete_model is get_user_model()._meta.concrete_model:
        pre_delete.connect(refuse_other_accounts, sender=sender)
        pre_delete.connect(forget_owner, sender=sender)
    with suppress(LookupError, ValueError):  # The system checks say what is wrong.
        if kinds_of(sender):
            pre_delete.connect(refuse_other_accounts, sender=sender)
            pre_delete.connect(note_scope, sender=sender)
            post_delete.connect(forget_scope, sender=sender)
