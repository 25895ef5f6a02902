"""What a model gets of presentations and PDFs."""

from datetime import date
from io import BytesIO

import pptx
import pytest
from pptx.chart.data import CategoryChartData, XyChartData
from pptx.dml.color import RGBColor
from pptx.enum.chart import XL_CHART_TYPE
from pptx.enum.dml import MSO_THEME_COLOR
from pptx.enum.shapes import MSO_CONNECTOR, MSO_SHAPE
from pptx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from pptx.opc.package import Part
from pptx.opc.packuri import PackURI
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls
from pypdf import PdfWriter, annotations
from pypdf.generic import ArrayObject, FloatObject

from tests.files.reading import PICTURE, edited, read, strict, without_media
from tests.support.documents import image, pdf, saved

BOX = (0, 0, 100_000, 100_000)
NO_TEXT = "[A page without text, perhaps a scan, which was not read]"


@pytest.mark.parametrize("edit", [lambda name, part: part, strict, without_media], ids=["usual", "strict", "damaged"])
def test_all_that_slides_show(edit):
    deck = pptx.Presentation()
    slide, hidden = (deck.slides.add_slide(deck.slide_layouts[layout]) for layout in (5, 6))
    slide.shapes.title.text = "Plan"
    slide.shapes.add_group_shape().shapes.add_textbox(*BOX).text = "Grouped"
    table = slide.shapes.add_table(1, 2, *BOX).table
    table.cell(0, 0).text, table.cell(0, 1).text = "Q1", "Hire"
    chart = CategoryChartData()
    chart.categories = ["East", "West"]
    chart.add_series("Sales", [1, 2.5])
    slide.shapes.add_chart(XL_CHART_TYPE.PIE, *BOX, chart)
    slide.shapes.add_picture(BytesIO(image()), 0, 0)._element.nvPicPr.cNvPr.set("descr", "Our shop")
    slide.shapes.clone_placeholder(slide.slide_layout.placeholders[2])
    slide.shapes[-1].text = "The footer"
    slide.notes_slide.notes_text_frame.text = "Smile"

    hidden.element.set("show", "0")
    paragraph = hidden.shapes.add_textbox(*BOX).text_frame.paragraphs[0]
    for text, settings in (("2 m", {}), ("3", {"baseline": "30000"}), ("14", {"strike": "sngStrike"}), ("m", {})):
        run = paragraph.add_run()
        run.text = text
        run.font._element.attrib.update(settings)
    run.font.name, run.hyperlink.address = "Symbol", "https://example.com"
    comments = Part(PackURI("/ppt/c.xml"), CONTENT_TYPE.PML_COMMENTS, None, b"<cmLst><cm><text>Cut</text></cm></cmLst>")
    hidden.part.relate_to(comments, RELATIONSHIP_TYPE.COMMENTS)

    assert read(edited(saved(deck.save), edit)).lines == [
        *("[Slide 1]", "## Plan", "Grouped", "Q1,Hire", "[Chart: pie]; Sales: (East, 1), (West, 2.5)"),
        *("[A picture (Our shop), which was not read]", "The footer", "> [Notes]", "> Smile"),
        *("[Hidden slide 2]", "2 m<sup>3</sup>~~14~~[μ](https://example.com)", "[Comment: Cut]"),
    ]


def test_a_slides_colours():
    deck = pptx.Presentation()
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    box, cell = shapes.add_textbox(*BOX), shapes.add_table(1, 2, *BOX).table.cell(0, 1)
    for text in "abcd":
        box.text_frame.paragraphs[0].add_run().text = text
    own, themed, marked, black = (run.font for run in box.text_frame.paragraphs[0].runs)
    own.color.rgb, themed.color.theme_color = RGBColor(255, 0, 0), MSO_THEME_COLOR.ACCENT_1
    black.color.theme_color = MSO_THEME_COLOR.TEXT_1
    marked._element.append(parse_xml(f'<a:highlight {nsdecls("a")}><a:srgbClr val="00FF00"/></a:highlight>'))
    for fill in (box.fill, cell.fill, shapes.add_textbox(*BOX).fill):
        fill.solid()
        fill.fore_color.rgb = RGBColor(0xC6, 0xEF, 0xCE)
    shown = ["<red>a</red><blue>b</blue><mark-green>c</mark-green>d", "[green fill]", ",[green fill]"]
    assert read(saved(deck.save)).lines[1:] == [*shown, "[A drawing (green rect), which was not read]"]


def paint(fill, code):
    fill.solid()
    fill.fore_color.rgb = RGBColor.from_string(code)


def test_what_a_slide_takes_from_its_layout_and_master():
    deck = pptx.Presentation()
    layout, master = deck.slide_layouts[1], deck.slide_master
    slide, bare = deck.slides.add_slide(layout), deck.slides.add_slide(layout)
    slide.shapes.title.text, slide.placeholders[1].text = "Risks", "One\nTwo"
    slide.placeholders[1].text_frame.paragraphs[1].level = 1
    master.element.xpath(".//p:titleStyle//a:schemeClr")[0].set("val", "tx2")
    master.element.xpath("p:clrMap")[0].set("tx2", "accent2")
    second_level = '<a:defRPr><a:solidFill><a:srgbClr val="00B050"/></a:solidFill></a:defRPr>'
    body = layout.placeholders[1]
    body.element.xpath(".//a:lstStyle")[0].append(parse_xml(f"<a:lvl2pPr {nsdecls('a')}>{second_level}</a:lvl2pPr>"))
    paint(body.fill, "FFFF00"), paint(layout.background.fill, "0000FF")
    stamp, logo = slide.shapes.add_textbox(*BOX), slide.shapes.add_picture(BytesIO(image()), 0, 0)
    stamp.text = "Draft"
    master.element.cSld.spTree.extend([stamp.element, logo.element])
    bare.element.set("showMasterSp", "0")
    assert read(saved(deck.save)).lines == [
        *("[Slide 1]", "## <red>Risks</red>", "- One", "  - <green>Two</green>", "- [yellow fill]"),
        *("[From the layout: Draft]", "[A picture (from the layout), which was not read]", "[Background: blue]"),
        *("[Slide 2]", "[Background: blue]"),
    ]


def test_shapes_that_have_no_text_or_a_link_or_are_hidden():
    deck = pptx.Presentation()
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    paint(shapes.add_shape(MSO_SHAPE.OVAL, *BOX).fill, "FF0000")
    paint(shapes.add_shape(MSO_SHAPE.RECTANGLE, *BOX).fill, "EEEEEE")
    shapes.add_connector(MSO_CONNECTOR.ELBOW, *BOX)
    button, hidden = shapes.add_shape(MSO_SHAPE.RECTANGLE, *BOX), shapes.add_textbox(*BOX)
    button.text, hidden.text, button.click_action.hyperlink.address = "Buy", "Old", "https://example.com"
    hidden.element.nvSpPr.cNvPr.set("hidden", "1")
    file = read(saved(deck.save))
    assert file.gap == "partly_read" and file.lines[1:] == [
        *("Buy", "[blue fill]", "[Link: https://example.com]", "<hidden>Old</hidden>"),
        "[A drawing (red ellipse, bentConnector3), which was not read]",
    ]


def test_a_chart_keeps_its_dates_units_gaps_and_outer_categories():
    deck, months, halves = pptx.Presentation(), CategoryChartData("0%"), CategoryChartData()
    months.categories = [date(2030, 1, 1), date(2030, 2, 1)]
    months.add_series("Share", [None, 0.5])
    for year in map(halves.add_category, ("2029", "2030")):
        year.add_sub_category("H1"), year.add_sub_category("H2")
    halves.add_series("Sales", [1, 2, 3, 4])
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    shapes.add_chart(XL_CHART_TYPE.LINE, *BOX, months)
    shapes.add_chart(XL_CHART_TYPE.BAR_CLUSTERED, *BOX, halves).chart.value_axis.axis_title.text_frame.text = "€ m"
    assert read(saved(deck.save)).lines[1:] == [
        "[Chart: line]; Share: (2030-01-01, no value), (2030-02-01, 50%)",
        "[Chart: bar] € m; Sales: (2029 H1, 1), (2029 H2, 2), (2030 H1, 3), (2030 H2, 4)",
    ]


def test_a_scatter_chart_has_its_points_and_an_embedded_file_is_noted():
    deck, chart = pptx.Presentation(), XyChartData()
    chart.add_series("Load").add_data_point(1.5, 7)
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    shapes.add_chart(XL_CHART_TYPE.XY_SCATTER, *BOX, chart)
    shapes.add_ole_object(BytesIO(b"data"), "Package", *BOX)
    file = read(saved(deck.save))
    assert "[Chart: scatter]; Load: (1.5, 7)" in file.lines and "[An embedded object, which was not read]" in file.lines


def test_a_pdf_has_its_pages_and_what_was_filled_in():
    file = read(pdf("Name:", "", field="Ada"))
    assert file.lines == ["[Page 1]", "Name:", "Ada", "[Field name: Ada]", "[Page 2]", NO_TEXT]
    assert file.gap == "partly_read"


@pytest.mark.parametrize(("state", "box"), [(b"/Yes", "☒"), (b"/Off", "☐")])
def test_a_pdfs_check_box(state, box):
    data = pdf("Paid", field="x").replace(b"/Tx/T(name)/V(x)", b"/Btn/T(paid)/V%b/AS%b" % (state, state))
    assert f"[Field paid: {box} Yes]" in read(data.replace(b"/N 4 0 R", b"/N<</Yes 4 0 R>>")).lines


def test_a_form_that_only_adobes_programs_show():
    data = pdf("Please wait...", field="x").replace(b"/AcroForm<<", b"/NeedsRendering true/AcroForm<</XFA 4 0 R")
    assert read(data).lines[-1] == "[A form that only Adobe's programs can show, which was not read]"


def test_what_was_written_onto_a_pdf():
    writer, place = PdfWriter(clone_from=BytesIO(pdf("14 days", ""))), (70, 715, 86, 732)
    corners = ArrayObject(map(FloatObject, (70, 732, 86, 732, 70, 715, 86, 715)))
    writer.add_annotation(0, annotations.Highlight(rect=place, quad_points=corners))
    writer.add_annotation(0, annotations.Text(rect=place, text="Größer?"))
    writer.add_annotation(0, annotations.Link(rect=place, url="https://example.com"))
    writer.add_annotation(0, annotations.Ellipse(rect=place))
    writer.add_annotation(1, annotations.FreeText(rect=place, text="Paid in full"))
    writer.add_attachment("invoice.xml", b"<a/>")
    assert read(saved(writer.write)).lines == [
        *("[Page 1]", "14 days", "[Highlighted: 14]", "[Note: Größer?]", "[Link: https://example.com]"),
        *("[A stamp or a drawing, which was not read]", "[Page 2]", NO_TEXT, "[Note: Paid in full]"),
        "[An attached file, which was not read]",
    ]


def test_a_scan_with_a_stamp_does_not_pass_for_text():
    writer = PdfWriter(clone_from=BytesIO(pdf("Scanned")))
    writer.pages[0].merge_page(PdfWriter(clone_from=BytesIO(image("PDF"))).pages[0])
    assert read(saved(writer.write)).lines == ["[Page 1]", "Scanned", PICTURE]
