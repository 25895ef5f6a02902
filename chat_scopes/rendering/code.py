"""Code blocks, highlighted by Pygments."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import STANDARD_TYPES, Token

from ..conf import conf
from .allowed_html import allowed, escape
from .cache import fragments
from .steps import Pausable

# Some code makes a lexer take quadratic time or worse, inside a regular expression that holds the GIL. So a lexer gets
# one short chunk at a time, and a chunk stays plain if it has a very long run or much that the lexer cannot read.
CHUNK = 2048
MAX_ERRORS = 40
_LONG_RUN = re.compile(r"(?<!\s)\s{128}|(?<![\w$])[\w$]{256}")

# The languages that are highlighted, each as its Pygments name followed by its aliases.
_NAMES = (
    "bash sh shell zsh, c h, cpp c++, csharp cs c#, css, diff patch, django jinja, docker dockerfile, "
    "go golang, html, ini, java, javascript js, json jsonc, jsx, kotlin kt, lua, make makefile, php, powershell ps1, "
    "python py python3, r, ruby rb, rust rs, scss, sql postgresql mysql sqlite, swift, toml, tsx, typescript ts, "
    "xml svg, yaml yml"
)
LANGUAGES = {alias: names.split()[0] for names in _NAMES.split(",") for alias in names.split()}

CLOSING = "</code></pre>\n"

_name, _text = itemgetter(0), itemgetter(1)


def opening(info: str) -> str:
    """Return the opening tags of a code block. `info` is the text after the opening fence."""
    name = f"language-{_language(info)}"
    return f'<pre><code class="{name}">' if allowed("code", "class", name) else "<pre><code>"


def code_block(code: str, info: str, *, closed: bool) -> Pausable[str]:
    """Return a code block, highlighted if its fence is `closed` and its language is known."""
    language = LANGUAGES.get(_language(info))
    if not (closed and language and len(code) <= conf().MAX_HIGHLIGHT_CHARACTERS):
        return opening(info) + escape(code) + CLOSING
    parts = []
    for chunk in _split(code):
        if (html := fragments.get(chunk, ("code", language))) is None:
            html = _highlight(chunk, language)
            fragments.put(chunk, ("code", language), html)
            yield 2 * len(chunk)
        parts.append(html)
    return opening(info) + "".join(parts) + CLOSING


def _language(info: str) -> str:
    return "".join(info.split(maxsplit=1)[:1]).lower()


def _split(code: str) -> Iterator[str]:
    """Split code into chunks of at most CHUNK characters.

    Each chunk is lexed on its own, so a cut inside a string gives wrong colours. The safest place is before the least
    indented line that follows a blank one, which is usually a new definition.
    """
    start = 0
    while len(code) - start > CHUNK:
        lines = code[start : start + CHUNK].split("\n")
        end, best, offset = CHUNK, (2, 0), len(lines[0]) + 1
        for previous, line in pairwise(lines):
            rank = (bool(previous.strip()), len(line) - len(line.lstrip()))
            if offset > CHUNK // 4 and line.strip() and rank <= best:
                end, best = offset, rank
            offset += len(line) + 1
        yield code[start : start + end]
        start += end
    yield code[start:]


def _highlight(code: str, language: str) -> str:
    if _LONG_RUN.search(code):
        return escape(code)
    tokens, errors = [], 0
    for _, kind, text in _lexer(language).get_tokens_unprocessed(code):
        if kind is Token.Error and (errors := errors + 1) > MAX_ERRORS:
            break
        tokens.append((_css_class(kind), text))
    if "".join(map(_text, tokens)) != code:  # there were too many errors, or the lexer dropped text
        return escape(code)
    parts = []
    for name, run in groupby(tokens, _name):
        text = escape("".join(map(_text, run)))
        parts.append(f'<span class="{name}">{text}</span>' if name else text)
    return "".join(parts)


@cache
def _lexer(language: str) -> Lexer:
    return get_lexer_by_name(language, startinline=True)  # PHP snippets seldom start with "<?php"


@cache
def _css_class(kind: Any) -> str:
    """Return the short class name of a Pygments token type, or "" for a type that gets no colour."""
    if kind in {Token.Text, Token.Text.Whitespace, Token.Error, Token.Name, Token.Name.Other, Token.Punctuation}:
        return ""
    return STANDARD_TYPES.get(kind) or (_css_class(kind.parent) if kind.parent else "")
