import os

from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "project_settings.settings")
django_application = get_asgi_application()

from chat_scopes.routing import with_chat  # noqa: E402

application = with_chat(django_application)
