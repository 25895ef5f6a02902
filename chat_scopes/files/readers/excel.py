"""Every sheet of an Excel workbook. openpyxl streams the cells, and the rest comes from the sheet's XML.

anydoc is not used here, since it rounds numbers, drops what is hidden, and moves cells away from their references.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from html import unescape
from io import BytesIO
from itertools import repeat
from typing import Any

from lxml import etree
from openpyxl import load_workbook
from openpyxl.styles.colors import COLOR_INDEX

from . import drawings, grids, marks
from .cell_formats import cell_text
from .job import Facts, ReaderJob, Unusable
from .office_package import TRUE, A, Element, Package, R, parse, words, zipped

MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
S = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
# A sheet's cells are too many to hold as a tree, so these search its bytes.
CELLS = re.compile(rb"<(\w+:)?sheetData>.*</(\w+:)?sheetData>", re.DOTALL)
START = re.compile(rb".*?<(\w+:|)worksheet\b[^>]*>", re.DOTALL)
HIDDEN_ROW = re.compile(rb"""row\s(?=[^>]*\bhidden=["'](?:1|true))[^>]*?\br=["'](\d+)""")
FORMULA_WITHOUT_RESULT = re.compile(rb"f>\s*(<(\w+:)?v ?/>|<(\w+:)?v></|</(\w+:)?c>)")
FORMULA_WITH_ZERO = re.compile(rb"f>\s*<(\w+:)?v>0</")
LINK_FORMULA = re.compile(rb"""c r=["'](\w+)[^>]*>\s*<(?:\w+:)?f\b[^>]*>([^<]*HYPERLINK\([^<]*)""")
PRINT_CODE = re.compile(r'&(&|"[^"]*"|K\w{6}|\d+|[A-Z])')  # For a font or a place in a header.
# In the order of their numbers. The two colours of links follow, which say nothing more.
THEME_COLOURS = ("lt1", "dk1", "lt2", "dk2", *(f"accent{number}" for number in range(1, 7)))
EAST_ASIAN_DATES = {str(number) for number in (*range(27, 37), *range(50, 59))}  # Formats that openpyxl lacks.
SCRIPTS = {"superscript": "sup", "subscript": "sub"}
LOOKS = {"bgColor": "fill", "color": "colour", "strike": "struck", "b": "bold"}
# Of a conditional format's attributes.
NAMED_BY_VALUE, NO_TERMS = ("type", "operator"), ("dxfId", "id", "priority", "stopIfTrue")
NO_RESULTS = "[The formulas above were saved without their results.]"


def read(job: ReaderJob) -> Facts:
    book = Workbook(Package(job.path()))
    facts = job.write_text(book.lines(), MEDIA_TYPE)
    return replace(facts, gap="no_results") if book.lacks_results else facts


class Workbook:
    def __init__(self, package: Package) -> None:
        self.lacks_results = False
        self._package, self._root = package, package.xml(package.main)
        self._sheets = package.related(package.main, "worksheet", "chartsheet")
        self._theme = drawings.theme_of(package, package.main)
        for name in (*self._sheets.values(), *package.related(package.main, "sharedStrings").values()):
            if b"rPr>" in package.parts[name]:
                _spell_out_runs(_with_codes(package.xml(name), self._theme))
        styles = (
            _with_codes(package.xml(name), self._theme) for name in package.related(package.main, "styles").values()
        )
        self._looks = [_look(each) for part in styles for each in part.iter(f"{S}dxf")]
        self._data = _for_openpyxl(package)
        self._results = self._load(data_only=True)
        # A program that cannot calculate asks Excel to do so, and may write 0 for each result meanwhile.
        asks = any(each.get("fullCalcOnLoad") in TRUE for each in self._root.iter(f"{S}calcPr"))
        self._no_result = (None, 0) if asks else (None,)

    def lines(self) -> Iterator[str]:
        is_blank = True
        for sheet in self._root.iterfind(f"{S}sheets/{S}sheet"):
            yield grids.sheet_title(sheet.get("name"), hidden=sheet.get("state", "visible") != "visible")
            name = self._sheets.get(sheet.get(f"{R}id"))
            for line in self._sheet(sheet.get("name"), name) if name else [marks.unread("Its content")]:
                is_blank = False
                yield line
        if is_blank:
            raise Unusable("blank")
        for each in self._root.iter(f"{S}definedName"):
            if not each.get("name").startswith("_xl") and each.get("hidden") not in TRUE:
                yield f"[Name: {each.get('name')} = {each.text}]"
        if self.lacks_results:
            yield NO_RESULTS

    def _load(self, *, data_only: bool) -> Any:
        return load_workbook(BytesIO(self._data), read_only=True, data_only=data_only, keep_links=False)

    def _sheet(self, title: str, name: str) -> Iterator[str]:
        source = self._package.parts[name]
        root = _with_codes(parse(CELLS.sub(b"", source)), self._theme)
        hidden = (each for each in root.iter(f"{S}col") if each.get("hidden") in TRUE)
        yield from grids.listed(
            "Hidden columns", (grids.columns(int(each.get("min")) - 1, int(each.get("max")) - 1) for each in hidden)
        )
        yield from grids.listed("Merged cells", (each.get("ref") for each in root.iter(f"{S}mergeCell")))
        if root.tag == f"{S}worksheet":
            yield from grids.sheet_rows(self._rows(title, source))
        yield from self._conditional_formats(root)
        yield from _notes(self._package, name, root)
        for cell, formula in LINK_FORMULA.findall(source) if b"HYPERLINK(" in source else ():
            yield grids.link(cell.decode(), f"={unescape(formula.decode())}", None)
        yield from _drawings(self._package, name, self._theme)
        if re.search(rb' vm="', source):  # Such a cell has an error as its value.
            yield marks.unread("A picture or a linked record in a cell")

    def _conditional_formats(self, root: Element) -> Iterator[str]:
        """A file has only the rules, and not the look that they give each cell."""
        for rule in root.iter("{*}cfRule"):
            cells = rule.getparent().get("sqref") or rule.getparent().findtext("{*}sqref")
            terms = [
                value if name in NAMED_BY_VALUE else f"{name}={value}"
                for name, value in rule.items()
                if name not in NO_TERMS
            ]
            terms += [each.text or "" for each in rule.iter("{*}formula", "{*}f")]
            look = " ".join(self._looks[int(rule.get("dxfId")) :][:1]) if rule.get("dxfId") else _look(rule)
            yield f"[Conditional format in {cells}: {' '.join(terms)}{look and ' → '}{look}]"

    def _rows(self, title: str, source: bytes) -> Iterator[grids.Row]:
        hidden = set(map(int, HIDDEN_ROW.findall(source))) if b"hidden" in source else set()
        # Reading the formulas takes a second pass.
        needs_formulas = FORMULA_WITHOUT_RESULT.search(source) or (
            0 in self._no_result and FORMULA_WITH_ZERO.search(source)
        )
        formulas = _cells(self._load(data_only=False)[title]) if needs_formulas else repeat(())
        styles: dict[Any, tuple[Any, list[str], str]] = {}  # Each is worked out once, since many cells share it.
        for number, (row, written) in enumerate(zip(_cells(self._results[title]), formulas, strict=False), 1):
            texts, looks = [], {}
            for index, cell in enumerate(row):
                text = cell_text(cell.value, cell.number_format)
                if written and written[index].data_type == "f" and self._is_missing(cell):
                    self.lacks_results, formula = True, written[index].value
                    text = str(getattr(formula, "text", formula))  # An array formula is an object.
                if getattr(cell, "has_style", False):
                    style = cell.style_array
                    font, tags, look = styles.get(style) or styles.setdefault(style, _style(cell))
                    text = text and marks.tagged(marks.in_font(text, font.name), *tags)
                    text = f"~~{text}~~" if text and font.strike else text
                    if look:
                        looks[index] = look
                texts.append(text)
            yield texts, looks, number in hidden

    def _is_missing(self, result: Any) -> bool:
        """A formula that has given an empty text has the type "str", and no value."""
        value = result.value
        is_midnight = result.is_date and str(value) in ("00:00:00", "0:00:00")  # What 0 becomes in a date's format.
        return result.data_type != "str" and (0 if is_midnight else value) in self._no_result


def _for_openpyxl(package: Package) -> bytes:
    """Only what it needs to read the cells, since it refuses a workbook for any setting that it does not expect."""
    for styles in map(package.xml, package.related(package.main, "styles").values()):
        etree.strip_elements(styles, f"{S}family", f"{S}dxfs")
        for fill in styles.iter(f"{S}fill"):
            fill.extend([] if len(fill) else [etree.Element(f"{S}patternFill")])
        defined = {each.get("numFmtId") for each in styles.iter(f"{S}numFmt")}
        for style in styles.iter(f"{S}xf"):
            if style.get("numFmtId") in EAST_ASIAN_DATES and style.get("numFmtId") not in defined:
                style.set("numFmtId", "14")  # The usual date.
    charts = package.related(package.main, "chartsheet").values()
    parts = {name: package.data(name) for name in package.parts if name not in charts and "docProps/" not in name}
    book = parse(parts[package.main])
    book[:] = [each for each in book if each.tag in (f"{S}workbookPr", f"{S}sheets")]
    parts[package.main] = etree.tostring(book)
    for name in package.related(package.main, "worksheet").values():
        if start := START.match(parts[name]):
            cells = CELLS.search(parts[name])
            # Without a size, openpyxl would read the whole sheet once more in search of one.
            size, end = b'<%bdimension ref="A1"/>' % start[1], b"</%bworksheet>" % start[1]
            parts[name] = b"".join([start[0], size, cells[0] if cells else b"", end])
    return zipped(parts)


def _cells(sheet: Any) -> Any:
    sheet.reset_dimensions()  # The size that it was given is too small.
    return sheet.iter_rows()


def _with_codes(root: Element, theme: drawings.Theme) -> Element:
    """Give each colour of the theme as its code, made lighter or darker by its tint."""
    codes = {str(number): theme[name] for number, name in enumerate(THEME_COLOURS) if name in theme}
    for colour in root.iter("{*}color", "{*}fgColor", "{*}bgColor"):
        if colour.get("theme") in codes:
            code, tint = bytes.fromhex(codes[colour.get("theme")]), float(colour.get("tint", 0))
            colour.attrib.clear()
            colour.set(
                "rgb", "".join(f"{round(each + tint * (255 - each if tint > 0 else each)):02X}" for each in code)
            )
    return root


def _style(cell: Any) -> tuple[Any, list[str], str]:
    """A cell's font, the tags for its text, and the note of its look."""
    font, is_filled = cell.font, getattr(cell.fill, "patternType", None) == "solid"
    tags = [SCRIPTS[font.vertAlign]] if font.vertAlign in SCRIPTS else []
    look = grids.look(
        _code(cell.fill.fgColor) if is_filled else "",
        bold=font.bold,
        italic=font.italic,
        underlined=bool(font.underline),
        indent=int(cell.alignment.indent),
    )
    return font, tags + marks.colour_tags(_code(font.color)), look


def _code(colour: Any) -> str:
    if colour is None or colour.type not in ("rgb", "indexed"):
        return ""
    return str(dict(enumerate(COLOR_INDEX)).get(colour.indexed, "") if colour.type == "indexed" else colour.rgb)[-6:]


def _look(element: Element) -> str:
    """The colours and the emphasis of a conditional format."""
    looks = []
    for each in element.iter("{*}bgColor", "{*}color", "{*}strike", "{*}b"):
        name = LOOKS[etree.QName(each).localname]
        name = "text" if each.getparent().tag == f"{S}font" and name == "colour" else name
        if each.get("val", "1") in TRUE:
            looks.append(f"{name} {each.get('rgb', '')[-6:]}".strip())
    return ", ".join(looks)


def _spell_out_runs(root: Element) -> None:
    """Mark the raised, lowered, coloured and struck parts of each cell's text."""
    for settings in root.iterfind(f".//{S}r/{S}rPr"):
        text = settings.getparent().find(f"{S}t")
        values = {each.tag.removeprefix(S): each.get("val", "1") for each in settings}
        text.text = marks.in_font(text.text or "", values.get("rFont"))
        if values.get("vertAlign") in SCRIPTS:
            text.text = marks.tagged(text.text, SCRIPTS[values["vertAlign"]])
        for colour in settings.iterfind(f"{S}color[@rgb]"):
            text.text = marks.tagged(text.text, *marks.colour_tags(colour.get("rgb")[-6:]))
        if values.get("strike") in TRUE and text.text:
            text.text = f"~~{text.text}~~"


def _notes(package: Package, name: str, root: Element) -> Iterator[str]:
    """Links, comments, check boxes, and the header and footer for printing."""
    targets = {each.get("Id"): each.get("Target") for each in package.relationships(name)}
    for link in root.iter(f"{S}hyperlink"):
        yield grids.link(link.get("ref"), targets.get(link.get(f"{R}id")), link.get("location"))
    for part in package.related(name, "comments").values():  # A thread of comments has a copy here.
        for comment in package.xml(part).iter(f"{S}comment"):
            yield f"[Comment on {comment.get('ref')}: {words(comment.find(f'{S}text'))}]"
    for part in package.related(name, "vmlDrawing").values():
        shapes = package.parts[part].replace(b"<br>", b" ")  # Excel writes HTML into this XML.
        for control in parse(shapes, leniently=True).iter("{*}ClientData"):
            if control.get("ObjectType") in ("Checkbox", "Radio"):
                label = " ".join(
                    word for text in control.getparent().iterfind("{*}textbox") for word in text.itertext()
                )
                yield f"{marks.BOXES[control.findtext('{*}Checked', '0').strip() == '1']} {' '.join(label.split())}"
    for each in root.iterfind(f"{S}headerFooter/*"):
        if text := PRINT_CODE.sub(lambda code: "&" if code[0] == "&&" else " ", each.text or "").strip():
            yield f"[{'Header' if each.tag.endswith('Header') else 'Footer'}: {text}]"


def _drawings(package: Package, name: str, theme: drawings.Theme) -> Iterator[str]:
    for part in package.related(name, "drawing").values():
        for shape in package.xml(part).iter("{*}sp", "{*}pic", f"{A}graphicData"):
            if shape.tag.endswith("}pic"):
                yield marks.picture(shape.find(".//{*}cNvPr").get("descr"))
            elif text := words(shape):
                yield f"[Text box: {text}] {marks.fill(drawings.fill([shape], theme))}".strip()
            elif shape.tag == f"{A}graphicData" and not shape.get("uri", "").endswith("/chart"):
                yield marks.unread("A graphic")
        if mark := drawings.without_text(package.xml(part).iter("{*}sp", "{*}cxnSp"), theme):
            yield mark
        for chart in map(package.xml, package.related(part, "chart").values()):
            sources = ", ".join(dict.fromkeys(each.text for each in chart.iter("{*}f") if each.text))
            yield f"[Chart of {sources}] {words(chart)}".strip()
