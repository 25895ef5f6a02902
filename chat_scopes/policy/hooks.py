"""Calls the functions that a host names in its settings. Each may be `def` or `async def`."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from inspect import iscoroutinefunction
from typing import Any

from asgiref.sync import async_to_sync, sync_to_async
from django.db.models import Model
from django.utils.module_loading import import_string

logger = logging.getLogger("chat_scopes")

SLOW_SECONDS = 0.4
WARN_EVERY_SECONDS = 60

_warned_at: dict[str, float] = {}


def hook(path: str | None) -> Callable[..., Any] | None:
    return import_string(path) if path else None


def call_hook(function: Callable[..., Any], *args: Any) -> Any:
    """For a hook that others wait for, since it runs on a thread that all users share."""
    with timed(f"{function.__module__}.{getattr(function, '__name__', type(function).__name__)}"):
        return async_to_sync(function)(*args) if iscoroutinefunction(function) else function(*args)


async def await_hook(function: Callable[..., Any], *args: Any) -> Any:
    return await (function if iscoroutinefunction(function) else sync_to_async(function))(*args)


def url_of(obj: Model | None) -> str | None:
    """The object's own page. If the host's method fails, that is logged and there is no link."""
    if obj is None or not hasattr(obj, "get_absolute_url"):
        return None
    try:
        return obj.get_absolute_url() or None
    except Exception:
        logger.exception("get_absolute_url failed for %s %s", obj._meta.label, obj.pk)
        return None


@contextmanager
def timed(name: str) -> Iterator[None]:
    """Log the host's code by this name if it is slow."""
    began = time.monotonic()
    try:
        yield
    finally:
        now = time.monotonic()
        if now - began > SLOW_SECONDS and now - _warned_at.get(name, float("-inf")) > WARN_EVERY_SECONDS:
            _warned_at[name] = now
            logger.warning("a hook is slow: %s took %.1f seconds", name, now - began)
