"""Writes into a web page what its styles show: raised, struck and coloured text, and the letters of its lists."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

from lxml import etree
from PIL import ImageColor

from . import grids, marks
from .office_package import Element

SIMPLE_SELECTOR = re.compile(r"\w*\.[\w-]+|\w+")
LINK_SELECTOR = re.compile(r"\ba(:\w+)*$")
AT_RULE = re.compile(r"@[^{};]*+\{(?:[^{}]*+\{[^{}]*+\})*+[^{}]*+\}")  # Such as the rules for print.
COMMENT = re.compile(r"/\*.*?(\*/|\Z)|<!--|-->", re.DOTALL)
LOOKS = {"sup": r"vertical-align:\s*super", "sub": r"vertical-align:\s*sub", "s": r"text-decoration[^;]*line-through"}
HIDDEN = re.compile(r"display\s*:\s*none(?!.*display)", re.DOTALL)
SIGN_FONT = re.compile(rf"""font-family\s*:\s*["']?({"|".join(marks.SIGNS)})["']?\s*(?:[,;]|$)""")
COLOUR = re.compile(r"(?<![\w-])color\s*:\s*([^;!]+)", re.IGNORECASE)
BACKGROUND = re.compile(r"background(?:-color)?\s*:\s*([^;!]+)", re.IGNORECASE)
ATTRIBUTES = {"color": "color", "bgcolor": "background", "face": "font-family"}
LIST_STYLE = re.compile(r"list-style[^;]*?(lower|upper)-(alpha|latin|roman)")
LIST_TYPES = {"a": ("lower", "alpha"), "A": ("upper", "alpha"), "i": ("lower", "roman"), "I": ("upper", "roman")}
# The colours of links and of code say nothing more, and neither do the backgrounds of a page's layout.
UNCOLOURED = ("html", "body", "head", "a", "pre", "code", "script", "style", "select", "textarea", "svg")
HIGHLIGHTED = ("span", "font", "mark", "b", "strong", "i", "em", "p", "li", "h1", "h2", "h3", "h4", "h5", "h6")


@dataclass(frozen=True)
class Look:
    """What an element's text shows, and its children inherit."""

    tags: tuple[str, ...] = ()
    background: tuple[str, ...] = ()
    letters: tuple[str, ...] = ()
    font: str | None = None
    takes_colours: bool = True

    def shown(self, text: str | None) -> str | None:
        if not (text and (core := text.strip())):
            return text
        tags = (*(tag for tag in self.tags if tag != "s"), *self.background, *self.letters)
        marked = marks.tagged(marks.in_font(core, self.font), *tags)
        return text.replace(core, f"~~{marked}~~" if "s" in self.tags else marked, 1)


PLAIN = Look()


class Styles:
    """It follows an element's own style and the rules for its tag and classes. `is_whole` is false if more matter."""

    def __init__(self, page: Element) -> None:
        self.is_whole = not any("stylesheet" in link.get("rel", "").lower() for link in page.iter("link"))
        self._rules: dict[str, str] = {}
        sheet = "".join(COMMENT.sub("", each.text or "") for each in page.iter("style"))
        if "@import" in sheet or any(map(_has_meaning, AT_RULE.findall(sheet.replace("}", ";}")))):
            self.is_whole = False
        for rule in AT_RULE.sub("", sheet).split("}"):
            selectors, _, style = rule.rpartition("{")
            for selector in map(str.strip, selectors.rpartition(";")[2].lower().split(",")):
                if SIMPLE_SELECTOR.fullmatch(selector):
                    self._rules[selector] = f"{self._rules.get(selector, '')};{style}"
                elif not LINK_SELECTOR.search(selector) and _has_meaning(style):
                    self.is_whole = False

    def spell_out(self, page: Element) -> None:
        looks: dict[Element, Look] = {}
        for element in list(page.iter("*")):
            style, look = self._of(element), looks.get(element.getparent(), PLAIN)
            if element.tag == "ol":
                self._label_items(element, style)
            look = looks[element] = _look(element.tag, style, look)
            if look is not PLAIN:
                element.text = look.shown(element.text)
                for child in element:
                    child.tail = look.shown(child.tail)
            if element.tag in ("td", "th"):
                if note := marks.fill(_code(BACKGROUND, f"{self._of(element.getparent())};{style}")):
                    etree.SubElement(element, "span").text = f" {note}"
            elif element.tag == "mark":
                element.tag = "span"

    def _of(self, element: Element) -> str:
        """Later declarations win."""
        if not element.attrib:
            return self._rules.get(element.tag, "")
        names = element.get("class", "").lower().split()
        selectors = [element.tag, *(f"{tag}.{name}" for tag in ("", element.tag) for name in names)]
        by_attribute = (f"{name}:{element.get(key)}" for key, name in ATTRIBUTES.items() if element.get(key))
        return ";".join(filter(None, [*by_attribute, *map(self._rules.get, selectors), element.get("style")]))

    def _label_items(self, items: Element, style: str) -> None:
        """Markdown's lists only count upwards in digits. Any other becomes bullets that begin with their labels."""
        own, step = items.findall("li"), 1 if items.get("reversed") is None else -1
        kinds = [_list_kind(each, self._of(each)) or _list_kind(items, style) for each in own]
        if any(kinds) or step < 0 or any(each.get("value") for each in own):
            items.tag, number = "ul", _number(items, "start", 1 if step > 0 else len(own))
            for item, kind in zip(own, kinds, strict=True):
                number = _number(item, "value", number)
                item.text, number = f"({_label(number, kind)}) {item.text or ''}", number + step


@cache
def _look(name: str, style: str, inherited: Look) -> Look:
    own = "s" if name in ("del", "strike") else name  # The converter marks these itself.
    tags = [tag for tag, pattern in LOOKS.items() if tag != own and re.search(pattern, style)]
    tags += ["hidden"] if HIDDEN.search(style) else []
    look = replace(inherited, tags=tuple(dict.fromkeys((*tags, *inherited.tags))))
    if "font-family" in style:
        look = replace(look, font=next(iter(SIGN_FONT.findall(style)), None))
    if name in UNCOLOURED or not look.takes_colours:
        look = Look(look.tags, font=look.font, takes_colours=name in ("html", "body"))
    else:
        if name in HIGHLIGHTED and (code := _code(BACKGROUND, style) or (name == "mark" and "FFFF00")):
            look = replace(look, background=tuple(marks.highlight_tags(code)))
        if code := _code(COLOUR, style):
            look = replace(look, letters=tuple(marks.colour_tags(code)))
    return PLAIN if look == PLAIN else look


def _has_meaning(style: str) -> bool:
    is_tinted = marks.colour_tags(_code(COLOUR, style)) or marks.fill(_code(BACKGROUND, style))
    return bool(is_tinted or LIST_STYLE.search(style) or any(re.search(each, style) for each in LOOKS.values()))


@cache
def _code(declaration: re.Pattern[str], style: str) -> str:
    """The last colour that is declared, as in "FF0000"."""
    for value in reversed(declaration.findall(style)):
        with suppress(ValueError):
            red, green, blue, *opacity = ImageColor.getrgb(value.strip())
            return "" if opacity == [0] else f"{red:02X}{green:02X}{blue:02X}"
    return ""


def _list_kind(element: Element, style: str) -> tuple[str, str] | None:
    return next(reversed(LIST_STYLE.findall(style)), None) or LIST_TYPES.get(element.get("type"))


def _number(element: Element, attribute: str, default: int) -> int:
    value = element.get(attribute, "").strip()
    return int(value) if re.fullmatch("-?[0-9]{1,9}", value) else default


def _label(number: int, kind: tuple[str, str] | None) -> str:
    if not (kind and 0 < number < 4000):
        return str(number)
    label = marks.roman(number) if kind[1] == "roman" else grids.column(number - 1)
    return label.upper() if kind[0] == "upper" else label.lower()
