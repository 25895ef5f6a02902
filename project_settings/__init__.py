import os

# Celery is an extra, so the demo loads it only when turns are sent to workers.
if os.environ.get("CHAT_SCOPES_RUNNER") == "celery":
    from project_settings.celery import app as celery_app

    __all__ = ["celery_app"]
