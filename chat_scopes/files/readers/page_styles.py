"""Writes into a web page what its styles show: raised, struck and coloured text, and the letters of its lists."""

import re
from contextlib import suppress

from PIL import ImageColor

from . import marks, tables
from .office_package import Element

SIMPLE_SELECTOR = re.compile(r"\w*\.[\w-]+")
COMMENT = re.compile(r"/\*.*?(\*/|\Z)|<!--|-->", re.DOTALL)
LOOKS = {"s": r"text-decoration[^;]*line-through", "sup": r"vertical-align:\s*super", "sub": r"vertical-align:\s*sub"}
COLOUR = re.compile(r"(?<![\w-])color\s*:\s*([^;!]+)", re.IGNORECASE)
BACKGROUND = re.compile(r"background(?:-color)?\s*:\s*([^;!]+)", re.IGNORECASE)
ATTRIBUTES = {"color": "color", "bgcolor": "background"}
LIST_STYLE = re.compile(r"list-style[^;]*?(lower|upper)-(alpha|latin|roman)")
LIST_TYPES = {"a": ("lower", "alpha"), "A": ("upper", "alpha"), "i": ("lower", "roman"), "I": ("upper", "roman")}
# The colours of links and of code say nothing more, and neither do the backgrounds of a page's layout.
UNCOLOURED = ("html", "body", "head", "a", "pre", "code", "script", "style", "select", "textarea", "svg")
HIGHLIGHTED = ("span", "font", "mark", "b", "strong", "i", "em", "p", "li", "h1", "h2", "h3", "h4", "h5", "h6")

Tags = tuple[list[str], list[str]]  # For the background, and for the letters.


class Styles:
    """It follows an element's own style and the rules for its classes. `is_whole` is false if others may matter."""

    def __init__(self, page: Element) -> None:
        self.is_whole = not any("stylesheet" in link.get("rel", "").lower() for link in page.iter("link"))
        self._rules: dict[str, str] = {}
        for rule in (rule for sheet in page.iter("style") for rule in COMMENT.sub("", sheet.text or "").split("}")):
            selectors, _, style = rule.rpartition("{")
            for selector in map(str.strip, selectors.split(",")):
                if SIMPLE_SELECTOR.fullmatch(selector):
                    self._rules[selector] = f"{self._rules.get(selector, '')};{style}"
                elif re.search(r"[.#\[]", selector) and _has_meaning(style):
                    self.is_whole = False

    def spell_out(self, page: Element) -> None:
        inherited: dict[Element, Tags] = {}
        for element in list(page.iter("*")):
            style = self._of(element)
            if element.tag == "ol":
                self._label_items(element, style)
            if element.tag in ("html", "body") or (element.tag not in UNCOLOURED and element.getparent() in inherited):
                inherited[element] = self._colour(element, style, inherited.get(element.getparent(), ([], [])))
            for tag, pattern in LOOKS.items() if style and element.tag in ("span", "p", "td", "li") else ():
                if re.search(pattern, style):
                    inner = page.makeelement(tag)
                    inner.text, inner[:] = element.text, list(element)
                    element.text, element[:] = None, [inner]
                    if element in inherited:
                        inherited[inner] = inherited[element]

    def _of(self, element: Element) -> str:
        """Later declarations win."""
        by_class = (self._rules.get(f"{tag}.{name}") for tag in ("", element.tag) for name in element.classes)
        by_attribute = (f"{name}:{element.get(key)}" for key, name in ATTRIBUTES.items() if element.get(key))
        return ";".join(filter(None, [*by_attribute, *by_class, element.get("style")]))

    def _colour(self, element: Element, style: str, inherited: Tags) -> Tags:
        """Tag the element's own text, and return what its children inherit."""
        background, letters = inherited
        if element.tag in HIGHLIGHTED and (code := _code(BACKGROUND, style) or (element.tag == "mark" and "FFFF00")):
            background = marks.highlight_tags(code)
        if element.tag not in UNCOLOURED and (code := _code(COLOUR, style)):
            letters = marks.colour_tags(code)
        if tags := [*background, *letters]:
            element.text = _tagged(element.text, tags)
            for child in element:
                child.tail = _tagged(child.tail, tags)
        if element.tag in ("td", "th"):
            if note := marks.fill(_code(BACKGROUND, f"{self._of(element.getparent())};{style}")):
                element.append(element.makeelement("span"))
                element[-1].text = f" {note}"
        elif element.tag == "mark":
            element.tag = "span"
        return background, letters

    def _label_items(self, items: Element, style: str) -> None:
        """Markdown's lists only count upwards in digits. Any other becomes bullets that begin with their labels."""
        own, step = items.findall("li"), 1 if items.get("reversed") is None else -1
        kinds = [_list_kind(each, self._of(each)) or _list_kind(items, style) for each in own]
        if any(kinds) or step < 0 or any(each.get("value") for each in own):
            items.tag, number = "ul", _number(items, "start", 1 if step > 0 else len(own))
            for item, kind in zip(own, kinds, strict=True):
                number = _number(item, "value", number)
                item.text, number = f"({_label(number, kind)}) {item.text or ''}", number + step


def _has_meaning(style: str) -> bool:
    is_tinted = marks.colour_tags(_code(COLOUR, style)) or marks.fill(_code(BACKGROUND, style))
    return bool(is_tinted or LIST_STYLE.search(style) or any(re.search(each, style) for each in LOOKS.values()))


def _code(declaration: re.Pattern[str], style: str) -> str:
    """The last colour that is declared, as in "FF0000"."""
    for value in reversed(declaration.findall(style)):
        with suppress(ValueError):
            red, green, blue, *opacity = ImageColor.getrgb(value.strip())
            return "" if opacity == [0] else f"{red:02X}{green:02X}{blue:02X}"
    return ""


def _tagged(text: str | None, tags: list[str]) -> str | None:
    return text.replace(core, marks.tagged(core, *tags), 1) if text and (core := text.strip()) else text


def _list_kind(element: Element, style: str) -> tuple[str, str] | None:
    return next(reversed(LIST_STYLE.findall(style)), None) or LIST_TYPES.get(element.get("type"))


def _number(element: Element, attribute: str, default: int) -> int:
    value = element.get(attribute, "").strip()
    return int(value) if re.fullmatch("-?[0-9]{1,9}", value) else default


def _label(number: int, kind: tuple[str, str] | None) -> str:
    if not (kind and 0 < number < 4000):
        return str(number)
    label = marks.roman(number) if kind[1] == "roman" else tables.column(number - 1)
    return label.upper() if kind[0] == "upper" else label.lower()
