"""Makes text and values from users, models and tools fit to store."""

import json
import re
from typing import Any

from pydantic_core import to_jsonable_python

UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
BYTES_PER_TOKEN = 4


def storable(text: str) -> str:
    """Replace what a database cannot hold: NUL, and halves of surrogate pairs."""
    return UNSTORABLE.sub("\ufffd", text)


def storable_values(value: Any) -> Any:
    """The same nested containers, with every string storable."""
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, dict):
        return {storable_values(key): storable_values(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [storable_values(item) for item in value]
    return value


def jsonable(value: Any) -> Any:
    plain = to_jsonable_python(storable_values(value), fallback=str, bytes_mode="base64", inf_nan_mode="null")
    return storable_values(plain)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def tokens_in(text: str) -> int:
    """An estimate that needs no tokeniser. Counting bytes keeps it fair to scripts other than Latin."""
    return -(-len(text.encode(errors="replace")) // BYTES_PER_TOKEN)


def shorten(text: str, tokens: int) -> str:
    """The start and the end of a text that exceeds this size, around a note of what is missing."""
    raw, keep = text.encode(errors="replace"), tokens * BYTES_PER_TOKEN
    if len(raw) <= keep:
        return text
    start, end = raw[: keep * 3 // 4], raw[len(raw) - keep // 4 :]
    return f"{start.decode(errors='ignore')}\n[{len(raw) - keep} bytes cut]\n{end.decode(errors='ignore')}"


def split(text: str, tokens: int) -> tuple[str, str]:
    """A start of at most this size, which ends at a line or a word if one is near, and all the rest."""
    start = (
        text[: tokens * BYTES_PER_TOKEN].encode(errors="replace")[: tokens * BYTES_PER_TOKEN].decode(errors="ignore")
    )
    end = len(start)
    if end < len(text):
        end = start.rfind("\n", end // 2) + 1 or start.rfind(" ", end // 2) + 1 or end
    return text[:end], text[end:]
