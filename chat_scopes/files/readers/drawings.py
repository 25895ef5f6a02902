"""The shapes, charts and theme colours that Word, Excel and PowerPoint files share."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from . import marks
from .cell_formats import stored_number_text
from .office_package import TRUE, A, Element, Package, R, words

C = "{http://schemas.openxmlformats.org/drawingml/2006/chart}"
# By the end of a graphic's URI. Those without a label are read as what they hold.
GRAPHICS = {"diagram": "[Diagram]", "chartex": marks.unread("A chart"), "chart": marks.unread("A chart")}
GRAPHICS |= dict.fromkeys(
    ("table", "picture", "wordprocessingShape", "wordprocessingGroup", "wordprocessingCanvas"), ""
)
AXES = ("cat", "xVal", "val", "yVal", "bubbleSize")
FRAMES = ("rect", "roundRect", "line")  # Without a colour, these only divide a page.

Theme = dict[str, str]  # Codes such as "FF0000", by names such as "accent1".


def theme_of(package: Package, name: str) -> Theme:
    """The colours of a document, a workbook or a master slide."""
    parts = map(package.xml, package.related(name, "theme").values())
    colours = (each for part in parts for each in part.iterfind(f"{A}themeElements/{A}clrScheme/*/*"))
    values = {each.getparent().tag.removeprefix(A): each.get("lastClr") or each.get("val", "") for each in colours}
    return {role: value for role, value in values.items() if marks.is_code(value)}  # Others are names, as "window".


def colour(paint: Element | None, theme: Theme) -> str:
    """The code of the first colour in an element such as `solidFill`."""
    names = () if paint is None else (each.get("val") for each in paint.iter(f"{A}srgbClr", f"{A}schemeClr"))
    return next((theme.get(name, name) for name in names), "")


def fill(shapes: Iterable[Element], theme: Theme) -> str:
    """The colour of the first of these shapes or cells that has a fill, be it its own or its style's."""
    for each in (each for shape in shapes for each in shape.iterfind("*/*")):
        if each.tag.endswith("Fill") or (each.tag == f"{A}fillRef" and each.get("idx") != "0"):
            return colour(each, theme)
    return ""


def without_text(shapes: Iterable[Element], theme: Theme) -> str:
    """One mark for the shapes that have no text. What an arrow or a red dot means depends on where it is."""
    names = []
    for shape in (each for each in shapes if not words(each)):
        outline = shape.find(f"*/{A}prstGeom")
        is_freehand = shape.find(f"*/{A}custGeom") is not None
        kind = outline.get("prst") if outline is not None else "shape" if is_freehand else "rect"
        tint = marks.fill_hue(fill([shape], theme) or colour(shape.find(f"*/{A}ln"), theme))
        if tint or kind not in FRAMES:
            names.append(f"{tint} {kind}".strip())
    return marks.unread(f"A drawing ({', '.join(dict.fromkeys(names))})") if names else ""


def spell_out(package: Package, name: str, graphic: Element) -> str:
    """What to write before a graphic of this part.

    A chart is taken away from anydoc, which would lose its dates and units, and shift the values that follow a gap.
    """
    for reference in graphic.findall(f"{C}chart"):
        graphic.remove(reference)
        if chart := package.related(name, "chart").get(reference.get(f"{R}id")):
            return "; ".join(_chart(package.xml(chart)))
    return GRAPHICS.get(graphic.get("uri", "").rpartition("/")[2], marks.unread("An embedded object"))


def _chart(root: Element) -> Iterator[str]:
    """Its kind and titles, and each series as its points."""
    parts = (each.tag.removeprefix(C) for each in root.iterfind(f"{C}chart/{C}plotArea/*"))
    kinds = ", ".join(each.removesuffix("Chart") for each in parts if each.endswith("Chart"))
    titles = (words(title) or title.findtext(f".//{C}v") for title in root.iter(f"{C}title"))
    yield f"[Chart: {kinds}] {', '.join(filter(None, titles))}".strip()
    is_1904 = any(each.get("val", "1") in TRUE for each in root.iterfind(f"{C}date1904"))
    for series in root.iter(f"{C}ser"):
        axes = [_values(axis, is_1904=is_1904) for name in AXES for axis in series.iterfind(C + name)]
        points = (", ".join(axis.get(index, "no value") for axis in axes) for index in sorted(set().union(*axes)))
        yield f"{series.findtext(f'{C}tx//{C}v', 'Series')}: ({'), ('.join(points)})"


def _values(axis: Element, *, is_1904: bool) -> dict[int, str]:
    """By the index of the point. An outer category, such as a year, holds until the next one begins."""
    inner, *outer = axis.findall(f".//{C}lvl") or [axis]
    number_format, values = axis.findtext(f".//{C}formatCode"), {}
    for point in inner.iter(f"{C}pt"):
        index, text = int(point.get("idx")), point.findtext(f"{C}v", "")
        if number_format:
            with suppress(ValueError):  # It is an error, such as #N/A.
                text = stored_number_text(float(text), point.get("formatCode", number_format), is_1904=is_1904)
        for level in outer:
            begun = [each.findtext(f"{C}v", "") for each in level.iter(f"{C}pt") if int(each.get("idx")) <= index]
            text = " ".join([*begun[-1:], text])
        values[index] = text
    return values
