"""Recently rendered HTML."""

import threading
from collections.abc import Hashable
from contextlib import suppress
from operator import itemgetter

from cachetools import LRUCache

MAX_ENTRIES = 2000


class HtmlCache:
    """A thread-safe LRU cache, bounded by `MAX_ENTRIES` and by the characters of the source and the HTML in it.

    `variant` is whatever else the HTML depends on, such as the settings or a language.
    """

    def __init__(self, characters: int) -> None:
        self._entries: LRUCache[Hashable, tuple[str, int]] = LRUCache(characters, getsizeof=itemgetter(1))
        self._least_size = characters // MAX_ENTRIES
        self._lock = threading.Lock()

    def get(self, source: str, variant: Hashable) -> str | None:
        with self._lock:
            entry = self._entries.get((source, variant))
        return entry[0] if entry else None

    def put(self, source: str, variant: Hashable, html: str) -> None:
        with self._lock, suppress(ValueError):  # raised for an entry that is larger than the whole cache
            self._entries[source, variant] = html, max(len(source) + len(html), self._least_size)

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()


# Whole texts, for conversations that are loaded again.
texts = HtmlCache(4_000_000)
# Paragraphs, code and formulas, which are rendered several times while their answer streams and once when it ends.
fragments = HtmlCache(2_000_000)
