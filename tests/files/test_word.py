"""What a model gets of Word documents and rich text."""

from io import BytesIO

import docx
import pytest
from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import RGBColor

from tests.files.reading import PICTURE, edited, read, strict, without_media
from tests.support.documents import image, saved

NAMES = nsdecls("w", "m", "r") + ' xmlns:v="urn:schemas-microsoft-com:vml"'
RED = '<w:color w:val="FF0000"/>'
RAISED = '<w:vertAlign w:val="superscript"/>'


def xml(tag, content, attributes=""):
    return parse_xml(f"<w:{tag} {NAMES} {attributes}>{content}</w:{tag}>")


def run(text, settings=""):
    return f'<w:r><w:rPr>{settings}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def field(settings, code):
    return (
        f'<w:r><w:fldChar w:fldCharType="begin"><w:ffData>{settings}</w:ffData></w:fldChar></w:r>'
        f'<w:r><w:instrText>{code}</w:instrText></w:r><w:r><w:fldChar w:fldCharType="end"/></w:r>'
    )


def box(settings):
    return field(f'<w:checkBox><w:default w:val="0"/>{settings}</w:checkBox>', "FORMCHECKBOX")


def document_of(*paragraphs):
    document = docx.Document()
    for content in paragraphs:
        document.element.body.sectPr.addprevious(xml("p", content))
    return document


PARAGRAPHS = {
    "2 m<sup>3</sup>": run("2 m") + run("3", RAISED),
    "10<sup>12</sup>": run("10") + run("1", RAISED) + run("2", '<w:rStyle w:val="Raised"/>'),
    "m<sup>2</sup> flat": run("m") + run("2", '<w:position w:val="8"/>') + run(" flat", '<w:position w:val="-1"/>'),
    "<red>new</red> grey": run("ne", RED) + run("w", RED) + run(" grey", '<w:color w:val="333333"/>'),
    "H<sub>2</sub>O": run("H") + run("2", '<w:vertAlign w:val="subscript"/>') + run("O"),
    r"$\frac{3}{4}$": "<m:oMath><m:f><m:num><m:r><m:t>3</m:t></m:r></m:num>"
    "<m:den><m:r><m:t>4</m:t></m:r></m:den></m:f></m:oMath>",
    "25 μm": run("25 ") + '<w:r><w:sym w:font="Symbol" w:char="F06D"/></w:r>' + run("m"),
    "≤ 5 Ω": run("\uf0a3 5 W", '<w:rFonts w:ascii="Symbol"/>'),
    "☑[A symbol, which was not read]": '<w:r><w:sym w:font="Wingdings" w:char="F0FE"/>'
    '<w:sym w:font="Wingdings" w:char="F021"/></w:r>',
    "within ~~14~~30 days": run("within ") + run("1", "<w:strike/>") + run("4", "<w:dstrike/>") + run("30 days"),
    "**not** *now*": run("not ", "<w:b/>") + run("now", "<w:i/>"),
    "<u>a</u><mark>b</mark><hidden>c</hidden>d": run("a", '<w:u w:val="single"/>')
    + run("b", '<w:highlight w:val="yellow"/>')
    + run("c", "<w:vanish/>")
    + run("d", '<w:vanish w:val="0"/><w:u w:val="none"/>'),
    "<mark>a</mark><mark-green>bc</mark-green>d": run("a", '<w:shd w:val="clear" w:fill="FFFF00"/>')
    + run("b", '<w:shd w:val="clear" w:fill="C6EFCE"/>')
    + run("c", '<w:highlight w:val="darkGreen"/><w:shd w:val="clear" w:fill="FF0000"/>')
    + run("d", '<w:shd w:val="clear" w:fill="FFFFFF"/>'),
    "Late [red fill]": '<w:pPr><w:shd w:val="clear" w:fill="FFC7CE"/></w:pPr>' + run("Late"),
    "fee <del>100</del><ins>200</ins>": run("fee ")
    + f"<w:del><w:r><w:delText>100</w:delText></w:r></w:del><w:ins>{run('200')}</w:ins>",
    "☒Yes ☐No": box("<w:checked/>") + run("Yes ") + box("") + run("No"),
    "Blue": field(
        '<w:ddList><w:result w:val="1"/><w:listEntry w:val="Red"/><w:listEntry w:val="Blue"/></w:ddList>',
        "FORMDROPDOWN",
    ),
    "Ada": f"<w:sdt><w:sdtContent>{run('Ada')}</w:sdtContent></w:sdt>",
    "In a box": f"<w:r><w:pict><v:shape><v:textbox><w:txbxContent><w:p>{run('In a box')}</w:p>"
    "</w:txbxContent></v:textbox></v:shape></w:pict></w:r>",
    "[Watermark: DRAFT]": '<w:r><w:pict><v:shape><v:textpath string="DRAFT"/></v:shape></w:pict></w:r>',
    "[An embedded object, which was not read]": "<w:r><w:object><v:shape/></w:object></w:r>",
    "(かん)漢": f"<w:r><w:ruby><w:rt>{run('かん')}</w:rt><w:rubyBase>{run('漢')}</w:rubyBase></w:ruby></w:r>",
    "a_b [1]\t5*3-2": run("a_b [1]") + "<w:r><w:tab/><w:t>5*3</w:t><w:noBreakHyphen/><w:t>2</w:t></w:r>",
}


@pytest.mark.parametrize("edit", [lambda name, part: part, strict, without_media], ids=["usual", "strict", "damaged"])
def test_what_a_reader_sees_in_a_paragraph_is_in_its_text(edit):
    document = document_of(*PARAGRAPHS.values())
    document.styles.element.append(xml("style", f"<w:rPr>{RAISED}</w:rPr>", 'w:type="character" w:styleId="Raised"'))
    document.add_picture(BytesIO(image()))
    file = read(edited(saved(document.save), edit))
    assert (file.lines, file.gap) == ([*PARAGRAPHS, PICTURE], "partly_read")


def test_clauses_have_the_numbers_of_their_list_style():
    def level(number, start, kind, text, style=""):
        return (
            f'<w:lvl w:ilvl="{number}"><w:start w:val="{start}"/><w:numFmt w:val="{kind}"/>{style}'
            f'<w:lvlText w:val="{text}"/></w:lvl>'
        )

    def at(number):
        return f'<w:pPr><w:numPr><w:ilvl w:val="{number}"/><w:numId w:val="90"/></w:numPr></w:pPr>'

    clause = '<w:pStyle w:val="Clause"/>'
    document = document_of(
        f"<w:pPr>{clause}</w:pPr>{run('Pay')}",
        f"<w:pPr>{clause}<w:rPr><w:del/></w:rPr></w:pPr>",
        f"<w:pPr>{clause}</w:pPr>{run('Deliver')}",
        at(2) + run("soon"),
        at(3) + run("whole"),
    )
    levels = level(0, 4, "decimal", "%1") + level(1, 1, "decimal", "%1.%2", clause)
    levels += level(2, 2, "lowerLetter", "%3.") + level(3, 9, "upperRoman", "%4.")
    numbering = document.part.numbering_part.element
    numbering.insert(0, xml("abstractNum", levels, 'w:abstractNumId="90"'))
    numbering.append(xml("num", '<w:abstractNumId w:val="90"/>', 'w:numId="90"'))
    document.styles.element.append(xml("style", at(1), 'w:type="paragraph" w:styleId="Clause"'))
    document.add_paragraph("Loose", "List Bullet")
    lines = [line.strip() for line in read(saved(document.save)).lines]
    assert lines == ["4.1 Pay", "4.2 Deliver", "b. soon", "IX. whole", "- Loose"]


def test_merged_cells_keep_their_columns_and_a_form_may_wrap_rows_and_cells():
    document = docx.Document()
    table = document.add_table(3, 3)
    for cell, text in zip(table._cells, ("Item", "Net", "Gross", "Nuts, salted", "3", "4", "", "", "12"), strict=True):
        cell.text = text
    table.cell(2, 0).merge(table.cell(2, 1)).text = "Total"
    for element in (table.cell(0, 1)._tc, table.rows[1]._tr):
        element.addprevious(control := xml("sdt", "<w:sdtContent/>"))
        control[0].append(element)
    assert read(saved(document.save)).lines == ["Item,Net,Gross", '"Nuts, salted",3,4', "Total [spans 2 columns],,12"]


def test_headings_links_notes_headers_and_comments():
    document = document_of(run("Fee") + '<w:r><w:footnoteReference w:id="1"/></w:r>')
    notes = f'<w:footnotes {NAMES}><w:footnote w:id="1"><w:p>{run("Per m")}{run("2", RAISED)}</w:p></w:footnote>'
    part = Part(PackURI("/word/footnotes.xml"), CONTENT_TYPE.WML_FOOTNOTES, f"{notes}</w:footnotes>".encode())
    document.part.relate_to(part, RELATIONSHIP_TYPE.FOOTNOTES)
    document.add_comment(document.add_heading("Terms").runs, "Too low", author="Ann")
    section = document.sections[0]
    section.header.paragraphs[0].text = "Confidential"
    for paragraph, name in ((document.add_paragraph(), "shop"), (section.footer.paragraphs[0], "help")):
        key = paragraph.part.relate_to(f"https://example.com/{name}", RELATIONSHIP_TYPE.HYPERLINK, is_external=True)
        paragraph._p.append(xml("hyperlink", run(name), f'r:id="{key}"'))
    file = read(saved(document.save))
    assert not file.gap and file.lines == [
        *("Fee[^fn1]", "# Terms[Comment 0]", "[shop](https://example.com/shop)", "[Header]", "Confidential"),
        *("[Footer]", "[help](https://example.com/help)", "[Comment 0 by Ann]", "Too low"),
        "[^fn1]: Per m<sup>2</sup>",
    ]


RICH_TEXT = {
    "<header>Draft</header>": r"{\header Draft\par}{\footer\par}",
    "Dear Müller, 5 €": r"Dear M\'fcller, 5 \u8364?\par",
    "2 m<sup>3</sup> of H<sub>2</sub>O": r"2 m{\super 3} of H\sub 2\nosupersub O\par",
    "25 μm, 3 μs": r"25 {\f1 m}m, 3 {\f1\u-3987\'6d}s\par",
    "~~14~~30 <del>a</del><ins>b</ins> <u>c</u>d": r"{\strike 14}30 {\deleted a}{\revised b} \ul c\ul0 d\par",
    "Fee<comment>Too low</comment>": r"Fee{\*\atnid A}\chatn{\*\annotation Too low}\par",
    "[shop](https://example.com)": r'{\field{\*\fldinst HYPERLINK "https://example.com"}{\fldrslt shop}}\par',
    "☒Yes": r"{\field{\*\fldinst FORMCHECKBOX {\*\formfield{\fftype1\ffres1}}}{\fldrslt}}Yes\par",
    "Blue": r"{\field{\*\fldinst FORMDROPDOWN {\*\formfield{\fftype2\ffres1{\*\ffl Red}{\*\ffl Blue}}}}"
    r"{\fldrslt}}\par",
    "[A drawing, which was not read]": r"{\shp{\*\shpinst{\sp{\sn shapeType}{\sv 3}}}}\par",
    "In a box": r"{\shp{\*\shpinst{\sp{\sn shapeType}{\sv 202}}{\shptxt In a box\par}}}\par",
    r"$\frac{3}{4}$": r"{\mmath{\*\moMath{\mf{\mnum{\mr 3}}{\mden{\mr 4}}}}}\par",
    "[An embedded object, which was not read]": r"{\object\objemb{\*\objdata 00}}\par",
    PICTURE: r"{\pict\pngblip " + image().hex() + r"}\par",
    "<red>a</red>b<mark>c</mark><mark-red>d</mark-red>e": r"\cf1 a\cf0 b{\highlight2 c}\chcbpat1 d\plain e\par",
    "Late [red fill]": r"\pard\cbpat1\plain{Late}\par\pard",
    "Due": r"Due\par",
    "a,b [red fill]": r"\trowd\cellx1\clcbpat1\cellx2\intbl a\cell b\cell\row",
    "c,d": r"\trowd\cellx1\cellx2\intbl c\cell d\cell\row",
}


def test_rich_text_is_read_as_it_shows():
    fonts = r"{\fonttbl{\f0 Segoe UI Symbol;}{\f1\fcharset2{\*\panose 05}Symbol;}}"
    colours = r"{\colortbl;\red255\green0\blue0;\red255\green255\blue0;}"
    source = r"{\rtf1\ansi\ansicpg1252" + fonts + colours + r"\f0 " + "\r\n".join(RICH_TEXT.values()) + "}"
    assert read(source.encode()).lines == list(RICH_TEXT)


def test_what_styles_and_a_cells_colour_say():
    document = docx.Document()
    hidden, raised, heir = (document.styles.add_style(name, kind) for name, kind in [("A", 1), ("B", 2), ("C", 2)])
    hidden.font.hidden, raised.font.superscript, heir.base_style = True, True, raised
    document.add_paragraph("Draft", hidden)
    document.add_paragraph("m").add_run("2", heir)
    for cell, fill in zip(document.add_table(1, 2).row_cells(0), ("00B050", "D9D9D9"), strict=True):
        cell._tc.get_or_add_tcPr().append(xml("shd", "", f'w:val="clear" w:fill="{fill}"'))
    assert read(saved(document.save)).lines == ["<hidden>Draft</hidden>", "m<sup>2</sup>", "[green fill]"]


def test_rich_text_that_is_moved_off_its_line():
    assert read(rb"{\rtf1 m\up6 2\up0  H{\dn4 2}O\par}").text == "m<sup>2</sup> H<sub>2</sub>O"


def test_the_colours_of_an_authors_own_styles():
    document = docx.Document()
    warning, late = document.styles.add_style("Warning", 1), document.styles.add_style("Late", 2)
    warning.font.color.rgb, late.font.color.rgb = RGBColor(255, 0, 0), RGBColor(0, 0, 255)
    document.add_paragraph("Pay ", warning).add_run("now", late)
    document.add_heading("Blue, like every heading", 2)
    assert read(saved(document.save)).lines == ["<red>Pay </red><blue>now</blue>", "## Blue, like every heading"]


def test_a_shapes_fill_and_a_shape_without_text():
    def shape(kind, content=""):
        uri = "http://schemas.microsoft.com/office/word/2010/wordprocessingShape"
        return (
            f'<w:r><w:drawing {nsdecls("wp", "a")} xmlns:s="{uri}"><wp:inline><a:graphic><a:graphicData uri="{uri}">'
            f'<s:wsp><s:spPr><a:prstGeom prst="{kind}"/><a:solidFill><a:schemeClr val="accent2"/></a:solidFill>'
            f"</s:spPr>{content}</s:wsp></a:graphicData></a:graphic></wp:inline></w:drawing></w:r>"
        )

    late = shape("rect", f"<s:txbx><w:txbxContent><w:p>{run('Late')}</w:p></w:txbxContent></s:txbx>")
    file = read(saved(document_of(late, run("Status ") + shape("ellipse")).save))
    assert file.lines == ["[red fill]", "Late", "Status [A drawing (red ellipse), which was not read]"]
