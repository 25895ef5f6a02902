"""Shows costly text as plain. Python-Markdown cannot be interrupted, so its cost is estimated before it runs."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement

from markdown import Markdown
from markdown.blockprocessors import BlockProcessor
from markdown.preprocessors import Preprocessor
from markdown.treeprocessors import Treeprocessor
from markdown.util import AtomicString

from ..allowed_html import plain
from ..code import code_block
from ..steps import run_to_end
from .aside import Aside

MAX_DEPTH = 12
MAX_ELEMENTS = 25_000  # a line counts as two, a syntax character as one
# The library reads a paragraph again for each syntax character in it, and a block again for each heading, rule or
# link definition in it.
MAX_REREADINGS = 300
MAX_REREAD_CHARACTERS = 2_000_000

_FENCE = re.compile(r"(`{3,}+(?=[^`]*$)|~{3,}+)(.*)")
_ELEMENT = re.compile(r"[|<>&\[$]|\\\(|[-+.] |[*`]++|://")
_DIVIDER = re.compile(r"^ {0,3}(?:#|[-=_* ]++$|\[[^\[\]\n]*+\]:)", re.MULTILINE)
_TABLE = re.compile(r"(.*+)\n[-|: ]++\n")
_MARK = re.compile(r"[\[<`~*_\\&]")


class Fences(Preprocessor):
    """Render fenced code, closed or not. Also count elements, and show all text past MAX_ELEMENTS as plain."""

    def __init__(self, md: Markdown, aside: Aside) -> None:
        super().__init__(md)
        self.aside = aside

    def run(self, lines: list[str]) -> list[str]:
        result, elements, remaining = [], 0, iter(lines)
        for line in remaining:
            elements += 2 + len(_ELEMENT.findall(line))
            if elements > MAX_ELEMENTS:
                block = plain("\n".join([line, *remaining]))
            elif opener := _FENCE.match(line):
                block = self._code(opener[1], opener[2], remaining)
            else:
                result.append(line)
                continue
            result += ["", self.aside.block(block), "", ""]
        return result

    def _code(self, fence: str, info: str, lines: Iterator[str]) -> str:
        code: list[str] = []
        for line in lines:
            if line.startswith(fence) and not line.rstrip().strip(fence[0]):
                return run_to_end(code_block("".join(code), info, closed=True))
            code.append(f"{line}\n")
        return run_to_end(code_block("".join(code).rstrip("\n"), info, closed=False))


def _costly(rereadings: int, text: str) -> bool:
    return rereadings > MAX_REREADINGS or rereadings * len(text) > MAX_REREAD_CHARACTERS


class BlockBudget(BlockProcessor):
    """Show a block as plain text if it is too deep, too costly, or a table that is mostly missing cells."""

    def __init__(self, md: Markdown, aside: Aside) -> None:
        super().__init__(md.parser)
        self.aside = aside

    def test(self, parent: Element, block: str) -> bool:
        table, rows = _TABLE.match(block), block.count("\n")
        mostly_missing = table and table[1].count("|") * rows > 2 * block.count("|") + 4 * rows
        too_deep = len(self.parser.state) > MAX_DEPTH
        return bool(mostly_missing) or too_deep or _costly(len(_DIVIDER.findall(block)), block)

    def run(self, parent: Element, blocks: list[str]) -> None:
        SubElement(parent, "p").text = self.aside.block(plain(blocks.pop(0)))


class InlineBudget(Treeprocessor):
    """Show too costly a paragraph as plain text, and drop link definitions that could multiply the output."""

    def __init__(self, md: Markdown, aside: Aside) -> None:
        super().__init__(md)
        self.aside = aside

    def run(self, root: Element) -> None:
        for element in root.iter():
            element.text, element.tail = self._affordable(element.text), self._affordable(element.tail)
        uses = "".join(root.itertext()).count("[")
        for label, (url, title) in list(self.md.references.items()):
            if uses * len(url + (title or "")) > MAX_REREAD_CHARACTERS:
                del self.md.references[label]

    def _affordable(self, text: str | None) -> str | None:
        if text and not isinstance(text, AtomicString) and _costly(len(_MARK.findall(text)), text):
            return self.aside.block(plain(text))
        return text
