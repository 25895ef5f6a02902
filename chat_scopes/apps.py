from functools import partial
from typing import Any

from django.apps import AppConfig, apps
from django.contrib.auth.signals import user_logged_out
from django.core import checks
from django.core.signals import setting_changed
from django.db import router, transaction
from django.db.models import Model
from django.db.models.signals import post_delete
from django.utils.autoreload import autoreload_started
from django.utils.translation import gettext_lazy as _


class ChatScopesConfig(AppConfig):
    name = "chat_scopes"
    verbose_name = _("Chat")
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from chat_scopes.checks import check_database, check_server, check_settings
        from chat_scopes.runtime.private_apis import steady_reloader
        from chat_scopes.store.files import discard_bytes

        checks.register(check_settings, "chat_scopes")
        checks.register(check_server, "chat_scopes")
        checks.register(check_database, "chat_scopes")
        autoreload_started.connect(steady_reloader)
        post_delete.connect(discard_bytes, sender=self.get_model("StoredFile"))
        user_logged_out.connect(note_sign_out)
        setting_changed.connect(watch_scopes)
        watch_scopes(setting="CHAT_SCOPES")


def note_sign_out(user: Any, **kwargs: Any) -> None:
    """Have the user's open sockets checked. A failure is only logged, so it never keeps anyone signed in."""
    from chat_scopes.store import database, sign_outs

    if user is not None:
        database.after_commit(partial(sign_outs.note, user.pk))


def watch_scopes(*, setting: str, **kwargs: Any) -> None:
    """Listen for deletes of the wired models only. Any receiver makes Django load rows before it deletes them."""
    from chat_scopes.policy.scopes import kinds_of

    for model in apps.get_models() if setting == "CHAT_SCOPES" else ():
        try:
            wired = kinds_of(model)
        except (LookupError, ValueError):  # The system checks say what is wrong.
            return
        if wired:
            post_delete.connect(forget_scope, sender=model)


def forget_scope(sender: type[Model], instance: Model, using: str, **kwargs: Any) -> None:
    """Delete the conversations about an object that was deleted."""
    from chat_scopes.models import database_alias
    from chat_scopes.policy.scopes import model_kinds
    from chat_scopes.service.conversations import remove_about

    if using != router.db_for_write(sender):  # It was a copy, such as in an archive, and the object lives on.
        return
    # Django sends this for each table that loses a row, so deleting a child with `keep_parents` spares the parent's.
    kinds = [kind.name for kind in model_kinds() if kind.model._meta.concrete_model is sender._meta.concrete_model]
    remove = partial(remove_about, kinds, str(sender._meta.pk.to_python(instance.pk)))
    if using == database_alias():
        remove()
    else:  # Our database would not roll back with the object's, so wait until the object is really gone.
        transaction.on_commit(remove, using=using)
