"""A minimal host site. Its scopes are Django's groups, and every chat setting but `ATTACHMENTS` has its default."""

import json
import os

SECRET_KEY = "only for benchmarks"
ALLOWED_HOSTS = ["127.0.0.1"]
ROOT_URLCONF = "benchmarks.apps.site"
STATIC_URL = "static/"
MEDIA_ROOT = "files"  # In the folder that the servers run in, which is temporary.
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}]
INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "rest_framework",
    "chat_scopes",
]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
]
AGENTS = {"generator": "site.generator", "function": "agents.function", "openai": "agents.openai"}
CHAT_SCOPES = {
    "SCOPES": {
        kind: {
            "MODEL": "auth.Group",
            "ACCESS": "benchmarks.apps.site.groups_of",
            "AGENT": f"benchmarks.apps.{agent}",
            "ATTACHMENTS": True,
        }
        for kind, agent in AGENTS.items()
    }
}

DATABASES = {"default": json.loads(os.environ["BENCH_DATABASE"])}
if os.environ.get("BENCH_UNPACED"):  # For timing one user's reads, one after another.
    CHAT_SCOPES["MAX_READS_PER_SECOND"] = 10_000
if os.environ.get("BENCH_SHARING"):
    CHAT_SCOPES["SCOPES"]["generator"]["SHARE_WITH"] = "benchmarks.apps.site.members_of"
if renderer := os.environ.get("BENCH_RENDERER"):
    CHAT_SCOPES["RENDERER"] = renderer
if redis := os.environ.get("BENCH_REDIS"):
    CHANNEL_LAYERS = {
        "default": {"BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer", "CONFIG": {"hosts": [redis]}}
    }
