"""Reads the manual's pages."""

import json
import re
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
MARKDOWN = MarkdownIt().enable("table")


def tokens(page, heading=None):
    """The page's tokens, or those between this heading and the next one of any level."""
    found, inside = [], heading is None
    parsed = MARKDOWN.parse((DOCS / page).read_text())
    for index, token in enumerate(parsed):
        if heading and token.type == "heading_open":
            inside = parsed[index + 1].content == heading
        if inside:
            found.append(token)
    assert found, f"{page} has no heading {heading!r}"
    return found


def blocks(page, language, heading=None):
    return [token.content for token in tokens(page, heading) if token.type == "fence" and token.info == language]


def rows(page, heading):
    """The body rows of a section's tables, each as a list of its cells' Markdown."""
    found, previous = [], None
    for token in tokens(page, heading):
        if token.type == "tr_open":
            found.append([])
        elif previous == "td_open":
            found[-1].append(token.content)
        previous = token.type
    return [row for row in found if row]


def code_in(cell):
    return re.findall(r"`([^`]+)`", cell)


def first_column(page, heading):
    return [name for row in rows(page, heading) for name in code_in(row[0])]


def document(name):
    return json.loads((DOCS / name).read_text())
