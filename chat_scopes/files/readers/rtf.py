"""Rich text. anydoc reads it, after what anydoc would leave out has been written into it as ordinary text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from . import marks, prose
from .job import Facts, Job

# A stretch of text with its escaped characters, a control word with its number, or a brace.
TOKEN = re.compile(
    r"(?P<text>(?:[^\\{}]+|\\'\w\w|\\u-?\d+ ?)+)|\\(?P<word>[a-zA-Z]+)(?P<number>-?\d+)? ?|\\.|[{}]", re.DOTALL
)
CHARACTER = re.compile(r"\\u(-?\d+) ?(?:\\'\w\w|\?)?|\\'(\w\w)|([^\r\n])")
SIGN_FONT = re.compile(rf"\\f(\d+)(?:\\[a-z]+\d* ?|\{{[^{{}}]*\}})*({'|'.join(marks.SIGNS)})[;{{]")
FORM_FIELD = re.compile(r"\\fftype([12])\b(.{0,20000}?)\{\\fldrslt ?", re.DOTALL)
CHOICE = re.compile(r"\\ffres(?!25)(\d+)")  # 25 stands for the default.
DEFAULT_CHOICE = re.compile(r"\\ffdefres(\d+)")
# Control words and their tags. A look lasts until it is switched off, and a part until its group ends.
LOOKS = {"super": "sup", "sub": "sub", "ul": "u", "highlight": "mark", "v": "hidden", "revised": "ins"}
LOOKS |= {"deleted": "del"}
PARTS = {f"{part}{side}": part for part in ("header", "footer") for side in ("", "l", "r", "f")}
PARTS |= {"annotation": "comment"}
ENDS = {"nosupersub": ("sup", "sub"), "ulnone": ("u",), "plain": tuple(LOOKS.values())}
NOT_TEXT = ("pict", "fonttbl", "colortbl", "stylesheet", "info", "fldinst", "listtext", "pntext")


@dataclass(frozen=True)
class Group:
    """What holds between a pair of braces."""

    tags: tuple[str, ...] = ()
    height: tuple[str, ...] = ()  # The tag for text that is moved up or down, apart from `\super` and `\sub`.
    font: str | None = None
    is_text: bool = True


def read(job: Job) -> Facts:
    source = job.path().read_bytes().decode("latin-1").replace(r"\*\annotation", r"\annotation")
    source = FORM_FIELD.sub(_with_choice, source).replace(r"{\object", marks.unread("An embedded object") + r"{\object")
    return job.write_text(prose.lines("".join(_spelt_out(source)).encode("latin-1"), "rtf"), "application/rtf")


def _with_choice(field: re.Match[str]) -> str:
    """A check box or a menu, followed by what it shows."""
    kind, settings = field.groups()
    found = CHOICE.search(settings) or DEFAULT_CHOICE.search(settings)
    chosen = int(found[1]) if found else 0
    if kind == "1":
        return field[0] + _escaped(marks.BOXES[bool(chosen)])
    return field[0] + "".join(f"{{{entry}}}" for entry in re.findall(r"\\ffl ([^}]*)", settings)[chosen : chosen + 1])


def _spelt_out(source: str) -> Iterator[str]:
    fonts = dict(SIGN_FONT.findall(source))
    group, outer = Group(), []
    for token in TOKEN.finditer(source):
        piece, word = token[0], token["word"]
        if piece == "{":
            outer.append(group)
        elif piece == "}" and outer:
            group = outer.pop()
        elif piece == r"\*" or word in NOT_TEXT:
            group = replace(group, is_text=False)
        elif word in ("shptxt", "footnote"):  # Text inside what is otherwise only settings.
            group = replace(group, is_text=True)
        elif not group.is_text:
            pass
        elif word in LOOKS or word in PARTS:
            tag = LOOKS.get(word) or PARTS[word]
            others = tuple(each for each in group.tags if each != tag)
            group, piece = replace(group, tags=others if token["number"] == "0" else (tag, *others)), "{}"
        elif word in ("up", "dn"):
            height = int(token["number"] or 6) * (1 if word == "up" else -1)
            group = replace(group, height=tuple(marks.height_tags(height)))
        elif word in ENDS:
            tags = tuple(each for each in group.tags if each not in ENDS[word])
            group = Group(tags) if word == "plain" else replace(group, tags=tags)
        elif word == "f":
            group = replace(group, font=fonts.get(token["number"]))
        elif token["text"] and piece.strip("\r\n"):
            shown = _escaped(marks.in_font(_unescaped(piece), group.font)) if group.font else piece
            piece = marks.tagged(shown, *dict.fromkeys((*group.height, *group.tags)))
        yield piece


def _unescaped(text: str) -> str:
    found = CHARACTER.findall(text)
    return "".join(plain or chr(int(wide) % 2**16 if wide else int(byte, 16)) for wide, byte, plain in found)


def _escaped(text: str) -> str:
    units = memoryview(text.encode("utf-16", "surrogatepass")).cast("h")[1:]  # The first is the byte order mark.
    return r"{\uc0" + "".join(rf"\u{unit} " for unit in units) + "}"
