"""What we add to Python-Markdown inside blocks. The tree processors run while the tree's text is still Markdown."""

import re
from xml.etree.ElementTree import Element

from markdown import Markdown
from markdown.inlinepatterns import InlineProcessor, SubstituteTagInlineProcessor
from markdown.treeprocessors import Treeprocessor
from markdown.util import HTML_PLACEHOLDER_RE, AtomicString

from ...values.literal_marks import literal_marks
from .. import markers
from ..direction import direction
from ..formulas import find_formulas, mask_code_and_formulas
from ..links import BARE_URL
from ..mathml import formula_html
from .aside import Aside
from .block_processors import HIDDEN_BREAK

_ADDRESS_OR_LABEL = re.compile(rf"{BARE_URL.pattern}|(?<=[\]\[][\[^])[\w-]+(?=\])")
_MARK = re.compile("[*_~]")


class Directions(Treeprocessor):
    """Give each top-level block its direction. Inside one, only what reads from right to left gets its own."""

    def run(self, root: Element) -> None:
        for block in root:
            for element in block.iter():
                if element.tag in ("li", "p", "td", "th") and _direction(_first_text(element).text or "") == "rtl":
                    element.set("dir", "rtl")
            if reading := _direction("\n".join(block.itertext())):
                block.set("dir", reading)


def _direction(text: str) -> str:
    return direction(HTML_PLACEHOLDER_RE.sub("", text))


def _first_text(element: Element) -> Element:
    """Return the element that holds the first text of this one. In a loose list that is the item's paragraph."""
    return element[0] if not element.text and len(element) and element[0].tag == "p" else element


class Formulas(Treeprocessor):
    def __init__(self, md: Markdown, aside: Aside) -> None:
        super().__init__(md)
        self.aside = aside

    def run(self, root: Element) -> None:
        for element in root.iter():
            element.text, element.tail = self._draw(element.text), self._draw(element.tail)

    def _draw(self, text: str | None) -> str | None:
        if not text or isinstance(text, AtomicString):  # code is atomic
            return text
        text, parts, position = text.replace(HIDDEN_BREAK, "\n"), [], 0
        for formula in find_formulas(text):
            parts += [text[position : formula.start], self.aside.inline(formula_html(formula))]
            position = formula.end
        return "".join(parts) + text[position:]


class LiteralMarks(Treeprocessor):
    """Escape the marks that belong to a number or a calculation."""

    def run(self, root: Element) -> None:
        for element in root.iter():
            element.text, element.tail = self._escape(element.text), self._escape(element.tail)

    def _escape(self, text: str | None) -> str | None:
        if not text or isinstance(text, AtomicString) or not _MARK.search(text):
            return text
        masked = _ADDRESS_OR_LABEL.sub(lambda match: "\0" * len(match[0]), mask_code_and_formulas(text))
        literal = {at for start, end in literal_marks(masked) for at in range(start, end)}
        return _MARK.sub(lambda mark: f"\\{mark[0]}" if mark.start() in literal else mark[0], text)


class Markers(Treeprocessor):
    """Draw the box of each task and the label of each footnote."""

    def __init__(self, md: Markdown, aside: Aside) -> None:
        super().__init__(md)
        self.aside = aside

    def run(self, root: Element) -> None:
        for item in list(root.iter("li")):
            holder = _first_text(item)
            if task := markers.TASK.match(holder.text or ""):
                label = Element("label")
                label.text = self.aside.inline(markers.checkbox(task)) + task.string[task.end() :]
                holder.text = None
                holder.insert(0, label)
        for note in root.iterfind(".//p[@class='footnote']"):
            if marker := markers.FOOTNOTE_DEFINITION.match(note.text or ""):
                note.text = self.aside.inline(markers.footnote_label(marker[1])) + marker.string[marker.end() :]


class FootnoteReference(InlineProcessor):
    ANCESTOR_EXCLUDES = ("a",)

    def __init__(self, aside: Aside, labels: set[str]) -> None:
        super().__init__(markers.FOOTNOTE_REFERENCE.pattern)
        self.aside, self.labels = aside, labels

    def handleMatch(  # type: ignore[override]
        self, match: re.Match[str], data: str
    ) -> tuple[str | None, int | None, int | None]:
        if not markers.is_footnote(match[1], self.labels):
            return None, None, None
        return self.aside.inline(markers.footnote_reference(match[1])), match.start(), match.end()


class Tag(InlineProcessor):
    """Accept `<sub>`, `<sup>` and `<kbd>`."""

    def handleMatch(self, match: re.Match[str], data: str) -> tuple[Element, int, int]:  # type: ignore[override]
        element = Element(match[1].lower())
        element.text = match[2]
        return element, match.start(), match.end()


class CellBreak(SubstituteTagInlineProcessor):
    """Accept `<br>` in a table cell, by excluding every other place that holds text."""

    ANCESTOR_EXCLUDES = ("p", "li", "h1", "h2", "h3", "h4", "h5", "h6", "dd", "dt")
