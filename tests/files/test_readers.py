"""What a model gets of each type of file, and what is refused."""

import zipfile
from datetime import date, datetime
from email.message import EmailMessage
from io import BytesIO

import docx
import pillow_heif
import pptx
import pytest
import xlwt
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from PIL import ExifTags, Image
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from chat_scopes import File, Refused
from chat_scopes.files.readers.formats import COMPOUND
from chat_scopes.models import Discard, StoredFile
from tests.support.documents import encrypted, image, pdf, saved, workbook

TABLE = """Kunde,Straße,Betrag,Bemerkung
Müller & Söhne,Königsallee 12,1200 €,Rückfrage wegen der Größe
Bäckerei Schäfer,Hauptstraße 3,80 €,Lieferung für März bestätigt
Jürgen Weiß,Am Mühlbach 7,455 €,"Überweisung folgt, später\""""


@pytest.fixture
def read(chat, parrot):
    def read(data):
        chat.ask("", files=[File(name="no extension", data=data)])
        return parrot.contexts[-1].files[0]

    return read


@pytest.mark.parametrize(
    ("encoding", "line_end", "separator", "title"),
    [
        ("utf-8", "\n", ",", ""),
        ("utf-8-sig", "\r\n", ";", "Umsätze 2030\n\n"),
        ("utf-16", "\r\n", "\t", ""),
        ("utf-16-le", "\r", ",", ""),
        ("cp1252", "\r\n", ";", "Umsätze 2030\n\n"),
    ],
)
def test_text_is_the_same_however_it_was_saved(read, encoding, line_end, separator, title):
    text = title + TABLE.replace(",", separator)
    file = read(f"{text}\n".replace("\n", line_end).encode(encoding))
    assert (file.text, file.media_type, file.shortened) == (text, "text/plain", False)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("café crème", "cp1252"),
        ("Kunde;Betrag\n" + "\n".join(f"Kunde {number};{number * 7} €" for number in range(200)), "cp1252"),
        ("請求書を送付しました。ご確認ください。", "cp932"),
        ("a line of ASCII\n" * 20_000 + "Müller €", "utf-8"),
    ],
    ids=["few words", "one sign", "Japanese", "late"],
)
def test_text_with_few_clues_to_its_encoding(read, text, encoding):
    assert read(text.encode(encoding)).read_text() == text


def test_a_log_that_was_cut_inside_a_character_is_still_utf_8(read):
    log = "Müller opened “ticket” →\n" * 60
    assert read(log.encode()[:-2]).text == log[:-2] + "\ufffd"


@pytest.mark.parametrize(
    ("label", "encoding", "text"),
    [("", "utf-8", "Müller;40 €"), ("; charset=windows-874", "cp874", "ใบแจ้งหนี้ของคุณได้รับการชำระเงินเรียบร้อยแล้ว")],
)
def test_an_email_that_names_no_charset_that_python_knows(read, label, encoding, text):
    mail = f"From: a@example.com\nMIME-Version: 1.0\nContent-Type: text/plain{label}\n\n{text}"
    assert read(mail.encode(encoding)).text.splitlines()[-1] == text


def test_a_log_may_have_colours_and_markup_is_text(read):
    for text in ("\x1b[31mERROR\x1b[0m disk full\n\x1b[32mINFO\x1b[0m retrying", "<svg onload='alert(1)'></svg>"):
        file = read(text.encode())
        assert (file.text, file.media_type, file.is_image) == (text, "text/plain", False)


def test_an_email_is_unpacked(read):
    mail = EmailMessage()
    mail["From"], mail["Subject"], mail["X-Spam"] = "Jürgen <j@example.com>", "Größe", "no"
    mail.set_content("Schöne Grüße", charset="iso-8859-1", cte="base64")
    mail.add_alternative("<p>Twice</p>", subtype="html")
    mail.add_attachment("error 4711", filename="app.log")
    mail.add_attachment(image(), "image", "png", filename="shot.png")
    assert read(mail.as_bytes()).text.splitlines() == [
        *("From: Jürgen <j@example.com>", "Subject: Größe", "", "Schöne Grüße"),
        *("[Attached: app.log]", "error 4711", "[Attached, and not read: shot.png]"),
    ]


def test_word_with_tables_tracked_changes_and_headers(read):
    document = docx.Document()
    paragraph = document.add_paragraph("The fee is ")
    changes = "<w:del {}><w:r><w:delText>100</w:delText></w:r></w:del>", "<w:ins {}><w:r><w:t>200</w:t></w:r></w:ins>"
    paragraph._p.extend(parse_xml(change.format(nsdecls("w"))) for change in changes)
    table = document.add_table(2, 2)
    for cell, text in zip(table._cells, ("Item", "Price", "Nuts, salted", "3"), strict=True):
        cell.text = text
    document.add_paragraph("Signed.")
    document.sections[0].header.paragraphs[0].text = "Confidential"
    text = 'The fee is 200\nItem,Price\n"Nuts, salted",3\nSigned.\n[Header]\nConfidential'
    assert read(saved(document.save)).text == text


def test_words_merged_cells_keep_their_columns_and_pictures_are_noted(read):
    document = docx.Document()
    table = document.add_table(2, 3)
    for cell, text in zip(table.rows[0].cells, ("Item", "Net", "Gross"), strict=True):
        cell.text = text
    table.cell(1, 0).merge(table.cell(1, 1)).text, table.cell(1, 2).text = "Total", "12"
    document.add_picture(BytesIO(image()))
    assert read(saved(document.save)).text == "Item,Net,Gross\nTotal,,12\n[A picture, which was not read]"


def test_a_picture_on_a_slide_is_noted(read):
    deck = pptx.Presentation()
    deck.slides.add_slide(deck.slide_layouts[6]).shapes.add_picture(BytesIO(image()), 0, 0)
    assert read(saved(deck.save)).text == "[Slide 1]\n[A picture, which was not read]"


def test_a_numbers_unit_is_kept(read):
    shown = {
        r"0\%": "25 %",
        '0" %"': "25 %",
        "0%;[Red]-0%": "2500%",
        r"#,##0.00\ [$€-407]": "25 €",
        '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\)': "25 $",
        "[$CHF] 0.00": "25 CHF",
        '0.0" kg"': "25 kg",
        r"#,##0\ _€": "25",
        "[$-409]0.00": "25",
    }
    book = workbook(Sheet=[[25] * len(shown)])
    for cell, number_format in zip(book["Sheet"][1], shown, strict=True):
        cell.number_format = number_format
    assert read(saved(book.save)).text.splitlines()[1].split(",") == list(shown.values())


def test_a_small_file_with_much_text_counts_by_what_is_stored(upload, configure):
    data = saved(workbook(Sheet=[["x" * 30_000]] * 30).save)
    configure(MAX_STORED_BYTES=10 * len(data))
    with pytest.raises(Refused) as refused:
        upload(data)
    assert refused.value.status == "quota_exceeded"


ROWS = [["Report"], [], ["Day", "Share", "Zip", "Paid"], [date(2030, 1, 2), 0.07, 1067, True]]
SHEETS = "[Sheet: Sales]\nReport\nDay,Share,Zip,Paid\n2030-01-02,7%,01067,TRUE\n[Hidden sheet: Notes]\n"


def test_every_sheet_of_a_workbook_and_formulas_that_have_no_result(read):
    book = workbook(Sales=ROWS, Notes=[[0.1 + 0.2, None, datetime(2030, 1, 2, 9, 30), "=A1*2", "a\nb"]])
    book["Sales"]["B4"].number_format, book["Sales"]["C4"].number_format = "0.0%", "00000"
    book["Notes"].sheet_state = "hidden"
    assert read(saved(book.save)).text == SHEETS + '0.3,,2030-01-02 09:30:00,=A1*2,"a\nb"'


def test_an_old_workbook_reads_the_same(read):
    book = xlwt.Workbook()
    sales, notes = book.add_sheet("Sales"), book.add_sheet("Notes")
    for row, values in enumerate(ROWS):
        for column, (value, format) in enumerate(zip(values, ("DD.MM.YY", "0.0%", "00000", "General"), strict=False)):
            sales.write(row, column, value, xlwt.easyxf(num_format_str=format))
    notes.write(0, 0, 12.0)
    notes.visibility = 1
    assert read(saved(book.save)).text == SHEETS + "12"


def test_slides_with_groups_tables_charts_and_notes(read):
    deck, box = pptx.Presentation(), (0, 0, 100_000, 100_000)
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text = "Plan"
    slide.shapes.add_group_shape().shapes.add_textbox(*box).text = "Grouped"
    table = slide.shapes.add_table(1, 2, *box).table
    table.cell(0, 0).text, table.cell(0, 1).text = "Q1", "Hire"
    chart = CategoryChartData()
    chart.categories = ["East", "West"]
    chart.add_series("Sales", [1, 2.5])
    slide.shapes.add_chart(XL_CHART_TYPE.PIE, *box, chart)
    slide.notes_slide.notes_text_frame.text = "Smile"
    text = "[Slide 1]\nPlan\nGrouped\nQ1,Hire\n[Chart]\n,East,West\nSales,1,2.5\n[Notes]\nSmile"
    assert read(saved(deck.save)).text == text


def test_a_pdf_has_its_pages_and_what_was_filled_in(read):
    lines = read(pdf("Name:", "", field="Ada")).text.splitlines()
    assert lines == ["[Page 1]", "Name:", "Ada", "[Page 2]", "[This page has no text. It may be a scan.]"]


def test_a_scan_says_so_and_a_restricted_pdf_is_read_as_text(read, chat):
    assert "may be a scan" in read(pdf("")).as_text() and chat.messages[0].parts[0]["notice"] == "no_text"
    restricted = read(encrypted(pdf("Total 12"), ""))
    assert "Total 12" in restricted.text and not restricted.fits_as_media


def test_a_photo_is_upright_scaled_and_without_metadata(read, chat):
    photo, exif = Image.new("RGB", (4000, 3000), "blue"), Image.Exif()
    photo.paste("red", (0, 0, 2000, 3000))
    exif[ExifTags.Base.Orientation], exif[ExifTags.Base.Artist] = 6, "PRIVATE"
    original = saved(photo.save, "JPEG", exif=exif, comment="PRIVATE")
    file = read(original)
    sent = file.read_image()
    picture = Image.open(BytesIO(sent.data))
    assert (sent.media_type, picture.size) == ("image/jpeg", (1176, 1568))
    assert picture.getpixel((600, 10))[0] > 200 and picture.getpixel((600, 1500))[2] > 200
    assert b"PRIVATE" not in sent.data and file.read() == original
    assert [chat.messages[0].parts[0][key] for key in ("width", "height")] == [3000, 4000]


@pytest.mark.parametrize(
    ("media_type", "make", "colour"),
    [
        ("image/png", lambda: image(mode="RGBA", colour=(0, 0, 0, 0)), (255, 255, 255)),
        ("image/png", lambda: image(mode="I;16", colour=32768), (128, 128, 128)),
        ("image/jpeg", lambda: image("JPEG", mode="CMYK", colour=(0, 255, 255, 0)), (255, 0, 0)),
        ("image/gif", lambda: image("GIF"), (255, 0, 0)),
        ("image/webp", lambda: image("WEBP"), (255, 0, 0)),
        ("image/heic", lambda: saved(pillow_heif.from_pillow(Image.new("RGB", (40, 20), "red")).save), (255, 0, 0)),
    ],
)
def test_each_type_of_image_keeps_its_look(read, media_type, make, colour):
    file = read(make())
    picture = Image.open(BytesIO(file.read_image().data))
    assert (file.media_type, picture.size) == (media_type, (40, 20))
    assert picture.getpixel((5, 5)) == pytest.approx(colour, abs=6)


def archive(name, data):
    with zipfile.ZipFile(buffer := BytesIO(), "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr(name, data)
    return buffer.getvalue()


def compound(stream):
    return COMPOUND + bytes(1016) + f"{stream}\0".encode("utf-16-le")


REFUSED = {
    "empty": (lambda: b"", {}, "is empty"),
    "blank": (lambda: b" \r\n", {}, "is empty"),
    "program": (lambda: b"MZ\x90\0" + bytes(range(256)) * 8, {}, "type that cannot be read"),
    "archive": (lambda: archive("a.txt", "a"), {}, "type that cannot be read"),
    "half an image": (lambda: image("JPEG", (400, 400))[:1000], {}, "damaged"),
    "half a PDF": (lambda: pdf("a")[:80], {}, "damaged"),
    "half a workbook": (lambda: saved(workbook(A=[[1]]).save)[:2000], {}, "damaged"),
    "locked PDF": (lambda: encrypted(pdf("a"), "secret"), {}, "password"),
    "locked Office file": (lambda: compound("EncryptedPackage"), {}, "password"),
    "old Word file": (lambda: compound("WordDocument"), {}, "Save it as .docx"),
    "bytes": (lambda: b"a" * 1025, {"MAX_FILE_BYTES": 1024}, "at most 1.0\xa0KB"),
    "quota": (lambda: b"a" * 1025, {"MAX_STORED_BYTES": 1024}, "no room"),
    "pixels": (lambda: image(size=(1001, 1000)), {"MAX_IMAGE_PIXELS": 10**6}, "at most 1 megapixels"),
    "pages": (lambda: pdf("a", "b", "c"), {"MAX_FILE_PAGES": 2}, "at most 2 pages"),
    "unpacked": (lambda: archive("word/document.xml", bytes(2**21)), {"MAX_UNPACKED_BYTES": 2**20}, "Unpacked"),
    "memory": (lambda: image(size=(9000, 9000), mode="1", colour=1), {"MAX_READER_BYTES": 2**27}, "too much memory"),
    "time": (lambda: b"a", {"MAX_READER_SECONDS": 0.001}, "could not be read in 0.001 seconds"),
}


@pytest.mark.parametrize(("make", "limits", "cause"), REFUSED.values(), ids=REFUSED)
def test_a_refusal_names_the_file_and_the_cause_and_stores_nothing(upload, configure, disk, make, limits, cause):
    configure(**limits)
    with pytest.raises(Refused) as refused:
        upload(make(), "my file")
    assert "“my file”" in refused.value.message and cause in refused.value.message
    status = "quota_exceeded" if "MAX_STORED_BYTES" in limits else "too_large" if limits else "invalid_message"
    assert refused.value.status == status
    assert not (disk() or StoredFile.objects.exists() or Discard.objects.exists())
