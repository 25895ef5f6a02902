"""For both renderers: the markers of task lists (`[x]`), footnotes (`[^1]`) and citations (`[1]`), and bare tags.

A footnote stays where it was written and keeps its label, so no later text changes its HTML. It has no id, which could
clash with another message's. The browser pairs a reference with its note by their labels.
"""

import re
from collections.abc import Container

TASK = re.compile(r"\[([ xX])\][ \t]+(?=\S)")
FOOTNOTE_REFERENCE = re.compile(r"\[\^([\w-]{1,40})\](?!\()")
FOOTNOTE_DEFINITION = re.compile(r"\[\^([\w-]{1,40})\]:[ \t]*")
# The first of two citations in a row, "[1][2]". Markdown would make it the label of the second, and drop the 2.
FIRST_CITATION = re.compile(r"\[\d+\](?=\[\d+\])")
# A ">" that means "more than", and so starts no quote.
MORE_THAN = re.compile(r">(?:=|[-.$€£]?\d++(?![.)](?:\s|$)))")

# The HTML that is drawn, since Markdown has no way to write it: a pair of these without attributes, on one line.
TAG_NAMES = ("sub", "sup", "kbd")
_NAME = f"(?i:{'|'.join(TAG_NAMES)})"
_TEXT = rf"(?:(?!</?{_NAME}>).)"
# A pair may hold other pairs, as in <kbd><kbd>Ctrl</kbd>+<kbd>C</kbd></kbd>.
TAG = re.compile(rf"<({_NAME})>(?! )((?:{_TEXT}|<{_NAME}>{_TEXT}++</{_NAME}>)++)</(?i:\1)>")

# In rendered HTML: a link whose label is a number, with whatever digit or bracket touches it.
_NUMBERED_LINK = re.compile(r"((?<=[\d\]])|(?<=\d[.,])|(?<=</a>))?(<a [^>]*>)(\d+)</a>(?=([.,]?\d|<a )?)")


def bracket_citations(html: str) -> str:
    """Give a link such as `[1](url)` its brackets back where its number would run into another."""
    return _NUMBERED_LINK.sub(
        lambda link: link[0] if link[1] is None and link[4] is None else f"{link[2]}[{link[3]}]</a>", html
    )


def checkbox(task: re.Match[str]) -> str:
    """Return the box of a task. The caller puts it in a <label> with the task's text, which gives it a name."""
    checked = "" if task[1] == " " else ' checked=""'
    return f'<input type="checkbox" disabled=""{checked}> '


def is_footnote(label: str, defined: Container[str]) -> bool:
    """A number is drawn before its note arrives. A name needs its note, since `[^abc]` is also a regular expression."""
    return label.isdecimal() or label in defined


def footnote_reference(label: str) -> str:
    return f'<sup class="footnote-ref">[{label}]</sup>'


def footnote_label(label: str) -> str:
    return f'<span class="footnote-label">[{label}]</span> '
