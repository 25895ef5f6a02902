"""Markdown to safe HTML, whole or as it streams."""

import html
import logging

from ..conf import conf
from .document import Document
from .links import safe_url
from .live import LiveText
from .markup import normalise, plain
from .steps import Memo, finish

__all__ = ["LiveText", "render", "safe_url"]

logger = logging.getLogger(__name__)

_texts = Memo(4_000_000)


def render(text: str, base: str = "") -> str:
    """Return safe HTML. `base` goes before links to conversations and tasks."""
    settings = conf()
    variant = (settings.RENDERER, settings.MAX_HIGHLIGHT_CHARACTERS, *settings.MARKDOWN_EXTENSIONS)
    if (result := _texts.get(text, variant)) is None:
        source = normalise(text)
        try:
            result = _python_markdown(source) if settings.RENDERER == "python-markdown" else _commonmark(source)
        except Exception:
            logger.exception("Rendering failed; the text is shown as it was written.")
            return plain(source)
        _texts.put(text, variant, result)
    # Text cannot pass for a tag, because its "<" is escaped.
    return result.replace('<a href="/', f'<a href="{html.escape(base.rstrip("/"))}/') if base else result


def _commonmark(source: str) -> str:
    document = Document()
    last = finish(document.extend(source, final=True))
    if references := document.references:  # a link may come before its definition
        document = Document()
        document.references.update(references)
        last = finish(document.extend(source, final=True))
    return "".join(document.finished + last)


def _python_markdown(source: str) -> str:
    from .python_markdown import convert  # an optional extra

    return convert(source)
