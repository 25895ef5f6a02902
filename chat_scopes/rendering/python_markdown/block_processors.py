"""The blocks that we add to Python-Markdown or read differently, so that it agrees with the default renderer."""

import re
from xml.etree.ElementTree import Element, SubElement

from markdown import Markdown
from markdown.blockprocessors import BlockProcessor, BlockQuoteProcessor, HashHeaderProcessor
from markdown.extensions.sane_lists import SaneOListProcessor

from ..formulas import find_formulas, may_display_formulas
from ..markers import FOOTNOTE_DEFINITION, MORE_THAN
from ..table_cells import column_alignments, split_row

HIDDEN_BREAK = "\x1e"  # stands for a line break inside a formula until `text.Formulas` has taken the formula out

_FOOTNOTE = re.compile(rf"^ {{0,3}}(?={FOOTNOTE_DEFINITION.pattern})", re.MULTILINE)
_LONG_NUMBER = re.compile(r"^ {0,3}\d{10,}\. ", re.MULTILINE)  # more than a browser can count
_NUMBERED_ITEM = re.compile(r"^ {0,3}(\d+)\. ", re.MULTILINE)


class Heading(HashHeaderProcessor):
    """Require a space after the hashes, so that "#1234" stays a ticket number.

    This edits one of the library's patterns, as `Quote` does. pyproject.toml bounds its version, and the tests of
    "#1234" and ">5" fail if an edit stops working.
    """

    RE = re.compile(HashHeaderProcessor.RE.pattern.replace("#{1,6})", "#{1,6})(?= )"))


class Quote(BlockQuoteProcessor):
    """A block quote, unless the line is a comparison such as ">5"."""

    RE = re.compile(BlockQuoteProcessor.RE.pattern.replace(">", f"(?!{MORE_THAN.pattern})>"))


class NumberedList(SaneOListProcessor):
    """A list whose items keep the numbers that they were written with."""

    def test(self, parent: Element, block: str) -> bool:
        return super().test(parent, block) and not _LONG_NUMBER.search(block)

    def run(self, parent: Element, blocks: list[str]) -> None:
        numbers = [int(item[1]) for item in _NUMBERED_ITEM.finditer(blocks[0])]
        super().run(parent, blocks)
        items = parent[-1] if parent[-1].tag == "ol" else parent
        if len(items) == len(numbers) and items.tag == "ol":  # the library takes the start from a list nested in it
            items.attrib = {} if numbers[0] == 1 else {"start": str(numbers[0])}
        for item, number in zip(items[-len(numbers) :], numbers, strict=True):
            item.set("value", str(number))


class FormulaLines(BlockProcessor):
    """Join the lines of each displayed formula, so that "- b" or "=" in one starts no list and makes no heading."""

    def test(self, parent: Element, block: str) -> bool:
        return may_display_formulas(block) and not block.lstrip().startswith(">")  # a quote is unwrapped first

    def run(self, parent: Element, blocks: list[str]) -> bool:
        block, parts, position = blocks[0], [], 0
        for formula in find_formulas(block):
            line = block[block.rfind("\n", 0, formula.start) + 1 : formula.start]
            if formula.display and not line.startswith(
                ("    ", ">")
            ):  # nested blocks come here again, but code does not
                source = formula.source.rstrip()
                parts += [block[position : formula.start], source.replace("\n", HIDDEN_BREAK)]
                position = formula.start + len(source)
        blocks[0] = "".join(parts) + block[position:]
        return False  # the other processors go on with the block


class TableBlock(BlockProcessor):
    """A GitHub table, with cells as tables.py splits them."""

    def test(self, parent: Element, block: str) -> bool:
        lines = block.split("\n", 2)
        return len(lines) > 1 and bool(column_alignments(lines[0], lines[1]))

    def run(self, parent: Element, blocks: list[str]) -> None:
        header, divider, *rows = blocks.pop(0).rstrip("\n").split("\n")
        alignments = column_alignments(header, divider)
        table = SubElement(parent, "table")
        for section, tag, lines in (("thead", "th", [header]), ("tbody", "td", rows)):
            group = SubElement(table, section)
            for line in lines:
                row = SubElement(group, "tr")
                for cell, alignment in zip(split_row(line, len(alignments)), alignments, strict=True):
                    SubElement(row, tag, {"align": alignment} if alignment else {}).text = cell


class Footnotes(BlockProcessor):
    """Start a paragraph at each `[^label]:`. Indented paragraphs after the last one belong to it."""

    def __init__(self, md: Markdown, labels: set[str]) -> None:
        super().__init__(md.parser)
        self.labels = labels

    def test(self, parent: Element, block: str) -> bool:
        return bool(_FOOTNOTE.search(block))

    def run(self, parent: Element, blocks: list[str]) -> None:
        before, *notes = _FOOTNOTE.split(blocks.pop(0))  # each note is its label, then its text
        if before.strip():
            self.parser.parseBlocks(parent, [before.rstrip("\n")])
        while blocks and blocks[0].startswith("    "):
            notes[-1] += "\n\n" + blocks.pop(0).strip()
        for label, text in zip(notes[::2], notes[1::2], strict=True):
            self.labels.add(label)
            SubElement(parent, "p", {"class": "footnote"}).text = text.strip()
