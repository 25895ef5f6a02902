from importlib import import_module

from django.apps import AppConfig
from django.conf import settings


class WorkshopConfig(AppConfig):
    name = "tests.site.workshop"

    def ready(self):
        if hasattr(settings, "CELERY_BROKER_URL"):
            import_module("tests.site.celery")
