"""A presentation. anydoc reads it, after what anydoc would leave out has been written onto its slides as text."""

from lxml import etree

from . import marks, prose
from .job import Facts, ReaderJob, Unusable
from .office_package import TRUE, A, Element, Package, R, words

MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.presentationml.presentation"
P = "{http://schemas.openxmlformats.org/presentationml/2006/main}"


def read(job: ReaderJob) -> Facts:
    package = Package(job.path())
    names = package.related(package.main, "slide")
    slides = [names[each.get(f"{R}id")] for each in package.xml(package.main).iterfind(f"{P}sldIdLst/{P}sldId")]
    if not slides:
        raise Unusable("blank")
    job.check_pages(len(slides))
    for number, name in enumerate(slides, 1):
        slide = package.xml(name)
        shapes = slide.find(f"{P}cSld/{P}spTree")
        theme = _theme(package, name)
        _spell_out_runs(slide, theme)
        _spell_out_fills(slide, theme)
        _spell_out_shapes(package, name)
        shapes.insert(0, _text_box(f"[{'Slide' if slide.get('show', '1') in TRUE else 'Hidden slide'} {number}]"))
        if slide.find(f"{P}cSld/{P}bg//{A}blip") is not None:
            shapes.append(_text_box(marks.picture("the background")))
        for comments in package.related(name, "comments").values():
            shapes.extend(_text_box(f"[Comment: {words(comment)}]") for comment in package.xml(comments))
        for notes in map(package.xml, package.related(name, "notesSlide").values()):
            _spell_out_runs(notes, theme)
            if any(run.findtext(f"{A}t", "").strip() for run in notes.iter(f"{A}r")):
                notes.find(f"{P}cSld/{P}spTree").insert(0, _text_box("[Notes]"))
    return job.write_text(prose.lines(package.saved(), "pptx"), MEDIA_TYPE)


def _theme(package: Package, slide: str) -> dict[str, str]:
    """The colours of a slide's theme, by their names."""
    names = [slide]
    for kind in ("slideLayout", "slideMaster", "theme"):
        names = [each for name in names[:1] for each in package.related(name, kind).values()]
    colours = (each for name in names for each in package.xml(name).iterfind(f".//{A}clrScheme/*/{A}srgbClr"))
    return {each.getparent().tag.removeprefix(A): each.get("val") for each in colours}


def _colour(owner: Element, path: str, theme: dict[str, str]) -> str:
    """The code of the colour at this path, which is given as a code or as the name of one of the theme's."""
    return next((theme.get(each.get("val"), each.get("val", "")) for each in owner.iterfind(f"{path}/*")), "")


def _spell_out_runs(root: Element, theme: dict[str, str]) -> None:
    for settings in root.iterfind(f".//{A}r/{A}rPr"):
        text = settings.getparent().find(f"{A}t")
        fonts = {each.tag: each.get("typeface") for each in settings}
        # The font for symbols draws only the characters that have a private code.
        shown = "".join(
            marks.in_font(each, fonts.get(f"{A}sym" if ord(each) >= marks.PRIVATE_CODES else f"{A}latin"))
            for each in text.text or ""
        )
        height = float(settings.get("baseline", "0").rstrip("%"))
        looks = {"sup": height > 0, "sub": height < 0, "u": settings.get("u", "none") != "none"}
        tags = [tag for tag, is_on in looks.items() if is_on]
        tags += marks.highlight_tags(_colour(settings, f"{A}highlight", theme))
        text.text = marks.tagged(shown, *tags, *marks.colour_tags(_colour(settings, f"{A}solidFill", theme)))


def _spell_out_fills(slide: Element, theme: dict[str, str]) -> None:
    """Of a table's cells, and of shapes with text. Other shapes are mostly decoration."""
    for owner in slide.iter(f"{A}tc", f"{P}sp"):
        note, body = marks.fill(_colour(owner, f"*/{A}solidFill", theme)), owner.find("{*}txBody")
        if note and body is not None and (owner.tag == f"{A}tc" or words(body)):
            body.extend(_text_box(note)[0])


def _spell_out_shapes(package: Package, name: str) -> None:
    shapes = package.xml(name)
    for placeholder in list(shapes.iter(f"{P}ph")):
        if placeholder.get("type") in ("ftr", "dt"):  # anydoc skips a footer and a date, but not a plain shape.
            placeholder.getparent().remove(placeholder)
    for shape in list(shapes.iter(f"{P}graphicFrame", f"{P}pic", f"{P}sp")):
        if (graphic := shape.find(f".//{A}graphicData")) is not None:
            shape.addprevious(_text_box(package.label(name, graphic)))
        elif shape.find(f".//{A}blip") is not None:
            shape.addprevious(_text_box(marks.picture(shape.find(f".//{P}cNvPr").get("descr"))))
        if shape.tag == f"{P}pic":
            shape.getparent().remove(shape)


def _text_box(text: str) -> Element:
    shape = inner = etree.Element(f"{P}sp")
    for tag in (f"{P}txBody", f"{A}p", f"{A}r", f"{A}t"):
        inner = etree.SubElement(inner, tag)
    inner.text = text
    return shape
