"""A Word document. anydoc reads it, after what anydoc would leave out has been written into it as ordinary text."""

from collections.abc import Iterable

from lxml import etree

from . import drawings, marks, prose
from .job import Facts, ReaderJob
from .office_package import TRUE, A, Element, Package, R, parse, words

MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
VML = "{urn:schemas-microsoft-com:vml}"
VALUES = {f"{W}shd": f"{W}fill", f"{W}rFonts": f"{W}ascii"}  # Other settings have theirs in `val`.
PRESERVE = {"{http://www.w3.org/XML/1998/namespace}space": "preserve"}
CHANGES = {f"{W}ins": "ins", f"{W}moveTo": "ins", f"{W}del": "del", f"{W}moveFrom": "del"}
SCRIPTS = {"superscript": "sup", "subscript": "sub"}
LOOKS = {"u": "u", "vanish": "hidden"}
HIGHLIGHTS = {"red": "FF0000", "green": "00FF00", "cyan": "00FFFF", "blue": "0000FF", "magenta": "FF00FF"}
HIGHLIGHTS |= {"white": "FFFFFF"}
OFF = (None, "0", "false", "off", "none")
# A run needs spelling out only if it has one of these, a font of signs, or a tracked change around it.
MEANINGFUL = (
    "rStyle",
    "vertAlign",
    "position",
    "color",
    "highlight",
    "shd",
    *LOOKS,
    "delText",
    "sym",
    "tab",
    "noBreakHyphen",
    "rt",
    "commentReference",
)

Settings = dict[str, str]


def read(job: ReaderJob) -> Facts:
    package = Package(job.path())
    styles, theme = _styles(package), drawings.theme_of(package, package.main)
    others = package.related(package.main, "footnotes", "endnotes", "header", "footer", "comments")
    for name in (package.main, *others.values()):
        root = package.xml(name)
        _spell_out_runs(root, styles)
        _spell_out_fills(root)
        _spell_out_fields(root)
        _spell_out_drawings(package, name, theme)
    for kind in ("header", "footer", "comments"):
        for key, name in package.related(package.main, kind).items():
            _append_to_body(package, key, name, kind)
    return job.write_text(prose.lines(package.saved(), "docx"), MEDIA_TYPE)


def _styles(package: Package) -> dict[str, Settings]:
    """The look of each style's text, with what it inherits."""
    parts = (parse(package.parts[name]) for name in package.related(package.main, "styles").values())
    found = {style.get(f"{W}styleId"): style for part in parts for style in part.iterfind(f"{W}style")}
    found.pop("Hyperlink", None)  # A link's underline says nothing more.

    def look(key: str | None, seen: tuple[str, ...] = ()) -> Settings:
        if key is None or key not in found or key in seen:
            return {}
        own = _settings(found[key].find(f"{W}rPr"))
        if found[key].get(f"{W}customStyle") not in TRUE:  # Word's own styles colour every heading and caption.
            own.pop("color", None)
        return look(_settings(found[key]).get("basedOn"), (*seen, key)) | own

    return {key: look(key) for key in found}


def _spell_out_runs(root: Element, styles: dict[str, Settings]) -> None:
    # anydoc skips a word that has its pronunciation above it, and a table's row inside a form's control.
    etree.strip_elements(root, f"{W}sdtPr", f"{W}sdtEndPr")
    etree.strip_tags(root, *(W + wrapper for wrapper in ("ruby", "rubyBase", "sdt", "sdtContent", "customXml")))
    notable = {key: look for key, look in styles.items() if _tags(look)}
    inherited = {
        run: notable[key]
        for style in root.iter(f"{W}pStyle")
        if (key := style.get(f"{W}val")) in notable
        for run in style.getparent().getparent().iter(f"{W}r")
    }
    for run in _unusual_runs(root, inherited):
        own = _settings(run.find(f"{W}rPr"))
        settings = inherited.get(run, {}) | styles.get(own.get("rStyle", ""), {}) | own
        tags = _tags(settings | {"color": ""} if run.getparent().tag == f"{W}hyperlink" else settings)
        tags += [CHANGES[change.tag] for change in run.iterancestors(*CHANGES)]
        is_plain = not tags and settings.get("rFonts") not in marks.SIGNS
        for child in list(run):
            if is_plain and child.tag in (f"{W}t", f"{W}rPr"):
                continue
            if (text := _characters(child, settings.get("rFonts"))) is not None:
                run.replace(child, _text(marks.tagged(text, *tags)))
    for mark in list(root.iterfind(f".//{W}pPr/{W}rPr/{W}del")):  # A deleted clause no longer takes a number.
        etree.strip_elements(mark.getparent().getparent(), f"{W}numPr", f"{W}pStyle")
    etree.strip_tags(root, *CHANGES)


def _tags(settings: Settings) -> list[str]:
    tags = [SCRIPTS[settings["vertAlign"]]] if settings.get("vertAlign") in SCRIPTS else []
    if not tags and (height := settings.get("position", "")).removeprefix("-").isdigit():
        tags += marks.height_tags(int(height))
    tags += marks.highlight_tags(_background(settings))
    tags += [tag for name, tag in LOOKS.items() if settings.get(name) not in OFF]
    return tags + marks.colour_tags(settings.get("color", ""))


def _background(settings: Settings) -> str:
    """A highlight covers a run's shading."""
    if settings.get("highlight") in OFF:
        return settings.get("shd", "")
    return HIGHLIGHTS.get(settings["highlight"].removeprefix("dark").lower(), "FFFF00")


def _unusual_runs(root: Element, styled: Iterable[Element]) -> list[Element]:
    """In the document's order. Most runs are plain, and looking at each would take much of a long document's time."""
    signs = [each for each in root.iter(f"{W}rFonts") if each.get(f"{W}ascii") in marks.SIGNS]
    found = {
        run for each in (*root.iter(*(W + name for name in MEANINGFUL)), *signs) for run in each.iterancestors(f"{W}r")
    }
    found.update(styled, (run for change in root.iter(*CHANGES) for run in change.iter(f"{W}r")))
    return [run for run in root.iter(f"{W}r") if run in found] if found else []


def _characters(child: Element, font: str | None) -> str | None:
    match child.tag.removeprefix(W):
        case "t" | "delText":
            return marks.in_font(child.text or "", font)
        case "sym":
            return marks.in_font(chr(int(child.get(f"{W}char"), 16)), child.get(f"{W}font"))
        case "tab":
            return "\t"
        case "noBreakHyphen":
            return "-"
        case "r":  # From a word with its pronunciation.
            return "".join(child.itertext())
        case "rt":
            return f"({''.join(child.itertext())})"
        case "commentReference":
            return f"[Comment {child.get(f'{W}id')}]"
    return None


def _spell_out_fills(root: Element) -> None:
    for shading in list(root.iter(f"{W}shd")):
        owner = shading.getparent().getparent()
        if owner.tag in (f"{W}tc", f"{W}p") and (note := marks.fill(shading.get(f"{W}fill", ""))):
            owner.append(_paragraph(note) if owner.tag == f"{W}tc" else _paragraph(f" {note}")[0])


def _spell_out_fields(root: Element) -> None:
    for box in root.iter(f"{W}checkBox"):
        settings = _settings(box)
        ticked = settings.get("checked", settings.get("default")) in TRUE
        box.getparent().getparent().addprevious(_text(marks.BOXES[ticked]))
    for menu in root.iter(f"{W}ddList"):
        settings, entries = _settings(menu), menu.findall(f"{W}listEntry")
        chosen = int(settings.get("result", settings.get("default", "0")))
        if chosen < len(entries):
            menu.getparent().getparent().addprevious(_text(entries[chosen].get(f"{W}val")))
    for chunk in list(root.iter(f"{W}altChunk")):
        chunk.addprevious(_paragraph(marks.unread("An embedded document")))


def _spell_out_drawings(package: Package, name: str, theme: drawings.Theme) -> None:
    kinds = (f"{W}drawing", f"{W}pict", f"{W}object")
    for drawing in list(package.xml(name).iter(*kinds)):
        own = [each for each in drawing.iterdescendants() if next(each.iterancestors(*kinds)) is drawing]
        labels = [drawings.spell_out(package, name, each) for each in own if each.tag == f"{A}graphicData"]
        shapes = [each for each in own if each.tag.endswith("}wsp")]
        labels += [marks.fill(drawings.fill([each], theme)) for each in shapes if words(each)]
        labels.append(drawings.without_text(shapes, theme))
        labels += [f"[Watermark: {each.get('string')}]" for each in own if each.get("string")]
        is_object = drawing.tag == f"{W}object"
        has_picture = any(each.tag in (f"{A}blip", f"{VML}imagedata") for each in own)
        if is_object or has_picture:
            description = next((each.get("descr") for each in own if each.get("descr")), None)
            labels.append(marks.unread("An embedded object") if is_object else marks.picture(description))
        drawing.addprevious(_text("".join(labels)))
        if (is_object or has_picture) and drawing.find(f".//{W}txbxContent") is None:
            drawing.getparent().remove(drawing)


def _append_to_body(package: Package, key: str, name: str, kind: str) -> None:
    """Move a header, a footer or the comments to the document's end, with the links that they refer to."""
    root, body = package.xml(name), package.xml(package.main).find(f"{W}body")
    for relationship in list(package.relationships(name)):
        relationship.set("Id", key + relationship.get("Id"))
        package.relationships(package.main).append(relationship)
    for element in root.iter():
        element.attrib.update({each: key + value for each, value in element.items() if each.startswith(R)})
    for part in root if kind == "comments" else [root]:
        label = f"Comment {part.get(f'{W}id')} by {part.get(f'{W}author')}" if kind == "comments" else kind.title()
        if "".join(part.itertext()).strip():
            body.extend([_paragraph(f"[{label}]"), *part])


def _settings(properties: Element | None) -> Settings:
    """The value of each child, by its name. One without a value is switched on."""
    return {
        each.tag.removeprefix(W): each.get(VALUES.get(each.tag, f"{W}val")) or "1"
        for each in (() if properties is None else properties)
    }


def _text(text: str) -> Element:
    element = etree.Element(f"{W}t", PRESERVE)
    element.text = text
    return element


def _paragraph(text: str) -> Element:
    paragraph = etree.Element(f"{W}p")
    etree.SubElement(paragraph, f"{W}r").append(_text(text))
    return paragraph
