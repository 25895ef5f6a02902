"""The addresses of the app's own pages and routes, wherever the host has included them."""

from functools import lru_cache
from typing import Any

from django.urls import URLResolver, get_resolver, get_urlconf, reverse

APP_NAME = "chat_scopes"


def address(name: str, /, **arguments: Any) -> str:
    """Reverse one of the app's URL names, also if its URLs are inside another namespace, as a plugin's are."""
    return reverse(f"{_namespace(get_resolver(get_urlconf()))}:{name}", kwargs=arguments)


@lru_cache
def _namespace(root: URLResolver) -> str:
    """The full namespace of the outermost include of the app's URLs, such as "plugins:desk:chat_scopes"."""
    to_search = [(root, "")]
    for resolver, prefix in to_search:
        if resolver.app_name == APP_NAME:
            return prefix + APP_NAME
        inside = f"{prefix}{resolver.namespace}:" if resolver.namespace else prefix
        to_search += [(each, inside) for each in resolver.url_patterns if isinstance(each, URLResolver)]
    return APP_NAME  # They are not included, which `reverse` reports.
