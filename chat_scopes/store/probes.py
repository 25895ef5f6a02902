"""Rows by which the smoke test asks another process for a sign of life. That process answers by deleting the row."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from chat_scopes.models import Probe
from chat_scopes.store.database import atomic


@contextmanager
def asking(target: Probe.Target) -> Iterator[Callable[[], bool]]:
    """Leave a probe for the length of this block. The function that it gives says whether it has been answered."""
    with atomic():
        row = Probe.objects.filter(pk=Probe.objects.create(target=target).pk)
    try:
        yield lambda: not row.exists()
    finally:
        with atomic():
            row.delete()


def answer(target: Probe.Target) -> None:
    """Reads first, since there is seldom a probe and a write would take SQLite's lock."""
    if waiting := list(Probe.objects.filter(target=target).values_list("pk", flat=True)):
        with atomic():
            Probe.objects.filter(pk__in=waiting).delete()
