"""Finds the sources in the results of Pydantic AI's own search and fetch tools."""

from collections.abc import Iterator
from typing import Any

from chat_scopes.values.context import Provenance, Source
from chat_scopes.values.text import jsonable

TOOLS: dict[str, Provenance] = {
    "web_search": "search",
    "duckduckgo_search": "search",
    "tavily_search": "search",
    "exa_search": "search",
    "exa_find_similar": "search",
    "exa_answer": "search",
    "web_fetch": "page",
    "exa_get_contents": "page",
}
URL_KEYS = ("url", "href", "uri", "retrieved_url")


def sources_in(tool: str, result: Any) -> list[Source]:
    return list(_walk(jsonable(result), TOOLS[tool])) if tool in TOOLS else []


def _walk(value: Any, provenance: Provenance) -> Iterator[Source]:
    """Each provider nests its results differently, but all give a page as an object with a URL."""
    if isinstance(value, dict):
        url = next((value[key] for key in URL_KEYS if isinstance(value.get(key), str)), None)
        if url is None:
            yield from _walk(list(value.values()), provenance)
        elif str(value.get("url_retrieval_status", "SUCCESS")).endswith("SUCCESS"):
            document = value.get("content")
            title = value.get("title") or (document.get("title") if isinstance(document, dict) else None)
            yield Source(url=url, title=str(title or ""), provenance=provenance)
    elif isinstance(value, list):
        for item in value:
            yield from _walk(item, provenance)
