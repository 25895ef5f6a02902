import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "project_settings.settings")

app = Celery("helpdesk")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()
app.autodiscover_tasks()
