import os

APP = "tests.hosts.awkward"

SECRET_KEY, *SECRET_KEY_FALLBACKS = os.environ.get("SECRET_KEYS", "first").split()
ALLOWED_HOSTS = ["127.0.0.1"]
ROOT_URLCONF = f"{APP}.urls"
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "host.sqlite3", "ATOMIC_REQUESTS": True}}
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"

# No admin, no sessions app, and no username.
INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.staticfiles",
    "rest_framework",
    "chat_scopes",
    APP,
]
AUTH_USER_MODEL = "awkward.Member"
SESSION_ENGINE = "django.contrib.sessions.backends.signed_cookies"
SESSION_COOKIE_NAME = "portal_session"
CSRF_COOKIE_NAME = "portal_csrf"
CSRF_COOKIE_HTTPONLY = True
CSRF_HEADER_NAME = os.environ.get("CSRF_HEADER", "HTTP_X_CSRFTOKEN")
LOGIN_URL = "join"
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
]
# No context processor puts the request into a template.
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}]

USE_TZ = False
TIME_ZONE = "Asia/Kathmandu"
LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("de", "German")]
USE_THOUSAND_SEPARATOR = True
FORCE_SCRIPT_NAME = os.environ.get("FORCE_SCRIPT_NAME")

STATIC_URL = "/portal/static/"
STATIC_ROOT = "collected"
STORAGES = {"staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.ManifestStaticFilesStorage"}}

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.AllowAny"],
    "DEFAULT_PAGINATION_CLASS": "rest_framework.pagination.LimitOffsetPagination",
    "PAGE_SIZE": 1,
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.BrowsableAPIRenderer"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.FormParser"],
    "DEFAULT_VERSIONING_CLASS": "rest_framework.versioning.QueryParameterVersioning",
    "ALLOWED_VERSIONS": ["2"],
    "DEFAULT_VERSION": "2",
    "DEFAULT_THROTTLE_CLASSES": [
        "rest_framework.throttling.AnonRateThrottle",
        "rest_framework.throttling.UserRateThrottle",
    ],
    "DEFAULT_THROTTLE_RATES": {"anon": "1/day", "user": "1/day"},
}

CHAT_SCOPES = {
    "SCOPES": {
        "wiki": {
            "MODEL": "awkward.Wiki",
            "ACCESS": f"{APP}.chat.wikis_read_by",
            "LLM": "openai-chat:plain",
            "FIELDS": ["title", "body"],
        },
        "wiki-editor": {"MODEL": "awkward.Wiki", "ACCESS": f"{APP}.chat.wikis_edited_by", "AGENT": f"{APP}.chat.echo"},
        "contract": {"MODEL": "awkward.Contract", "ACCESS": f"{APP}.chat.contracts_of", "AGENT": f"{APP}.chat.agent"},
        "draft": {"MODEL": "awkward.Draft", "ACCESS": f"{APP}.chat.drafts_of", "AGENT": f"{APP}.chat.echo"},
    },
    "TITLE_LLM": "openai-chat:agent",
    "TURN_WRAPPER": f"{APP}.chat.audited",
    "MAX_TOKENS_PER_DAY": 100_000,
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"console": {"class": "logging.StreamHandler"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
}
