r"""Finds LaTeX formulas in Markdown source: `\(..\)` and `$..$` in the line, `\[..\]` and `$$..$$` on display.

A bare environment, such as `\begin{align}..\end{align}`, is on display too.

Most of these delimiters have a second meaning. `$` is also money and shell syntax, and `\[1\]` is how Markdown escapes
brackets. So what stands between them must also look like mathematics.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from .links import CJK_LETTERS, CJK_MARKS

_ENVIRONMENT = (
    r"(?:equation|displaymath|(?:fl)?align(?:ed)?(?:at)?|eqnarray|gather(?:ed)?|multline|split|d?cases|array"
    r"|(?:[pbBvV]|small)?matrix)\*?"
)
_OPENER = re.compile(rf"\\[(\[]|(?<!\$)\$\$(?!\$)|(?<![A-Za-z0-9$])\$(?!\$)|\\begin\{{{_ENVIRONMENT}\}}")
# For each opener: the LaTeX, then the closer or the end of the text. No formula holds a backtick, so code wins. Each
# pattern stops at the next opener of its kind, which keeps a search through many of them linear.
_REST = {
    r"\(": re.compile(r"((?:[^\\`]|\\[^()`])*+)(?:(\\\))|\\?\Z)"),
    r"\[": re.compile(r"((?:[^\\`]|\\[^\[\]`])*+)(?:(\\\])|\\?\Z)"),
    "$$": re.compile(r"((?:[^\\`$]|\\[^`]|\$(?!\$))*+)(?:(\$\$)(?!\$)|\\?\Z)"),
    # The second "$" of "$5-$10" or "$HOME/$USER" starts something. That of "$n$th" does not.
    "$": re.compile(r"((?:[^\\`$\n]|\\[^`\n])*+)(?:(\$)(?:(?=th\b)|(?![A-Za-z0-9{($]))|\\?\Z)"),
}
_REST_OF_LINE = re.compile(r"[ \t]*\n[ \t]*")

# Signs of a formula, strong and weak; and signs of a sentence, such as two words in a row.
_LATEX = re.compile(r"\\[A-Za-z]|\^|_\{")
_OPERATOR = re.compile(r"[=+<>_*/]|\w\(|\w - \w")
_PROSE = re.compile(rf"\w\s++[^\W\d_]{{2}}|[^\W\d_]{{2}}\s++\w|\*\*|[\"{CJK_LETTERS}{CJK_MARKS}]|^[)\]',.;:]")
# Two prices whose signs could pass for delimiters: "$8; R$ 10", and "10 $ + 8 $".
_PRICES = re.compile(r"\$ ?[-.]?\d[^$\\]*[A-Za-z ]\$\s*[-*_(]*\d|(?<=\d\s)\$[\s/][^$\\]*\d\s\$")

# What a search for formulas steps over: a code span, an escaped character, a URL, and a link's target.
_CODE = r"(?P<ticks>`++)(?:(?P<code>(?:[^`]++|(?!(?P=ticks)(?!`))`++)++)(?P=ticks))?"
_CANDIDATE = re.compile(rf"(?P<opener>{_OPENER.pattern})|{_CODE}|\\.|https?://[!-_a-{{}}~]++|\]\([^()\[\n|]*+\)")


@dataclass(frozen=True, slots=True)
class Formula:
    start: int
    end: int
    source: str  # as it was typed, with the delimiters
    latex: str
    display: bool
    closed: bool  # if not, it runs to the end of the text


def formula_at(text: str, start: int, stop: int, *, growing: bool = False) -> Formula | None:
    """Return the formula that starts at `start` and ends by `stop`, if there is one.

    `growing` says that more text may follow, so an unclosed `$` may be half a formula.
    """
    if not (opener := _OPENER.match(text, start, stop)):
        return None
    is_environment = opener[0] not in _REST
    if not (rest := _rest_after(opener[0]).match(text, opener.end(), stop)):
        return None
    latex, closed, end = rest[1], bool(rest[2]), rest.end()
    starts_line = start == 0 or text[start - 1] == "\n" or text[max(0, start - 2) : start] == "  "
    if not (_is_formula(opener[0], latex) if closed else _is_half_a_formula(opener[0], latex, growing, starts_line)):
        return None
    if closed and (_PRICES.match(text, start) or _joins_digits(text, start, end, latex)):
        return None
    display = is_environment or opener[0] in ("$$", r"\[")
    if display and (line_end := _REST_OF_LINE.match(text, end, stop)):
        end = line_end.end()  # a displayed formula ends its line anyway, so a line break would add an empty one
    return Formula(start, end, text[start:end], text[start : rest.end()] if is_environment else latex, display, closed)


def may_display_formulas(text: str) -> bool:
    return "$$" in text or "\\[" in text or "\\begin{" in text


@cache
def _rest_after(opener: str) -> re.Pattern[str]:
    name = re.escape(opener.removeprefix(r"\begin"))
    return _REST.get(opener) or re.compile(rf"((?:[^\\`]|\\(?!(?:begin|end){name})[^`])*+)(?:(\\end{name})|\\?\Z)")


def _is_formula(opener: str, latex: str) -> bool:
    content = latex.strip()
    if not content or (opener == "$" and latex[0].isspace() != latex[-1].isspace()):
        return False
    if opener == r"\(" or _LATEX.search(content) or (opener != "$" and "=" in content):
        return True
    if opener not in _REST and ("&" in content or "\\\\" in content):  # an environment's columns or rows
        return True
    if _PROSE.search(content) or _open_brackets(content) or (len(content) > 1 and content[-1] in "-+*/=,:("):
        return False
    if _OPERATOR.search(content) or latex.strip(" ")[0] == latex.strip(" ")[-1] == "\n":
        return True
    # What is left is a name or a number: "$AB$" and "$ x $" are formulas, but "$$ or $$" and "\[1\]" are not.
    return opener != r"\[" and (len(content) == 1 or not latex[0].isspace())


def _joins_digits(text: str, start: int, end: int, latex: str) -> bool:
    r"""Tell whether a number would run on into the formula, as in `2\(3\)`, once the delimiters are gone."""
    before, after = text[max(0, start - 4) : start].rstrip("*_~"), text[end : end + 4].lstrip("*_~")
    content = latex.strip()
    return any(left[-1:].isdecimal() and right[:1].isdecimal() for left, right in [(before, content), (content, after)])


def _is_half_a_formula(opener: str, latex: str, growing: bool, starts_line: bool) -> bool:
    """Judge an opener that is never closed. If it starts a formula, the rest is shown as typed, not as Markdown."""
    if opener == "$":
        return growing and (bool(_LATEX.search(latex)) or not _PROSE.search(latex))
    if _LATEX.search(latex) or (growing and opener == r"\("):
        return True
    if _open_brackets(latex) < 0:  # as in the escaped link "\[a](b)"
        return False
    return "=" in latex or ((growing or starts_line or opener == r"\(") and not _PROSE.search(latex))


def _open_brackets(text: str) -> int:
    """Count round and square brackets together, since "[0, 1)" is an interval."""
    return text.count("(") + text.count("[") - text.count(")") - text.count("]")


def find_formulas(text: str) -> Iterator[Formula]:
    if "$" in text or "\\" in text:
        yield from (found for found in _scan(text) if isinstance(found, Formula))


def mask_code_and_formulas(text: str) -> str:
    """Overwrite each code span and formula with as many NULs, so that a search finds nothing inside them."""
    parts, position = [], 0
    for found in _scan(text):
        start, end = (found.start, found.end) if isinstance(found, Formula) else found.span()
        parts += [text[position:start], "\0" * (end - start)]
        position = end
    return "".join(parts) + text[position:]


def _scan(text: str) -> Iterator[Formula | re.Match[str]]:
    """Yield the formulas, and a match for each code span."""
    position = 0
    while match := _CANDIDATE.search(text, position):
        position = match.end()
        if match["code"]:
            yield match
        elif match["opener"] and (formula := formula_at(text, match.start(), len(text))):
            position = formula.end
            yield formula
