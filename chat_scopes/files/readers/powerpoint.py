"""A presentation. anydoc reads it, after what anydoc would leave out has been written onto its slides as text."""

from collections.abc import Iterator
from functools import cache

from lxml import etree

from . import drawings, marks, prose
from .job import Facts, ReaderJob, Unusable
from .office_package import TRUE, A, Element, Package, R, words

MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.presentationml.presentation"
P = "{http://schemas.openxmlformats.org/presentationml/2006/main}"
# The master's placeholder that each kind takes after. Any other takes after the body.
MASTER_KINDS = {"title": "title", "ctrTitle": "title", "ftr": "ftr", "dt": "dt", "sldNum": "sldNum"}


def read(job: ReaderJob) -> Facts:
    package = Package(job.path())
    names = package.related(package.main, "slide")
    slides = [names[each.get(f"{R}id")] for each in package.xml(package.main).iterfind(f"{P}sldIdLst/{P}sldId")]
    if not slides:
        raise Unusable("blank")
    job.check_pages(len(slides))
    template_of = cache(lambda layout: Template(package, layout))
    for number, name in enumerate(slides, 1):
        slide = package.xml(name)
        template = template_of(min(package.related(name, "slideLayout").values(), default=None))
        shapes, own = slide.find(f"{P}cSld/{P}spTree"), list(slide.iter(f"{P}sp", f"{P}cxnSp"))
        drawing = drawings.without_text([*own, *template.shapes(slide)], template.theme)
        _spell_out_looks(slide, template)
        _spell_out_shapes(package, name)
        shapes.insert(0, _text_box(f"[{'Slide' if slide.get('show', '1') in TRUE else 'Hidden slide'} {number}]"))
        shapes.extend(_text_box(line) for line in (drawing, *template.lines(slide)) if line)
        for comments in package.related(name, "comments").values():
            shapes.extend(_text_box(f"[Comment: {words(comment)}]") for comment in package.xml(comments))
        for notes in map(package.xml, package.related(name, "notesSlide").values()):
            _spell_out_runs(notes, template.theme, ())
            if any(run.findtext(f"{A}t", "").strip() for run in notes.iter(f"{A}r")):
                notes.find(f"{P}cSld/{P}spTree").insert(0, _text_box("[Notes]"))
    return job.write_text(prose.lines(package.saved(), "pptx"), MEDIA_TYPE)


class Template:
    """A layout and its master: what they draw on a slide, and the looks that its placeholders inherit."""

    def __init__(self, package: Package, layout: str | None) -> None:
        masters = list(package.related(layout, "slideMaster").values()) if layout else []
        self._parts = [package.xml(name) for name in (layout, *masters) if name]
        self.theme = drawings.theme_of(package, masters[0]) if masters else {}
        for roles in self._parts[-1].iterfind(f"{P}clrMap") if masters else ():  # Such as "tx2" for "dk2".
            self.theme |= {role: self.theme.get(name, "") for role, name in roles.items()}
        self._shapes = [
            [each for each in part.iter(f"{P}sp", f"{P}pic") if next(each.iter(f"{P}ph"), None) is None]
            for part in self._parts
        ]
        self._origins = cache(self._find_origins)

    def origins(self, shape: Element) -> tuple[Element, ...]:
        """What a shape takes after, the nearest first."""
        own = next(shape.iter(f"{P}ph"), None)
        return self._origins(_kind(own), own.get("idx")) if own is not None and self._parts else ()

    def _find_origins(self, kind: str, index: str | None) -> tuple[Element, ...]:
        layout, master = self._parts[0], self._parts[-1]
        alike = [each for each in layout.iter(f"{P}ph") if each.get("idx", _kind(each)) == (index or kind)]
        alike += [each for each in master.iter(f"{P}ph") if _kind(each) == kind]
        shapes = (each.getparent().getparent().getparent() for each in alike)
        return (*shapes, *master.iterfind(f"{P}txStyles/{P}{kind}Style"))

    def shapes(self, slide: Element) -> Iterator[Element]:
        """Those that show on the slide. A slide or a layout may hide what lies beneath it."""
        for above, shapes in zip([slide, *self._parts], self._shapes, strict=False):
            if above.get("showMasterSp", "1") not in TRUE:
                return
            yield from shapes

    def lines(self, slide: Element) -> Iterator[str]:
        """The words and pictures of these shapes, and the background."""
        shapes = list(self.shapes(slide))
        for shape in shapes:
            if text := words(shape):
                yield f"[From the layout: {text}] {marks.fill(drawings.fill([shape], self.theme))}"
        if any(shape.tag == f"{P}pic" for shape in shapes):
            yield marks.picture("from the layout")
        for background in [each for part in (slide, *self._parts) for each in part.iterfind(f"{P}cSld/{P}bg")][:1]:
            if background.find(f".//{A}blip") is not None:
                yield marks.picture("the background")
            elif hue := marks.fill_hue(drawings.colour(background, self.theme)):
                yield f"[Background: {hue}]"


def _kind(placeholder: Element) -> str:
    return MASTER_KINDS.get(placeholder.get("type"), "body")


def _spell_out_looks(slide: Element, template: Template) -> None:
    """Of a table's cells, and of shapes with text."""
    for owner in list(slide.iter(f"{A}tc", f"{P}sp")):
        if (body := owner.find("{*}txBody")) is not None and (owner.tag == f"{A}tc" or words(body)):
            sources = (owner, *template.origins(owner))
            _spell_out_runs(body, template.theme, sources)
            if note := marks.fill(drawings.fill(sources, template.theme)):
                body.extend(_text_box(note)[0])


def _level_paint(sources: tuple[Element, ...], level: int) -> Element | None:
    """Each level of a list has its own colour."""
    styles = (style for source in sources for style in source.iter(f"{A}lvl{level + 1}pPr"))
    return next((paint for style in styles for paint in style.iterfind(f"{A}defRPr/{A}solidFill")), None)


def _spell_out_runs(root: Element, theme: drawings.Theme, sources: tuple[Element, ...]) -> None:
    inherited = cache(lambda level: marks.colour_tags(drawings.colour(_level_paint(sources, level), theme)))
    for run in root.iter(f"{A}r"):
        text, settings = run.find(f"{A}t"), run.find(f"{A}rPr")
        colours = inherited(int(run.getparent()[0].get("lvl", 0)))  # A paragraph's settings come first.
        if settings is None:
            text.text = marks.tagged(text.text or "", *colours)
            continue
        if (paint := settings.find(f"{A}solidFill")) is not None:
            colours = marks.colour_tags(drawings.colour(paint, theme))
        fonts = {each.tag: each.get("typeface") for each in settings}
        # The font for symbols draws only the characters that have a private code.
        shown = "".join(
            marks.in_font(each, fonts.get(f"{A}sym" if ord(each) >= marks.PRIVATE_CODES else f"{A}latin"))
            for each in text.text or ""
        )
        height = float(settings.get("baseline", "0").rstrip("%"))
        looks = {"sup": height > 0, "sub": height < 0, "u": settings.get("u", "none") != "none"}
        tags = [tag for tag, is_on in looks.items() if is_on]
        tags += marks.highlight_tags(drawings.colour(settings.find(f"{A}highlight"), theme))
        text.text = marks.tagged(shown, *tags, *colours)


def _spell_out_shapes(package: Package, name: str) -> None:
    shapes = package.xml(name)
    links = {each.get("Id"): each.get("Target") for each in package.relationships(name) if each.get("TargetMode")}
    for placeholder in list(shapes.iter(f"{P}ph")):
        if placeholder.get("type") in ("ftr", "dt"):  # anydoc skips a footer and a date, but not a plain shape.
            placeholder.getparent().remove(placeholder)
    for shape in list(shapes.iter(f"{P}graphicFrame", f"{P}pic", f"{P}sp")):
        for properties in shape.iterfind(f"*/{P}cNvPr"):
            for text in shape.iter(f"{A}t") if properties.get("hidden") in TRUE else ():
                text.text = marks.tagged(text.text or "", "hidden")
            if address := links.get(next((each.get(f"{R}id") for each in properties.iter(f"{A}hlinkClick")), None)):
                shape.addnext(_text_box(f"[Link: {address}]"))
        if (graphic := shape.find(f".//{A}graphicData")) is not None:
            shape.addprevious(_text_box(drawings.spell_out(package, name, graphic)))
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
