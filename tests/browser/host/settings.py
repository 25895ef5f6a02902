"""The test site with a strict content security policy, a budget rule and a page with hostile styles."""

from tests.site.settings import *  # noqa: F403
from tests.site.settings import CHAT_SCOPES, INSTALLED_APPS, MIDDLEWARE, merged

INSTALLED_APPS = [*INSTALLED_APPS, "tests.browser.host"]
# These two are synchronous. As the innermost, they make Django run all middleware in one thread, which is cheaper.
MIDDLEWARE = [*MIDDLEWARE, "tests.browser.host.hooks.strict_policy", "tests.browser.host.joined.rewrite_pages"]
MIDDLEWARE.insert(1, "django.middleware.locale.LocaleMiddleware")
CHAT_SCOPES = {**CHAT_SCOPES, "BUDGET": "tests.browser.host.hooks.budget", "MAX_FILE_BYTES": 2**20}
CHAT_SCOPES["SCOPES"]["project"]["INFO"] = "tests.browser.host.hooks.describe"
CHAT_SCOPES["SCOPES"]["project"]["ATTACHMENTS"] = True
CHAT_SCOPES["SCOPES"]["project"]["STARTERS"] = ["Sum it up"]
CHAT_SCOPES["CARD_STYLESHEET"] = "/cards.css"
CARDS = {
    "parse": {"LABEL": "Find <an> order", "TEMPLATE": "host/order.html"},
    "publish": {"TEMPLATE": "host/publish.html"},
}
CHAT_SCOPES["SCOPES"]["project"] = merged(CHAT_SCOPES["SCOPES"]["project"], {"TOOLS": CARDS})
CHAT_SCOPES["SCOPES"]["review"] = {**CHAT_SCOPES["SCOPES"]["notebook"]}
CHAT_SCOPES["SCOPES"]["assistant"] = {
    "ACCESS": "tests.browser.host.hooks.anyone",
    "AGENT": "tests.browser.host.hooks.assistant",
    "LABEL": "Ask <i>Acme</i>",
    "STARTERS": ["Where am I?", "What does <b> mean?"],
}
CHAT_SCOPES["LINK_PREFIXES"] = ["/host/"]
