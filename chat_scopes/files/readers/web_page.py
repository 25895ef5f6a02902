"""What a web page shows, as Markdown. Its scripts, styles and embedded data would fill a model's context."""

import re

from html_to_markdown import ConversionOptions, PreprocessingOptions, convert
from lxml import etree, html

from . import marks
from .office_package import Element
from .page_styles import Styles

OPTIONS = ConversionOptions(
    extract_metadata=False,
    compact_tables=True,
    br_in_tables=True,
    preprocessing=PreprocessingOptions(enabled=False),  # It would drop forms and menus.
)
# Word processors leave control characters in a page. lxml reads them, but refuses to write a text that has one.
CONTROL = re.compile(
    r"[\0-\x08\x0b\x0c\x0e-\x1f]|&#(?:[0-8]|1[124-9]|2\d|3[01]|x0?[0-8bcef]|x1[\da-f]);", re.IGNORECASE
)
EMBEDDED = ("iframe", "frame", "object", "embed", "video", "audio", "canvas")


def text(source: str) -> str:
    parser = html.HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True)
    page = html.document_fromstring(CONTROL.sub(" ", source).encode(errors="replace"), parser)
    title = " ".join(page.findtext("head/title", "").split())
    styles = Styles(page)
    styles.spell_out(page)
    etree.strip_elements(page, "head", "script", "style", "template", with_tail=False)
    for element in list(page.iter("input", "select", "img", "svg", *EMBEDDED)):
        shown = _shown(element)
        element.clear(keep_tail=True)
        element.tag, element.text = "span", shown
    for element in page.iter("sup", "sub", "u", "ins"):
        element.text = f"<{element.tag}>{element.text or ''}"
        etree.SubElement(element, "span").text = f"</{element.tag}>"
        element.tag = "span"
    for table in list(page.iter("table")):
        _arrange(table)
    for link in page.iterfind(".//a[@href]"):
        if re.match("data:|javascript:", link.get("href")):
            link.tag = "span"
    body = (convert(html.tostring(page, encoding="unicode"), OPTIONS).content or "").strip()
    if body and not styles.is_whole:
        body += "\n" + marks.unread("A style sheet that may colour, strike or number some of this")
    return f"[Title: {title}]\n{body}" if title and body else body


def _arrange(table: Element) -> None:
    """Tell tables of data from those that lay out a page. The converter's own guess loses columns and their order."""
    rows = table.xpath("tr | */tr")
    if table.find(".//table") is not None and any(len(row) == 1 for row in rows):
        for element in (table, *table.iterchildren("thead", "tbody", "tfoot"), *rows, *table.xpath("(tr | */tr)/*")):
            element.tag = "div"
        return
    if table.find("caption") is None:  # The converter takes any table that has one for data.
        table.insert(0, table.makeelement("caption"))
    for cell in table.xpath("(tr | */tr)/*[@rowspan or @colspan]"):
        sizes = (int(size) if (size := cell.get(name, "")).isdecimal() else 1 for name in ("rowspan", "colspan"))
        if (note := marks.span(*sizes)) and cell.text_content().strip():
            etree.SubElement(cell, "span").text = note


def _shown(element: Element) -> str:
    match element.tag:
        case "input" if element.type in ("checkbox", "radio"):
            return marks.BOXES[element.checked]
        case "input":
            return "" if element.type in ("hidden", "password") else f"[{element.get('value', '')}]"
        case "select":
            chosen = element.findall(".//option[@selected]") or element.findall(".//option")[:1]
            return f"[{', '.join(option.text_content().strip() for option in chosen)}]"
        case "img":  # An empty description says that it is only decoration.
            return "" if element.get("alt") == "" else marks.picture(element.get("alt"))
        case "svg":  # Most are icons, which have no text.
            labels = " ".join(label.text_content() for label in element.iter("text"))
            return marks.picture(labels) if labels else ""
    return marks.unread("An embedded object")
