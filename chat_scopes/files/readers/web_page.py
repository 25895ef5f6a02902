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
EMBEDDED = ("iframe", "frame", "object", "embed", "video", "audio", "canvas")


def text(source: str) -> str:
    parser = html.HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True)
    page = html.document_fromstring(source.encode(errors="replace"), parser)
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
    for link in page.iterfind(".//a[@href]"):
        if re.match("data:|javascript:", link.get("href")):
            link.tag = "span"
    body = (convert(html.tostring(page, encoding="unicode"), OPTIONS).content or "").strip()
    if body and not styles.is_whole:
        body += "\n" + marks.unread("A style sheet that may colour, strike or number some of this")
    return f"[Title: {title}]\n{body}" if title and body else body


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
