"""What a search can find in a message: its text, and the details of its files, tool calls and sources."""

from collections.abc import Iterator
from typing import Any

from chat_scopes.values import privacy
from chat_scopes.values.folding import fold
from chat_scopes.values.query_results import table_in
from chat_scopes.values.shapes import text_of

SHOWN_KEYS = {"file": ("name",), "source": ("title", "url")}


def folded_fields(role: str, parts: list[Any]) -> dict[str, str]:
    """A `Message`'s columns for search. A hit tells what a message holds, so what others may not see is kept apart."""
    shared = shared_parts(role, parts)
    private = [part for part in parts if part not in shared]
    return {
        "folded_text": fold("\n".join(filter(None, [text_of(shared), details_of(shared)]))),
        "folded_lookups": fold(details_of(private)),
    }


def shared_parts(role: str, parts: list[Any]) -> list[Any]:
    return parts if role == "user" else privacy.parts_for_others(parts)


def details_of(parts: list[Any]) -> str:
    """The values that these parts show besides text. Keys are left out, since every call of a tool has the same."""
    return " · ".join(value for part in parts for value in _values(_shown_by(part)))


def _shown_by(part: Any) -> Any:
    if part["type"] != "tool":
        return [part[key] for key in SHOWN_KEYS.get(part["type"], ())]
    if changes := part.get("changes"):
        return [[row["title"], row["id"], [[new["before"], new["after"]] for new in row["fields"]]] for row in changes]
    table = table_in(part["output"])
    return [table["rows"] if table else part["output"], part["input"]]


def _values(shown: Any) -> Iterator[str]:
    """Without recursion, since a model decides how deeply a call's input is nested."""
    left = [shown]
    while left:
        value = left.pop()
        if isinstance(value, dict | list):
            left += reversed(value.values() if isinstance(value, dict) else value)
        elif value not in (None, "") and not isinstance(value, bool):
            yield str(value)
