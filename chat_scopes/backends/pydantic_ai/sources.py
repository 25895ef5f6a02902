"""Finds sources in a provider's citations, and in the results of search and fetch tools."""

from collections.abc import Iterator
from typing import Any

from pydantic_ai.messages import ModelResponse, NativeToolReturnPart, TextPart, WebCitationSource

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


def in_response(response: ModelResponse) -> Iterator[Source]:
    for part in response.parts:
        if isinstance(part, NativeToolReturnPart):
            yield from in_result(part.tool_name, part.content)
        elif isinstance(part, TextPart):
            for page in (source for citation in part.citations or [] for source in citation.sources):
                if isinstance(page, WebCitationSource):
                    yield Source(url=page.url, title=page.title or "", provenance="search")


def in_result(tool: str, result: Any) -> list[Source]:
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
