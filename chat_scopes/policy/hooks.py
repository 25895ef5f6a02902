"""Calls the functions that a host names in its settings. Each may be `def` or `async def`."""

from collections.abc import Callable
from inspect import iscoroutinefunction
from typing import Any

from asgiref.sync import async_to_sync, sync_to_async
from django.utils.module_loading import import_string


def hook(path: str | None) -> Callable[..., Any] | None:
    return import_string(path) if path else None


def call_hook(function: Callable[..., Any], *args: Any) -> Any:
    return async_to_sync(function)(*args) if iscoroutinefunction(function) else function(*args)


async def await_hook(function: Callable[..., Any], *args: Any) -> Any:
    return await (function if iscoroutinefunction(function) else sync_to_async(function))(*args)
