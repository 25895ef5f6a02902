"""Rich text. anydoc reads it, after what anydoc would leave out has been written into it as ordinary text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from . import marks, prose
from .job import Facts, ReaderJob

# A stretch of text with its escaped characters, a control word with its number, or a brace.
TOKEN = re.compile(
    r"(?P<text>(?:[^\\{}]+|\\'\w\w|\\u-?\d+ ?)+)|\\(?P<word>[a-zA-Z]+)(?P<number>-?\d+)? ?|\\.|[{}]", re.DOTALL
)
CHARACTER = re.compile(r"\\u(-?\d+) ?(?:\\'\w\w|\?)?|\\'(\w\w)|([^\r\n])")
SIGN_FONT = re.compile(rf"\\f(\d+)(?:\\[a-z]+\d* ?|\{{[^{{}}]*\}})*({'|'.join(marks.SIGNS)})[;{{]")
FORM_FIELD = re.compile(r"\\fftype([12])\b(.{0,20000}?)\{\\fldrslt ?", re.DOTALL)
CHOICE = re.compile(r"\\ffres(?!25)(\d+)")  # 25 stands for the default.
DEFAULT_CHOICE = re.compile(r"\\ffdefres(\d+)")
COLOUR_TABLE = re.compile(r"\{\\colortbl([^}]*)")
RGB = re.compile(r"\\red(\d+) ?\\green(\d+) ?\\blue(\d+)")
# Control words and their tags. A look lasts until it is switched off, and a part until its group ends.
LOOKS = {"super": "sup", "sub": "sub", "ul": "u", "v": "hidden", "revised": "ins"}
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
    colour: str = ""
    shading: str = ""
    highlight: str = ""
    paragraph_fill: str = ""
    font: str | None = None
    is_text: bool = True


def read(job: ReaderJob) -> Facts:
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
    colours = _colours(source)
    group, outer = Group(), list[Group]()
    fills, cell = [""], 0  # A row lists its cells' colours ahead of their texts.
    bare_shape = None  # The depth of a shape in which neither text nor a picture has come yet.
    for token in TOKEN.finditer(source):
        piece, word = token[0], token["word"]
        if word in ("shp", "shpgrp") and group.is_text:
            bare_shape = len(outer)
        elif word in ("shptxt", "pict"):
            bare_shape = None
        if piece == "{":
            outer.append(group)
        elif piece == "}" and outer:
            if len(outer) == bare_shape:
                piece, bare_shape = piece + marks.unread("A drawing"), None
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
            group = Group(tags, paragraph_fill=group.paragraph_fill) if word == "plain" else replace(group, tags=tags)
        elif word == "cf":
            group = replace(group, colour=colours.get(token["number"], ""))
        elif word in ("cb", "chcbpat"):
            group = replace(group, shading=colours.get(token["number"], ""))
        elif word == "highlight":
            group = replace(group, highlight="" if token["number"] == "0" else colours.get(token["number"], "FFFF00"))
        elif word == "cbpat" or (word == "pard" and group.paragraph_fill):
            group = replace(group, paragraph_fill=marks.fill(colours.get(token["number"], "")))
        elif word == "par" and group.paragraph_fill:
            piece = f"{{ {group.paragraph_fill}}}{piece}"
        elif word == "trowd":
            fills = [""]
        elif word == "clcbpat":
            fills[-1] = marks.fill(colours.get(token["number"], ""))
        elif word == "cellx":
            fills.append("")
        elif word == "cell":
            piece, cell = "".join(f"{{ {note}}}" for note in fills[cell : cell + 1] if note) + piece, cell + 1
        elif word == "row":
            cell = 0
        elif word == "f":
            group = replace(group, font=fonts.get(token["number"]))
        elif token["text"] and piece.strip("\r\n"):
            shown = _escaped(marks.in_font(_unescaped(piece), group.font)) if group.font else piece
            tints = (*marks.highlight_tags(group.highlight or group.shading), *marks.colour_tags(group.colour))
            piece = marks.tagged(shown, *dict.fromkeys((*group.height, *tints, *group.tags)))
        yield piece


def _colours(source: str) -> dict[str, str]:
    """The code of each colour, by its number. The automatic colour has none."""
    entries = map(RGB.search, "".join(COLOUR_TABLE.findall(source)[:1]).split(";"))
    return {str(n): "".join(f"{int(each):02X}" for each in rgb.groups()) for n, rgb in enumerate(entries) if rgb}


def _unescaped(text: str) -> str:
    found = CHARACTER.findall(text)
    return "".join(plain or chr(int(wide) % 2**16 if wide else int(byte, 16)) for wide, byte, plain in found)


def _escaped(text: str) -> str:
    units = memoryview(text.encode("utf-16", "surrogatepass")).cast("h")[1:]  # The first is the byte order mark.
    return r"{\uc0" + "".join(rf"\u{unit} " for unit in units) + "}"
