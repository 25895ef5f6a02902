from importlib import import_module
from unittest import mock

from django.apps import AppConfig
from django.conf import settings


class WorkshopConfig(AppConfig):
    name = "tests.site.workshop"

    def ready(self):
        for name, seconds in getattr(settings, "SHORTER_TIMERS", {}).items():
            mock.patch(name, seconds).start()
        if hasattr(settings, "CELERY_BROKER_URL"):
            import_module("tests.site.celery")
