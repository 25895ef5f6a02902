"""Settings for in-process tests. A process started by `tests.support.site` overrides them through `TEST_SITE`."""

import gc
import json
import os

gc.set_threshold(20_000)  # Each test process starts sooner if its imports set off fewer collections.

SECRET_KEY = "only for tests"
ALLOWED_HOSTS = ["*"]
ROOT_URLCONF = "tests.site.urls"
ASGI_APPLICATION = "tests.site.asgi.application"
STATIC_URL = "static/"
LOGIN_URL = "/login/"
TIME_ZONE = "America/Chicago"
USE_TZ = True
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]

INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "rest_framework",
    "chat_scopes",
    "tests.site.workshop",
    "tests.site.depot",
]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
SQLITE = {
    "ENGINE": "django.db.backends.sqlite3",
    "NAME": ":memory:",  # conftest.py moves the test database to a file, which threads can share.
    "OPTIONS": {
        "transaction_mode": "IMMEDIATE",
        "timeout": 20,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF",
    },
}
DATABASES = {"default": dict(SQLITE), "other": dict(SQLITE)}  # "other" is for the tests of routers and copies.

# Choices that a host may make and that the app must not depend on.
CSRF_TRUSTED_ORIGINS = ["https://*.trusted.example"]
CSRF_COOKIE_HTTPONLY = True
CSRF_COOKIE_NAME = "workshop_csrf"
REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.AllowAny"],
    "DEFAULT_PAGINATION_CLASS": "rest_framework.pagination.PageNumberPagination",
    "PAGE_SIZE": 2,
}

PROVIDER_URL = "http://127.0.0.1:0"  # Nothing can listen on port 0.
CHAT_SCOPES = {
    "SCOPES": {
        "project": {
            "MODEL": "workshop.Project",
            "ACCESS": "tests.site.workshop.access.projects_for",
            "AGENT": "tests.site.workshop.agent.agent",
            "INFO": "tests.site.workshop.access.describe_project",
            "SEARCH": ["name"],
        },
        "notebook": {
            "MODEL": "workshop.Notebook",
            "ACCESS": "tests.site.workshop.access.notebooks_for",
            "AGENT": "tests.site.workshop.generator.answer",
        },
        "topic": {
            "MODEL": "workshop.Topic",
            "ACCESS": "tests.site.workshop.access.topics_for",
            "ATTACHMENTS": True,
            "AGENT": "tests.site.workshop.generator.answer",
        },
    },
    "UPKEEP": False,
    "MAX_MODEL_RETRIES": 0,  # The tests of retries turn them on.
}


def merged(base, changes):
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: merged(base.get(key), value) for key, value in changes.items()}


for name, value in json.loads(os.environ.get("TEST_SITE", "{}")).items():
    globals()[name] = merged(globals().get(name), value) if name != "DATABASES" else value
