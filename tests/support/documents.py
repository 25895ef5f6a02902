"""Small files of each format, made in memory."""

from io import BytesIO

import openpyxl
from PIL import Image
from pypdf import PdfWriter


def saved(write, *arguments, **options):
    write(buffer := BytesIO(), *arguments, **options)
    return buffer.getvalue()


def image(format="PNG", size=(40, 20), colour="red", mode="RGB", **options):
    return saved(Image.new(mode, size, colour).save, format, **options)


def pdf(*pages, field=None):
    """A page for each text. An empty one is what a scan looks like to a reader. `field` is filled in on the first."""
    font = "/Resources<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"

    def stream(text, x, y, keys=""):
        drawn = f"BT /F1 12 Tf {x} {y} Td ({text}) Tj ET" if text else ""
        return f"<<{keys}/Length {len(drawn)}>>\nstream\n{drawn}\nendstream"

    kids = " ".join(f"{5 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{'/AcroForm<</Fields[3 0 R]>>' if field else ''}>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>",
        f"<</Type/Annot/Subtype/Widget/FT/Tx/T(name)/V({field})/F 4/Rect[72 600 272 620]/AP<</N 4 0 R>>>>",
        stream(field, 2, 5, f"/Type/XObject/Subtype/Form/BBox[0 0 200 20]{font}"),
    ]
    for index, text in enumerate(pages):
        widgets = "/Annots[3 0 R]" if field and not index else ""
        objects.append(f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]{font}/Contents {6 + 2 * index} 0 R{widgets}>>")
        objects.append(stream(text, 72, 720))
    body, offsets = "%PDF-1.4\n", ""
    for number, content in enumerate(objects, 1):
        offsets += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    size = len(objects) + 1
    table = f"xref\n0 {size}\n0000000000 65535 f \n{offsets}trailer\n<</Size {size}/Root 1 0 R>>"
    return f"{body}{table}\nstartxref\n{len(body)}\n%%EOF\n".encode()


def encrypted(document, password):
    writer = PdfWriter(clone_from=BytesIO(document))
    writer.encrypt(password, "the owner's")
    return saved(writer.write)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book
