"""Reads and searches a file's whole text for a model, in pieces, so that its size does not matter."""

import re
from collections.abc import Iterator

from chat_scopes.values.file_contents import Attachment
from chat_scopes.values.text import split

AROUND = 150  # Characters that are shown on each side of a match.
MAX_QUERY = 1000


def read(file: Attachment, offset: int, tokens: int) -> str:
    """Offsets count characters."""
    wanted, text, passed = tokens * 4 + 1, "", 0
    for piece in file.stored.text_pieces():
        text += piece[max(offset - passed, 0) :]
        passed += len(piece)
        if len(text) >= wanted:
            break
    if not text:
        return f"[The text has only {passed} characters.]"
    shown, rest = split(text, tokens)
    return f"{shown}\n" + (f"[Go on with offset={offset + len(shown)}.]" if rest else "[The file ends here.]")


def search(file: Attachment, query: str, offset: int, tokens: int) -> str:
    """The passages from the offset on that hold the query, whatever their case and however their lines break."""
    pattern = re.compile(r"\s{1,20}".join(map(re.escape, query[:MAX_QUERY].split())), re.IGNORECASE)
    lines: list[str] = []
    room, count, next_offset = tokens * 2, 0, None  # In characters, of which many scripts fit two in a token.
    for position, passage in _matches(file, pattern):
        if position < offset:
            continue
        count += 1
        if room > 0:
            lines.append(f"[offset={position}] {passage}")
            room -= len(lines[-1])
        elif next_offset is None:
            next_offset = position
    more = "" if next_offset is None else f" For the rest, search again with offset={next_offset}."
    return "\n".join([f"[Matches: {count}. Shown: {len(lines)}.{more}]", *lines])


def _matches(file: Attachment, pattern: re.Pattern[str]) -> Iterator[tuple[int, str]]:
    """Each match's offset and its passage. The end of a piece is searched together with the next one."""
    overlap = MAX_QUERY * 20 + AROUND
    text, base, position = "", 0, 0  # `text` begins at the offset `base`, and is searched from `position` within it.
    pieces = file.stored.text_pieces()
    while True:
        piece = next(pieces, None)
        text += piece or ""
        end = len(text) if piece is None else len(text) - overlap
        while (found := pattern.search(text, position)) and found.start() < end:
            start = max(found.start() - AROUND, 0)
            before = text[start : found.start()].rpartition("\n")[2]
            after = text[found.end() : found.end() + AROUND].partition("\n")[0]
            yield base + found.start(), before + found[0] + after
            position = found.end()
        if piece is None:
            return
        position = max(position, end)
        done = max(position - AROUND, 0)
        text, base, position = text[done:], base + done, position - done
