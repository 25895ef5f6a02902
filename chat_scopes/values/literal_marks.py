"""Keeps numbers as they were typed, for both renderers, snippets and titles.

CommonMark reads `240*12*0.19` as an emphasised 12, which shows as 240120.19. So the `*`, `_` and `~~` that belong to a
number or a calculation are found first.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

_MARKS = re.compile(
    r"""
    \\.                                                 # an escaped character, which is stepped over
    | (?P<literal>
        (?<=\d) [.,]*+ [*_~] [*_~.,]*+ (?=\d)           # without these marks, two numbers would be one
        | (?<=\d) \*{4,}+ | (?<!\*) \*{4,}+ (?=\d)      # hidden digits: ****1234
        | (?<=\d[-./:]) \*++ (?: (?:[-./:]\*++)++ | (?=[-./:]\d) )   # and wildcards: 10.*.*, 1.*.2
        | (?<![-./:*]) \*++ (?:[-./:]\*++)++ (?=[-./:]\d)            # ***-**-1234
        | (?<![\w*]) \* (?=/\d)                         # a step in a cron line
        | (?<=\d[ ]) \* (?=\d)                          # a product with uneven spaces
    )
    | \*++
    """,
    re.VERBOSE,
)
_OPERAND = re.compile(r"[-+\u2212.$€£¥]?\d|[(√]")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")


def outside_number(text: str, cut: int) -> int:
    """Move a cut back to the start of the number that it would split, unless the text starts with that number."""
    split = (number.start() for number in _NUMBER.finditer(text, 0, cut + 2) if number.start() < cut < number.end())
    return next(split, 0) or cut


def literal_marks(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of each stretch of marks that must be shown as it was typed."""
    opened: dict[int, list[int]] = defaultdict(list)  # for "*" and "**", by length: where each open emphasis starts
    for run in _MARKS.finditer(text):
        start, end = run.span()
        if run["literal"]:
            yield start, end
        elif run[0].startswith("*") and len(run[0]) <= 3:
            lengths = (1, 2) if len(run[0]) == 3 else (len(run[0]),)
            if all(opened[length] for length in lengths) and _closes(text, start, end, opened[lengths[0]][-1]):
                for length in lengths:
                    opened[length].pop()
            elif _is_operator(text, start, end):
                yield start, end
            elif text[end : end + 1].strip():
                for length in lengths:
                    opened[length].append(end)


def _closes(text: str, start: int, end: int, opened_at: int) -> bool:
    """Tell whether these stars end the emphasis that began at `opened_at`."""
    before, after = text[start - 1], text[end : end + 1]
    if before.isspace() or before in "([":
        return False
    if not (_is_operator(text, start, end) and (_is_cased(after) or _OPERAND.match(text, end))):
        return True
    # Between two operands, stars can only end an emphasis on the start of one word, as in "**5**th".
    return not after.isdecimal() and text.find(" ", opened_at, start) < 0


def _is_operator(text: str, start: int, end: int) -> bool:
    """Tell whether stars that end no emphasis are a product, a power or a rating, and so cannot start one either."""
    before, after = text[start - 1 : start] or " ", text[end : end + 1]
    follows_number = before.isdigit() or before in ")%"
    if end - start == 1:
        if follows_number or _is_cased(before) or before in "]}|!°$€£¥":
            return True
        return before.isalpha() and after.isdecimal()
    if follows_number:
        return _is_cased(after) or not after.isalpha()
    return _is_cased(before) and bool(_OPERAND.match(text, end))


def _is_cased(character: str) -> bool:
    """Scripts without capitals, such as Chinese, Thai and Arabic, put emphasis right next to other letters."""
    return character.islower() or character.isupper()
