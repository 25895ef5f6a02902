"""Writes a formula as sanitised MathML.

latex2mathml guesses where it should fail, and does not know some LaTeX that models often write. So the source is first
checked, and rewritten into the part of LaTeX that the library knows. The library writes MathML 3, but Chromium draws
only MathML Core, which has no font variants and is strict about what is an operator. So the result is adjusted too.
"""

import html
import re
import unicodedata
from itertools import pairwise
from xml.etree.ElementTree import Element, SubElement, tostring

from latex2mathml.converter import convert_to_element
from latex2mathml.symbols_parser import convert_symbol

from .allowed_html import sanitise, with_breaks
from .cache import fragments
from .formulas import Formula

MAX_DEPTH = 50
MAX_FORMULA_CHARACTERS = 3000
# Stands for a comma inside a number. The library would put a space after it, and 1,250 would read as two numbers.
TIGHT_COMMA = "\ue000"
# Marks the place of a \tag, whose label the library would write there as if it were a factor.
TAG_MARK = "\ue001"
_TAG = re.compile(r"\\tag(\*?)\s*\{((?:[^{}]|\{[^{}]*\})*+)\}")

# Macros and \sideset can double the output with each use. The others would lose their text, or what follows them.
_REFUSED = re.compile(
    r"\\(?:def|newcommand|newenvironment|DeclareMathOperator|sideset|genfrac|href|style|class|unicode)(?![A-Za-z])"
    r"|\\[dtc]?frac\s*\d(?:\s*[\d.]){2}"  # without braces, it is not clear which digits are above the line
)
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in {
        r"(\\\\)\[[-\d. ]+[a-z]{2}\]": r"\1",  # extra space between rows
        r"(\\.)|%": lambda match: match[1] or r"\%",  # a model means per cent, not a comment
        r"\\(?:begin|end)\{(?:equation\*?|displaymath)\}|\\label\{[^{}]*\}|\\no(?:tag|number)\b": "",
        r"\\begin\{align(?:ed)?at\*?\}\s*\{\d+\}": r"\\begin{align}",
        r"\\(begin|end)\{(?:(?:fl)?align(?:ed)?(?:at)?|eqnarray)\*?\}": r"\\\1{align*}",
        r"\\(begin|end)\{(?:gathered|gather\*?|multline\*?)\}": r"\\\1{matrix}",
        r"\\(begin|end)\{dcases\}": r"\\\1{cases}",
        r"\\mathrm\{([A-Za-z])\}": r"\\mathrm{{\1}}",  # the library leaves a single letter in italics
        r"\\(arg|lg)(?![A-Za-z])": r"\\operatorname{\1}",
        r"\\bm(?![A-Za-z])": r"\\boldsymbol",
        # TeX raises only the 1 of 2^10, and closes the gap in "2 3". Digits stay together or apart as they were typed.
        r"(?<!\\)([_^])\s*([-+]?\d+(?:,\d{3})*(?:\.\d+)?)": r"\1{\2}",
        r"(\\[dtc]?frac|\\binom)\s*(\d+)\s+(\d+)": r"\1{\2}{\3}",
        r"(?<=\d)(?:\s|\\hspace\{[^{}]*\})++(?=\.?\d)": r"\\ ",
        r"(?<=\d)(?:,|\{,\})(?=\d)": TIGHT_COMMA,
    }.items()
]

_CHILDREN = {"mfrac": 2, "mroot": 2, "msub": 2, "msup": 2, "munder": 2, "mover": 2, "msubsup": 3, "munderover": 3}
_LIMITS = {"lim", "max", "min", "sup", "inf"}
_OPERATORS = set("±∓:;⟨⟩⌊⌋⌈⌉⟹⟸⟺⟶⟵⟼⩽⩾")  # the library writes these as identifiers, with no space around them
_IDENTIFIERS = set("∞∂∇∅∀∃∠./")  # and these as operators, with too much
_THIN_SPACE = "0.167em"


class Unreadable(Exception):
    """The formula cannot be drawn faithfully, so its source is shown."""


def formula_html(formula: Formula) -> str:
    """Return MathML, or the source as typed if the formula is unfinished or cannot be read."""
    if not formula.closed:
        return with_breaks(formula.source)
    if (result := fragments.get(formula.source, "formula")) is None:
        try:
            math = _parse(formula.latex, display=formula.display)
            _adjust(math, formula.display)
            math.set("alttext", " ".join(formula.latex.split()))
            result = sanitise(tostring(math, encoding="unicode", short_empty_elements=False))
        except Unreadable:
            result = with_breaks(formula.source)
        fragments.put(formula.source, "formula", result)
    return result


def _parse(latex: str, *, display: bool) -> Element:
    if len(latex) > MAX_FORMULA_CHARACTERS or _REFUSED.search(latex):
        raise Unreadable
    for pattern, replacement in _REWRITES:
        latex = pattern.sub(replacement, latex)  # type: ignore[call-overload]
    unescaped = re.sub(r"\\.", "", latex)
    if unescaped.count("{") != unescaped.count("}"):
        raise Unreadable
    labels = [_label(text, starred=bool(star)) for star, text in _TAG.findall(latex)]
    latex = _TAG.sub(rf"\\text{{{TAG_MARK}}}", latex)
    tree = _convert(latex, display)
    if tree.find(".//mspace[@linebreak]") is not None:  # browsers break lines only between a table's rows
        rows = "align*" if "&" in unescaped else "matrix"
        tree = _convert(rf"\begin{{{rows}}}{{}}{latex}\end{{{rows}}}", display)
    if labels:
        _place_labels(tree, labels)
    return tree


def _label(text: str, *, starred: bool) -> Element:
    r"""An equation's number, with a gap before it. `\tag*` has no brackets."""
    text = text if starred else f"({text})"
    latex = text.replace("$", "") if "\\" in text or "$" in text else rf"\text{{{text}}}"
    return _convert(rf"\qquad {latex}", display=False)[0]


def _place_labels(math: Element, labels: list[Element]) -> None:
    """Take out each mark, and put its label in a last column of its table's row, or else after the formula."""
    parents = {child: parent for parent in math.iter() for child in parent}
    widths = {table: max(map(len, table), default=0) for table in math.iter("mtable")}
    marks = [element for element in math.iter("mtext") if element.text == TAG_MARK]
    if len(marks) != len(labels):
        raise Unreadable
    for mark, label in zip(marks, labels, strict=True):
        row = parents[mark]
        row.remove(mark)
        while row.tag != "mtr" and row is not math:
            row = parents[row]
        if row is math:
            math.append(label)
        else:
            row.extend(Element("mtd") for _ in range(widths.get(parents[row], 0) - len(row)))
            SubElement(row, "mtd", columnalign="right").append(label)


def _convert(latex: str, display: bool) -> Element:
    try:
        return convert_to_element(latex, display="block" if display else "inline")
    except Exception as error:  # its own errors have no common base, and bad input also raises IndexError and others
        raise Unreadable from error


def _adjust(element: Element, display: bool, depth: int = 0) -> None:
    if depth > MAX_DEPTH:
        raise Unreadable
    for child in element:
        _adjust(child, display, depth + 1)
    if element.text:
        element.text = _decode(element.text, element.tag)
        _adjust_symbol(element, element.text)
    if element.tag in _CHILDREN:
        _group_base(element, _CHILDREN[element.tag])
        if display and element.tag == "msub" and element[0].text in _LIMITS:
            element.tag = "munder"
        elif element[1].text == "\u2015":  # the bar of \overline or \underline, which Chromium does not stretch
            element.set("class", "line")
    elif (
        element.tag == "mtable"
        and "columnspacing" in element.attrib
        and element.find("mtr/mtd[@columnalign='right']") is not None
    ):
        element.attrib = {"displaystyle": "true", "columnspacing": "0em"}  # aligned equations, not a matrix
    else:
        _space_row(element)


def _decode(text: str, tag: str) -> str:
    """The library leaves character references in the text, and also any LaTeX that it did not understand."""
    if tag == "mtext":
        text = re.sub(r"\\([%$&#_ ,\xa0])", lambda match: match[1].replace(",", "\u2009"), text)
    elif text.startswith("\\") and (code_point := convert_symbol(text)):  # as in \big\langle
        return chr(int(code_point, 16))
    if "\\" in text or "{" in text or (tag == "mi" and text in "&}"):
        raise Unreadable
    return re.sub(r"&#x[0-9A-Fa-f]{1,6};", lambda match: html.unescape(match[0]), text).replace(TIGHT_COMMA, ",")


def _adjust_symbol(element: Element, text: str) -> None:
    variant = element.get("mathvariant", "normal")
    if variant != "normal":
        element.text = "".join(_in_font(character, variant) for character in text)
    elif element.tag == "mi" and text in _OPERATORS:
        element.tag, element.attrib = "mo", {"stretchy": "false"}
    elif element.tag == "mo" and text in _IDENTIFIERS and "stretchy" not in element.attrib:
        element.tag, element.attrib = "mi", {"mathvariant": "normal"}
    elif element.tag in ("mi", "mo") and len(text) > 1 and text.isascii() and text.isalpha():  # a function, as in \sin
        element.tag = "mo"
        element.attrib |= {"lspace": _THIN_SPACE, "rspace": _THIN_SPACE}


def _in_font(character: str, variant: str) -> str:
    """Return the Unicode character for a letter in a font such as "bold" or "double-struck", if it has one."""
    letter = re.sub("LATIN |GREEK |LETTER ", "", unicodedata.name(character, ""))
    font = variant.upper().replace("BOLD-", "BOLD ")
    for name in (f"MATHEMATICAL {font} {letter}", f"{font} {letter}"):
        try:
            return unicodedata.lookup(name)
        except KeyError:
            continue
    return character


def _group_base(element: Element, children: int) -> None:
    """Give the element the number of children that it must have. A matrix with a power arrives as "(", rows, ")", 2."""
    extra = len(element) - children
    if extra < 0:
        raise Unreadable
    if extra:
        base = Element("mrow")
        base.extend(element[: extra + 1])
        element[: extra + 1] = [base]


def _space_row(row: Element) -> None:
    """Close the gaps in "sin (x)" and "= - 1"."""
    for before, after in pairwise(row):
        if before.get("rspace") == _THIN_SPACE and after.text == "(":
            before.set("rspace", "0em")
        elif before.tag == "mo" and after.text in ("\u2212", "±") and (before.text or "") not in ")]}|!⟩⌋⌉":
            after.set("form", "prefix")
