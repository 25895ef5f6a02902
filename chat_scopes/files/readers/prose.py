"""Has anydoc read a document, and writes what it found as text that is close to Markdown.

anydoc's own Markdown leaves out pictures in silence, and escapes characters, which a search would then miss.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, Literal

import anydoc

from . import grids, marks
from .job import Unusable


def lines(data: bytes, format: Literal["docx", "pptx", "rtf"]) -> Iterator[str]:
    try:
        document = anydoc.to_document(data, format)  # Unlike `to_markdown`, this has no way to a hosted service.
    except anydoc.ResourceLimitError as error:
        raise Unusable("memory") from error
    yield from _blocks(document.blocks)
    for note in document.notes:
        yield f"[^{note.id}]: " + "\n".join(_blocks(note.blocks))


def _blocks(blocks: list[Any]) -> Iterator[str]:
    for block in blocks:
        match block.kind:
            case "heading" | "paragraph":
                if text := marks.seamless(_inlines(block.content)).strip():
                    yield f"{'#' * block.level} {text}" if block.level else text
            case "list":
                yield from _list(block.list)
            case "table":
                yield from grids.rows([_cell(slot.cell) for slot in row] for row in block.table.grid)
            case "block_quote":
                yield from (f"> {line}" for line in _blocks(block.blocks))
            case "math":
                yield f"$${block.text}$$"
            case "code_block":
                yield block.text


def _cell(cell: Any) -> str:
    """A merged cell leaves its other places empty, so that later cells stay under their headings."""
    text = "\n".join(_blocks(cell.blocks)) if cell else ""
    return text and text + marks.span(cell.row_span, cell.col_span)


def _list(items: Any) -> Iterator[str]:
    for number, item in enumerate(items.items, items.start):
        first, *rest = list(_blocks(item.blocks)) or [""]
        if item.blocks and item.blocks[0].kind == "list":  # The item only holds a list that begins at a deeper level.
            yield from (first, *rest)
            continue
        yield f"{item.marker_label or _label(items.marker, number)} {first}".rstrip()
        yield from (f"  {line}" for line in rest)


def _label(marker: str, number: int) -> str:
    if marker == "bullet":
        return "-"
    label = ""
    if marker.endswith("alpha"):  # After z comes aa, then bb.
        label = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif marker.endswith("roman"):
        label = marks.roman(number)
    return f"{(label.upper() if marker.startswith('upper') else label) or number}."


def _inlines(inlines: list[Any]) -> str:
    pieces = []
    for signs, group in groupby(inlines, _emphasis):
        text = "".join(map(_inline, group))
        core = text.strip()
        pieces.append(text.replace(core, f"{signs}{core}{signs[::-1]}", 1) if core else text)
    return "".join(pieces)


def _emphasis(inline: Any) -> str:
    style = inline.style
    return "~~" * style.strike + "**" * style.bold + "*" * style.italic if style else ""


def _inline(inline: Any) -> str:
    match inline.kind:
        case "link":
            text, target = _inlines(inline.content), inline.target
            return text if target.kind == "anchor" or text == target.value else f"[{text}]({target.value})"
        case "image":
            return marks.picture(inline.alt)
        case "note_ref":
            return f"[^{inline.note_id}]"
        case "line_break":
            return "\n"
        case "math":
            return f"${inline.text}$"
        case "checkbox":
            return marks.BOXES[inline.checked]
    return inline.text or ""
