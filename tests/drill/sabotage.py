"""A Django app that takes one safeguard out of the processes under test."""

from unittest import mock

from django.apps import AppConfig
from django.conf import settings


def remove_fence():
    """Let a runner write to its turn whatever has become of it."""
    from chat_scopes.models import Turn

    mock.patch("chat_scopes.store.leases._running", lambda *ids: Turn.objects.filter(pk__in=ids)).start()


def remove_repair():
    """Trust the channel layer to deliver."""
    mock.patch("chat_scopes.streaming.hub.Hub._repair", mock.AsyncMock()).start()


class Sabotage(AppConfig):
    name = "tests.drill"

    def ready(self):
        {"fence": remove_fence, "repair": remove_repair}[settings.DRILL_WITHOUT]()
