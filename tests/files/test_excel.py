"""What a model gets of workbooks, new and old."""

import struct
from datetime import date, datetime
from io import BytesIO

import pytest
import xlsxwriter
import xlwt
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.styles.colors import Color

from chat_scopes.files.readers.cell_formats import cell_text
from tests.files.reading import PICTURE, edited, read, strict, without_media
from tests.support.documents import image, saved, workbook

NO_RESULTS = "[The formulas above were saved without their results.]"


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (2_500_000, '0.0,,"M"', "2.5M"),
        (2_512_345, r"$#,##0.0,,\ \M", "$2.512345 M"),
        (2500, '[>=1000000]0.0,,"M";[>=1000]0.0,"K";0', "2.5K"),
        (25, '[>=1000000]0.0,,"M";[>=1000]0.0,"K";0', "25"),
        (2500, "#,##0,", "2.5 (×1000)"),
        (1234.5678, "#,##0.00", "1234.5678"),
        (25, r"0\%", "25%"),
        (0.07, "0%;[Red]-0%", "7%"),
        (-0.07, "0%;[Red]-0%", "-7%"),
        (25, r"#,##0.00\ [$€-407]", "25 €"),
        (-25, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\)', "-$25"),
        (0, '_(* #,##0_);_(* (#,##0);_(* "-"??_);_(@_)', "0"),
        (-25, '0" Cr";0" Dr"', "-25 Dr"),
        (25, "[$CHF] 0.00", "CHF 25"),
        (25, 'General" m²"', "25 m²"),
        (25, r"#,##0\ _€", "25"),
        (25, "[$-409]0.00", "25"),
        (42, '"INV-"0000', "INV-0042"),
        (5551234, "000-0000", "555-1234"),
        (1, '"Yes";;"No"', "Yes (1)"),
        (3, "# ?/?", "3"),
        (3, "# ?/4", "3"),
        (12000, "0.00E+00", "12000"),
    ],
)
def test_a_number_is_unrounded_and_means_what_its_format_shows(value, number_format, text):
    assert cell_text(value, number_format) == text


def written(fill):
    with xlsxwriter.Workbook(file := BytesIO(), {"in_memory": True}) as book:
        fill(book, book.add_worksheet("Sales"))
    return file.getvalue()


def test_a_formula_that_was_never_calculated_is_not_taken_for_zero():
    def fill(book, sheet):
        sheet.write_column("B3", [1, 0, "=SUM(B3:B4)"])
        sheet.write_formula("C5", "=B3*7", value=7)
        sheet.write_formula("D5", "=TODAY()", book.add_format({"num_format": "yyyy-mm-dd"}))

    file = read(written(fill))
    assert file.lines == ["[Sheet: Sales]", "3: ,1", "4: ,0", "5: ,=SUM(B3:B4),7,=TODAY()", NO_RESULTS]
    assert file.gap == "no_results"


def test_a_zero_or_an_empty_text_that_excel_has_calculated_stays():
    def as_excel_saves(name, part):
        return part.replace(b' fullCalcOnLoad="1"', b"").replace(b'"B1"><f>""</f><v>0', b'"B1" t="str"><f>""</f><v>')

    file = read(edited(written(lambda book, sheet: sheet.write_row("A1", ["=1-1", '=""', 5])), as_excel_saves))
    assert (file.lines, file.gap) == (["[Sheet: Sales]", "1: 0,,5"], "")


@pytest.mark.parametrize("edit", [lambda name, part: part, strict, without_media], ids=["usual", "strict", "damaged"])
def test_all_that_a_sheet_shows_beside_its_values(edit):
    def fill(book, sheet):
        sheet.merge_range("A1:C1", "Report")
        sheet.write_rich_string("A2", "m", book.add_format({"font_script": 1}), "3")
        sheet.write_row("B2", [5, 6], book.add_format({"bg_color": "#FFFF00", "font_strikeout": True}))
        sheet.write_url("A3", "https://example.com#top", string="Shop")
        sheet.set_row(2, options={"hidden": True})
        sheet.set_column("C:D", options={"hidden": True})
        sheet.write_comment("B2", "Too low")
        sheet.insert_textbox("F1", "Draft")
        sheet.insert_image("F9", "", {"image_data": BytesIO(image())})
        sheet.set_header('&C&"Arial,Bold"&12R&&D only')
        book.define_name("Rate", "=Sales!$B$2")
        chart = book.add_chart({"type": "pie"})
        chart.add_series({"values": "=Sales!$B$2:$C$2"})
        chart.set_title({"name": "Shares"})
        book.add_chartsheet("Pie").set_chart(chart)

    assert read(edited(written(fill), edit)).lines == [
        *("[Sheet: Sales]", "[Hidden columns: C:D]", "[Merged cells: A1:C1]", "1: Report"),
        *("2 (fill FFFF00 in B:C): m<sup>3</sup>,~~5~~,~~6~~", "3 (hidden; underlined in A): Shop"),
        *(
            "[Link in A3: https://example.com#top]",
            "[Comment on B2: Too low]",
            "[Header: R&D only]",
            PICTURE,
            "[Text box: Draft]",
        ),
        *("[Sheet: Pie]", "[Chart of Sales!$B$2:$C$2] Shares", "[Name: Rate = Sales!$B$2]"),
    ]


def test_settings_that_excel_forgives_do_not_make_a_workbook_damaged():
    def as_other_programs_save(name, part):
        part = part.replace(b"<sheetView ", b'<sheetView showZeroes="1" ').replace(
            b'family val="2"', b'family val="34"'
        )
        part = part.replace(b'<patternFill patternType="none"/>', b"").replace(
            b"<workbookView ", b'<workbookView a="" '
        )
        return b"<broken" if name == "docProps/core.xml" else part

    data = edited(written(lambda book, sheet: sheet.write("A1", 1, book.add_format())), as_other_programs_save)
    assert read(data).lines == ["[Sheet: Sales]", "1: 1"]


def test_a_ticked_box_on_a_sheet():
    def as_check_box(name, part):
        part = part.replace(b'ObjectType="Button">', b'ObjectType="Checkbox"><x:Checked>1</x:Checked>')
        return part.replace(b"</font>", b"<br></font>") if name.endswith(".vml") else part

    data = written(lambda book, sheet: sheet.insert_button("A1", {"caption": "Paid"}))
    assert read(edited(data, as_check_box)).lines == ["[Sheet: Sales]", "☒ Paid"]


ROWS = [["Report"], [], ["Day", "Share", "Zip", "Hours", "Paid"], [date(2030, 1, 2), 0.07, 1067, 1.5, True]]
FORMATS = ("DD.MM.YY", "0.0%", "00000", "[h]:mm", "General")
SHEETS = ["[Sheet: Sales]", "1: Report", "3: Day,Share,Zip,Hours,Paid", "4: 2030-01-02,7%,01067,36:00:00,TRUE"]


def test_every_sheet_of_a_workbook():
    book = workbook(Sales=ROWS, Notes=[[0.1 + 0.2, None, datetime(2030, 1, 2, 9, 30), "=A1*2", "a\nb"]])
    for cell, number_format in zip(book["Sales"][4], FORMATS, strict=True):
        cell.number_format = number_format
    book["Notes"].sheet_state = "hidden"
    notes = ["[Hidden sheet: Notes]", '1: 0.3,,2030-01-02 09:30:00,=A1*2,"a', 'b"', NO_RESULTS]
    assert read(saved(book.save)).lines == SHEETS + notes


def test_an_old_workbook_reads_the_same():
    book = xlwt.Workbook()
    sales, notes = book.add_sheet("Sales"), book.add_sheet("Notes")
    for row, values in enumerate(ROWS):
        for column, (value, format) in enumerate(zip(values, FORMATS, strict=False)):
            sales.write(row, column, value, xlwt.easyxf(num_format_str=format))
    notes.write_merge(0, 0, 0, 1, 12.0)
    notes.write_rich_text(1, 0, ["m", ("3", xlwt.easyfont("escapement superscript"))])
    notes.write(1, 1, 5, xlwt.easyxf("font: struck_out on; pattern: pattern solid, fore_colour yellow"))
    notes.visibility = notes.row(1).hidden = notes.col(1).hidden = 1
    assert read(saved(book.save)).lines == [
        *(*SHEETS, "[Hidden sheet: Notes]", "[Hidden columns: B]", "[Merged cells: A1:B1]", "1: 12"),
        "2 (hidden; fill FFFF00 in B): m<sup>3</sup>,~~5~~",
    ]


def test_an_old_workbooks_formulas_without_results_are_told_of():
    book = xlwt.Workbook()
    for name, value in [("Plain", 0), ("Sums", xlwt.Formula("A1*2"))]:
        sheet = book.add_sheet(name)
        sheet.write(0, 0, 4), sheet.write(0, 1, value)
    data, empty = saved(book.save), b"\x03\0\0\0\0\0\xff\xff"
    for file in map(read, (data, data.replace(empty, bytes(8)))):
        assert file.lines[1::2] == ["1: 4,0", "1: 4,[A formula that was saved without its result]"]
        assert file.gap == "no_results"
    calculated = read(data.replace(empty, struct.pack("<d", 8)))
    assert (calculated.lines[-1], calculated.gap) == ("1: 4,8", "")

    records = sheet.get_biff_data()  # Excel records its version, and its result may well be an empty text.
    sheet.get_biff_data = lambda: records[:-4] + b"\xc1\x01\x08\x00" + bytes(8) + records[-4:]
    assert not read(saved(book.save)).gap


def test_a_cells_font_and_conditional_formats():
    def fill(book, sheet):
        fonts = {"late": {"font_color": "red"}, "3": {"font_script": 1}, "ü": {"font_name": "Wingdings"}}
        for column, (text, font) in enumerate(fonts.items()):
            sheet.write_string(0, column, text, book.add_format(font))
        sheet.write_rich_string("D1", "5 ", book.add_format({"font_name": "Symbol"}), "W")
        pink = book.add_format({"bg_color": "#FFC7CE"})
        sheet.conditional_format("A2:A9", {"type": "cell", "criteria": ">", "value": 100, "format": pink})

    assert read(written(fill)).lines[1:] == [
        "1: <red>late</red>,<sup>3</sup>,✓,5 Ω",
        "[Conditional format in A2:A9: cellIs greaterThan 100 → fill FFC7CE]",
    ]


@pytest.mark.parametrize(
    ("record", "mark"),
    [
        (b"\x5d\x00\x16\x00\x15\x00\x12\x00\x06\x00" + bytes(16), "A text box, a picture or another object"),
        (b"\xb0\x01\x0e\x00" + bytes(14), "A conditional format"),
    ],
    ids=["text box", "conditional format"],
)
def test_what_cannot_be_read_of_an_old_workbook_is_marked(record, mark):
    """xlwt writes neither, so the record is put at the end of its sheet."""
    book = xlwt.Workbook()
    sheet = book.add_sheet("Sales")
    sheet.write(0, 0, "ü", xlwt.easyxf("font: name Wingdings, colour red"))
    data = sheet.get_biff_data()
    sheet.get_biff_data = lambda: data[:-4] + record + data[-4:]
    file = read(saved(book.save))
    assert (file.lines[1:], file.gap) == (["1: <red>✓</red>", f"[{mark}, which was not read]"], "partly_read")


def test_a_partly_calculated_old_workbook():
    """Programs that cannot calculate flag a formula to be calculated on loading, and write 0 meanwhile."""
    book = xlwt.Workbook()
    sheet = book.add_sheet("Sums")
    for column in range(3):
        sheet.write(0, column, xlwt.Formula("1+1"))
    data, result_and_flags = saved(book.save), b"\x03\0\0\0\0\0\xff\xff\0\0"
    for result, flags in [(2, 2), (0, 2), (0, 0)]:
        data = data.replace(result_and_flags, struct.pack("<dH", result, flags), 1)
    file = read(data)
    assert (file.lines[1], file.gap) == ("1: 2,[A formula that was saved without its result],0", "no_results")


@pytest.mark.parametrize("stream", ["__properties_version1.0", "WordDocument"])
def test_an_old_workbook_is_not_taken_for_a_mail_or_a_document_that_is_embedded_in_it(stream):
    book = xlwt.Workbook()
    book.add_sheet("Sales").write(0, 0, 4)
    assert read(saved(book.save) + stream.encode("utf-16-le").ljust(512, b"\0")).lines[1] == "1: 4"


def test_a_number_that_is_no_date_does_not_make_an_old_workbook_damaged():
    book = xlwt.Workbook()
    book.add_sheet("Calls").write(0, 0, 4915112345678, xlwt.easyxf(num_format_str="DD.MM.YY"))
    assert read(saved(book.save)).lines[1] == "1: 4915112345678"


def test_totals_levels_and_bars_of_empty_cells_in_both_formats():
    new, old = workbook(Plan=[["Total", 1], ["Part"]]), xlwt.Workbook()
    sheet = new["Plan"]
    sheet["A1"].font = sheet["B1"].font = Font(bold=True)
    sheet["A2"].font, sheet["A2"].alignment = Font(italic=True), Alignment(indent=2)
    sheet["C3"].fill = sheet["C4"].fill = sheet["D6"].fill = PatternFill("solid", "FF0000")
    sheet = old.add_sheet("Plan")
    sheet.write(0, 0, "Total", bold := xlwt.easyxf("font: bold on")), sheet.write(0, 1, 1, bold)
    sheet.write(1, 0, "Part", xlwt.easyxf("font: italic on; alignment: indent 2"))
    for row, column in [(2, 2), (3, 2), (5, 3)]:
        sheet.write(row, column, None, xlwt.easyxf("pattern: pattern solid, fore_colour red"))
    shown = ["1 (bold in A:B): Total,1", "2 (italic indent 2 in A): Part"]
    shown += ["3-4 (fill FF0000 in C):", "6 (fill FF0000 in D):"]
    assert read(saved(new.save)).lines[1:] == read(saved(old.save)).lines[1:] == shown


def test_the_colours_of_a_workbooks_theme():
    book = workbook(Plan=[["late", "a", "b"]])
    late, strong, pale = book["Plan"][1]
    late.font = Font(color=Color(theme=5))
    strong.fill, pale.fill = (PatternFill("solid", Color(theme=4, tint=tint)) for tint in (0, 0.8))
    assert read(saved(book.save)).lines[1] == "1 (fill 4F81BD in B; fill DCE6F2 in C): <red>late</red>,a,b"

    book["Plan"]["B1"].font = Font(color=Color(theme=1))  # The system's text colour, whose code a theme may leave out.
    assert read(edited(saved(book.save), lambda name, part: part.replace(b' lastClr="000000"', b""))).text.endswith(
        ",a,b"
    )


def test_a_japanese_date_a_link_in_a_formula_and_shapes():
    def fill(book, sheet):
        sheet.write("A1", 47485, book.add_format({"num_format": 14}))
        sheet.write_formula("B1", '=HYPERLINK("https://example.com?a&b","Shop")', value="Shop")
        for text in ("Late", ""):
            sheet.insert_textbox("F1", text, {"fill": {"color": "red"}})

    file = read(edited(written(fill), lambda name, part: part.replace(b'<xf numFmtId="14"', b'<xf numFmtId="31"')))
    assert file.lines[1:] == [
        *("1: 2030-01-02,Shop", '[Link in B1: =HYPERLINK("https://example.com?a&b","Shop")]'),
        *("[Text box: Late] [red fill]", "[A drawing (red rect), which was not read]"),
    ]
