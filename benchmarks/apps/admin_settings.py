"""The same site with Django's admin and with accounts."""

from benchmarks.apps.settings import *  # noqa: F403
from benchmarks.apps.settings import CHAT_SCOPES, INSTALLED_APPS, MIDDLEWARE

ROOT_URLCONF = "benchmarks.apps.admin_site"
INSTALLED_APPS += ["django.contrib.admin", "django.contrib.messages"]
MIDDLEWARE += ["django.contrib.messages.middleware.MessageMiddleware", "chat_scopes.middleware.admin_accounts"]
PROCESSORS = ["django.template.context_processors.request", "django.contrib.auth.context_processors.auth"]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {"context_processors": PROCESSORS},
    }
]
CHAT_SCOPES |= {"ACCOUNT": f"{ROOT_URLCONF}.account_of", "ADMIN_ACCOUNTS": f"{ROOT_URLCONF}.accounts_for"}
