"""How plain text shows what a person sees: raised or struck words, symbols, ticks, and what is missing."""

import re
from colorsys import rgb_to_hsv

NOT_READ = ", which was not read]"
BOXES = {True: "☒", False: "☐"}

# These fonts draw their own signs in the places of letters. Symbol's are listed from its codes 0x20 and 0xA0 on.
_SYMBOL = (
    " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼",
    "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑",
)
SIGNS = {
    "Symbol": dict(enumerate(_SYMBOL[0], 0x20)) | dict(enumerate(_SYMBOL[1], 0xA0)),
    "Wingdings": dict(
        zip(b" (*JKLlnoqx\xa7\xa8\xd8\xdf\xe0\xe8\xfb\xfc\xfd\xfe", " ☎✉☺😐☹●■☐☐☒▪☐➢←→➔✗✓☒☑", strict=True)
    ),
    "Wingdings 2": dict(zip(b" OPQRST\xa3", " ✗✓☒☑☒☒☐", strict=True)),
    "Wingdings 3": {0x20: " "},
    "Webdings": dict(zip(b" acr", " ✓☐✗", strict=True)),
}
PRIVATE_CODES = 0xF000  # Office may add this to such a font's codes.
HUES = {15: "red", 45: "orange", 70: "yellow", 170: "green", 260: "blue", 335: "purple", 360: "red"}  # By upper angle.
ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40, "x": 10, "ix": 9}
ROMAN |= {"v": 5, "iv": 4, "i": 1}
_SEAM = re.compile(
    rf"</(sup|sub|u|mark|ins|del|hidden|header|footer|comment|(?:mark-)?(?:{'|'.join(HUES.values())}))><\1>"
)


def unread(what: str) -> str:
    """Tells the model that something is missing here. A text that holds such a mark gets a notice for the user."""
    return f"[{what}{NOT_READ}"


def picture(description: str | None = None) -> str:
    return unread(f"A picture ({' '.join(description.split())})" if description else "A picture")


def tagged(text: str, *tags: str) -> str:
    """Wrap a piece of text in tags such as `sup`, the innermost first."""
    for tag in tags if text else ():
        text = f"<{tag}>{text}</{tag}>"
    return text


def height_tags(half_points: int) -> list[str]:
    """The tag for text that was moved off its line. Converters move whole lines by a point or less."""
    return [] if abs(half_points) <= 2 else ["sup" if half_points > 0 else "sub"]


def colour_tags(code: str) -> list[str]:
    """The tag for text of a colour such as "FF0000". Black, white, greys and what is close to them have none."""
    return [hue] if (hue := _hue(code, 0.4)) else []


def highlight_tags(code: str) -> list[str]:
    """The tag for text on a background of this colour: `mark` for the usual yellow or grey, else as in `mark-red`."""
    if not is_code(code) or min(bytes.fromhex(code)) > 0xE8:
        return []
    return ["mark" if (hue := fill_hue(code)) in ("", "yellow") else f"mark-{hue}"]


def fill(code: str) -> str:
    """A note of a cell's or a shape's colour, which may be all that it says, as in a table of statuses."""
    return f"[{hue} fill]" if (hue := fill_hue(code)) else ""


def fill_hue(code: str) -> str:
    """An area shows a paler colour than letters do."""
    return _hue(code, 0.08)


def span(rows: int, columns: int) -> str:
    """A note for a merged cell. The places that it covers would pass for empty cells."""
    sizes = [f"{count} {what}" for count, what in ((rows, "rows"), (columns, "columns")) if count > 1]
    return f" [spans {' and '.join(sizes)}]" if sizes else ""


def _hue(code: str, least_chroma: float) -> str:
    if not is_code(code):
        return ""
    hue, saturation, value = rgb_to_hsv(*(each / 255 for each in bytes.fromhex(code)))
    return next(HUES[angle] for angle in HUES if hue * 360 <= angle) if saturation * value > least_chroma else ""


def is_code(code: str) -> bool:
    return bool(re.fullmatch("[0-9a-fA-F]{6}", code))


def roman(number: int) -> str:
    label = ""
    for letters, value in ROMAN.items():
        count, number = divmod(number, value)
        label += letters * count
    return label


def seamless(text: str) -> str:
    """Join neighbouring pieces that have the same tags. Editors split a word wherever someone has typed."""
    count = 1
    while count:
        text, count = _SEAM.subn("", text)
    return text


def in_font(text: str, font: str | None) -> str:
    """The characters that this font shows for the text."""
    if font not in SIGNS:
        return text
    codes = (ord(each) - PRIVATE_CODES if 0 <= ord(each) - PRIVATE_CODES <= 0xFF else ord(each) for each in text)
    return "".join(SIGNS[font].get(code, unread("A symbol")) if 0x20 <= code <= 0xFF else chr(code) for code in codes)
