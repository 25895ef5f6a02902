"""Converts LaTeX to a MathML tree with latex2mathml.

That library guesses where it should fail, and does not know some LaTeX that models often write. So the source is first
checked, and rewritten into the part of LaTeX that it does know.
"""

import re
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element

MAX_FORMULA_CHARACTERS = 3000
# Stands for a comma inside a number. The library would put a space after it, and 1,250 would read as two numbers.
TIGHT_COMMA = "\ue000"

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
        r"\\(?:begin|end)\{(?:equation\*?|displaymath)\}|\\label\{[^{}]*\}": "",
        r"\\(begin|end)\{(?:aligned|align|eqnarray\*?)\}": r"\\\1{align*}",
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


class Unreadable(Exception):
    """The formula cannot be drawn faithfully, so its source is shown."""


def parse(latex: str, *, display: bool) -> Element:
    if len(latex) > MAX_FORMULA_CHARACTERS or _REFUSED.search(latex):
        raise Unreadable
    for pattern, replacement in _REWRITES:
        latex = pattern.sub(replacement, latex)  # type: ignore[call-overload]
    unescaped = re.sub(r"\\.", "", latex)
    if unescaped.count("{") != unescaped.count("}"):
        raise Unreadable
    tree = _convert(latex, display)
    if tree.find(".//mspace[@linebreak]") is not None:  # browsers break lines only between a table's rows
        rows = "align*" if "&" in unescaped else "matrix"
        tree = _convert(rf"\begin{{{rows}}}{{}}{latex}\end{{{rows}}}", display)
    return tree


def _convert(latex: str, display: bool) -> Element:
    try:
        return convert_to_element(latex, display="block" if display else "inline")
    except Exception as error:  # its own errors have no common base, and bad input also raises IndexError and others
        raise Unreadable from error
