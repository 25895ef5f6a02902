"""The host's side of the chat, and a view that tells how much the process has asked of its database."""

import gc
import os
from collections import Counter
from collections.abc import AsyncIterator, Callable
from typing import Any

from django.core.asgi import get_asgi_application
from django.db import connections
from django.db.backends.signals import connection_created
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template import Context, Template
from django.urls import include, path

from benchmarks.answers import Answer
from benchmarks.apps import agents  # noqa: F401 (The app would load them while it is being measured.)

PEOPLE_PAGE = "{% for person in people %}<p>{{ person.username }}, {{ person.date_joined }}</p>{% endfor %}"

counts = Counter(queries=0, ours=0, writes=0, rows=0)


def counted(execute: Callable[..., Any], sql: str, params: Any, many: bool, context: dict[str, Any]) -> Any:
    result = execute(sql, params, many, context)
    counts["queries"] += 1
    counts["ours"] += "chat_scopes_" in sql
    if sql.startswith(("INSERT", "UPDATE", "DELETE")):
        counts["writes"] += 1
        counts["rows"] += context["cursor"].rowcount
    return result


@receiver(connection_created)
def count_queries(connection: Any, **kwargs: Any) -> None:
    if counted not in connection.execute_wrappers:
        connection.execute_wrappers.append(counted)


def show_counts(request: HttpRequest) -> JsonResponse:
    return JsonResponse(counts)


def show_connections(request: HttpRequest) -> JsonResponse:
    """How many connections have been taken from PostgreSQL's pool and not given back."""
    pool = connections["default"].pool.get_stats()
    return JsonResponse({"held": pool["pool_size"] - pool["pool_available"]})


def show_people(request: HttpRequest) -> HttpResponse:
    """Stands for a light page of the host's: a login, one query and a template."""
    people = request.user._meta.model.objects.order_by("pk")[:50]
    return HttpResponse(Template(PEOPLE_PAGE).render(Context({"people": people})))


def groups_of(user: Any) -> Any:
    return user.groups.all()


def members_of(group: Any, user: Any) -> Any:
    return group.user_set.all()


async def generator(context: Any) -> AsyncIterator[str]:
    # Neither a continuation's prompt nor a task's spells out an answer.
    answer = Answer(deltas=1) if context.continues or context.scheduled else Answer.to(context.prompt)
    async for text in answer.stream():
        yield text


django_application = get_asgi_application()

from chat_scopes.routing import with_chat  # noqa: E402

urlpatterns = [
    path("counts/", show_counts),
    path("connections/", show_connections),
    path("people/", show_people),
    path("chat/", include("chat_scopes.urls")),
]
application = with_chat(django_application)
if os.environ.get("BENCH_FREEZE"):
    gc.freeze()
