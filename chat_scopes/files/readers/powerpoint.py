"""A presentation. anydoc reads it, after what anydoc would leave out has been written onto its slides as text."""

from lxml import etree

from . import marks, prose
from .job import Facts, Job, Unusable
from .office_package import TRUE, A, Element, Package, R, words

MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.presentationml.presentation"
P = "{http://schemas.openxmlformats.org/presentationml/2006/main}"


def read(job: Job) -> Facts:
    package = Package(job.path())
    names = package.related(package.main, "slide")
    slides = [names[each.get(f"{R}id")] for each in package.xml(package.main).iterfind(f"{P}sldIdLst/{P}sldId")]
    if not slides:
        raise Unusable("blank")
    job.check_pages(len(slides))
    for number, name in enumerate(slides, 1):
        slide = package.xml(name)
        shapes = slide.find(f"{P}cSld/{P}spTree")
        _spell_out_runs(slide)
        _spell_out_shapes(package, name)
        shapes.insert(0, _text_box(f"[{'Slide' if slide.get('show', '1') in TRUE else 'Hidden slide'} {number}]"))
        if slide.find(f"{P}cSld/{P}bg//{A}blip") is not None:
            shapes.append(_text_box(marks.picture("the background")))
        for comments in package.related(name, "comments").values():
            shapes.extend(_text_box(f"[Comment: {words(comment)}]") for comment in package.xml(comments))
        for notes in map(package.xml, package.related(name, "notesSlide").values()):
            _spell_out_runs(notes)
            if any(run.findtext(f"{A}t", "").strip() for run in notes.iter(f"{A}r")):
                notes.find(f"{P}cSld/{P}spTree").insert(0, _text_box("[Notes]"))
    return job.write_text(prose.lines(package.saved(), "pptx"), MEDIA_TYPE)


def _spell_out_runs(root: Element) -> None:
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
        looks["mark"] = f"{A}highlight" in fonts
        text.text = marks.tagged(shown, *(tag for tag, is_on in looks.items() if is_on))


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
