"""The demo help desk. It has public passwords and runs with DEBUG, so it belongs on loopback."""

import os
from pathlib import Path
from typing import Any

import dj_database_url

BASE_DIR = Path(__file__).resolve().parent.parent

os.environ.setdefault("PYDANTIC_AI_NO_BANNER", "1")
os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")

CHAT_MODEL = os.environ.get("CHAT_MODEL", "")
OFFLINE_WORDS_PER_SECOND = float(os.environ.get("OFFLINE_WORDS_PER_SECOND", 40))

DESK_DATA = {
    "ticket": {
        "MODEL": "helpdesk.Ticket",
        "ACCESS": "helpdesk.access.tickets_for",
        "FIELDS": ["title", "customer", "team", "status", "priority", "updated_at"],
        "CHANGE": {"ACCESS": "helpdesk.access.tickets_for", "FORM": "helpdesk.forms.TriageForm"},
    },
    "team": {"MODEL": "auth.Group", "ACCESS": "helpdesk.access.teams_for", "FIELDS": ["name"]},
}

CHAT_SCOPES = {
    "SCOPES": {
        "ticket": {
            "MODEL": "helpdesk.Ticket",
            "ACCESS": "helpdesk.access.tickets_for",
            "AGENT": "helpdesk.chat.agent",
            "STARTERS": "helpdesk.chat.starters",
            "INFO": "helpdesk.chat.describe",
            "SEARCH": ["title", "customer"],
            "ATTACHMENTS": True,
            "MODELS": "helpdesk.chat.models_for",
            "SHARE_WITH": "helpdesk.access.colleagues",
            "HAND_OVER_TO": "helpdesk.access.leads",
            "DATA": DESK_DATA,
            "TOOLS": {
                "read_ticket": {"LABEL": "Read the ticket", "TEMPLATE": "helpdesk/cards/ticket.html"},
                "read_selected_comment": {"LABEL": "Read the comment"},
                "search_tickets": {"LABEL": "Search tickets", "TEMPLATE": "helpdesk/cards/tickets.html"},
                "search_articles": {"LABEL": "Search help articles"},
                "read_article": {"LABEL": "Read an article"},
                "add_comment": {"LABEL": "Add a comment", "TEMPLATE": "helpdesk/cards/comment.html"},
                "set_priority": {"LABEL": "Set the priority", "TEMPLATE": "helpdesk/cards/ticket.html"},
                "close_ticket": {"LABEL": "Close the ticket", "TEMPLATE": "helpdesk/cards/close.html"},
                "refund": {
                    "LABEL": "Refund the customer",
                    "TEMPLATE": "helpdesk/cards/refund.html",
                    "APPROVERS": "helpdesk.access.leads",
                },
                "export_ticket": {"LABEL": "Export the ticket"},
                "schedule_task": {"LABEL": "Schedule a task"},
                "list_tasks": {"LABEL": "List tasks"},
                "cancel_task": {"LABEL": "Cancel a task"},
            },
        },
        "assistant": {
            "LABEL": "Desk assistant",
            "ACCESS": "helpdesk.assistant.may_chat",
            "AGENT": "helpdesk.assistant.agent",
            "STARTERS": [
                "Which tickets are open?",
                "Chart my tickets by priority",
                "Make all open tickets urgent",
                "How do I rotate a webhook secret?",
            ],
            "DATA": DESK_DATA,
            "TOOLS": {
                "search_articles": {"LABEL": "Search help articles"},
                "read_article": {"LABEL": "Read an article"},
            },
        },
    },
    "LINK_PREFIXES": ["/tickets/", "/help/"],
    "CARD_STYLESHEET": "helpdesk/desk.css",
    "MAX_TOKENS_PER_DAY": 1_000_000,
    "MIN_TASK_INTERVAL_SECONDS": 60,
    **{key.removeprefix("CHAT_SCOPES_"): value for key, value in os.environ.items() if key.startswith("CHAT_SCOPES_")},
}

database: dict[str, Any] = {
    **dj_database_url.parse(os.environ.get("DATABASE_URL") or f"sqlite:///{BASE_DIR / 'demo.sqlite3'}")
}
options = database.setdefault("OPTIONS", {})
if database["ENGINE"].endswith("sqlite3"):
    options["init_command"] = "PRAGMA journal_mode=WAL"
elif database["ENGINE"].endswith("postgresql"):
    options["pool"] = {"min_size": 2, "max_size": 35}
    database["CONN_HEALTH_CHECKS"] = True
DATABASES = {"default": database}

if REDIS_URL := os.environ.get("REDIS_URL"):
    CHANNEL_LAYERS = {
        "default": {"BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer", "CONFIG": {"hosts": [REDIS_URL]}},
    }
    CELERY_BROKER_URL = REDIS_URL

SECRET_KEY = os.environ.get("SECRET_KEY", "the-demo-has-no-secrets")
DEBUG = True
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]"]

INSTALLED_APPS = [
    "daphne",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "rest_framework",
    "chat_scopes",
    "helpdesk",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [BASE_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    },
]
ROOT_URLCONF = "project_settings.urls"
ASGI_APPLICATION = "project_settings.asgi.application"

LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "tickets"
LOGOUT_REDIRECT_URL = "login"

# No URL serves this folder. The chat serves each file to its owner.
MEDIA_ROOT = os.environ.get("MEDIA_ROOT") or BASE_DIR / "demo-files"
STATIC_URL = "static/"
STATICFILES_DIRS = [BASE_DIR / "static"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"chat": {"class": "logging.StreamHandler"}},
    "loggers": {"chat_scopes": {"handlers": ["chat"], "level": "INFO", "propagate": False}},
}
