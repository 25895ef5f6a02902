"""Files of a chosen size, for the benchmark of uploads."""

from io import BytesIO
from random import Random

from openpyxl import Workbook
from PIL import Image

from benchmarks.answers import WORDS

LINES_PER_PAGE = 45


def sentences(count: int) -> list[str]:
    random = Random(0)
    return [" ".join(random.choices(WORDS, k=12)) for _ in range(count)]


def log(size: int) -> bytes:
    return "\n".join(f"{number} INFO {line}" for number, line in enumerate(sentences(size // 50))).encode()[:size]


def table(rows: int) -> list[tuple[int, str, float]]:
    return [(number, line, number / 8) for number, line in enumerate(sentences(rows))]


def csv(rows: int) -> bytes:
    return "\n".join(",".join(map(str, row)) for row in table(rows)).encode()


def workbook(rows: int) -> bytes:
    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in table(rows):
        sheet.append(row)
    book.save(file := BytesIO())
    return file.getvalue()


def photo(width: int, height: int) -> bytes:
    """Blurred noise, which makes a JPEG of about a camera's size."""
    small = (width // 4, height // 4)
    noise = Image.frombytes("RGB", small, Random(0).randbytes(3 * small[0] * small[1]))
    noise.resize((width, height)).save(file := BytesIO(), "JPEG", quality=85)
    return file.getvalue()


def pdf(pages: int) -> bytes:
    """Pages full of text. Objects 1 to 3 are the catalogue, the page list and the font; then each page has two."""
    kids = " ".join(f"{4 + 2 * page} 0 R" for page in range(pages))
    shared = "/MediaBox [0 0 595 842] /Resources << /Font << /F 3 0 R >> >>"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Count {pages} /Kids [{kids}] {shared} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    lines = iter(sentences(pages * LINES_PER_PAGE))
    for _ in range(pages):
        text = "BT /F 11 Tf 16 TL 50 800 Td " + " ".join(f"({next(lines)}) '" for _ in range(LINES_PER_PAGE)) + " ET"
        objects.append(f"<< /Type /Page /Parent 2 0 R /Contents {len(objects) + 2} 0 R >>")
        objects.append(f"<< /Length {len(text)} >>\nstream\n{text}\nendstream")

    file, index = bytearray(b"%PDF-1.4\n"), "0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        index += f"{len(file):010} 00000 n \n"
        file += f"{number} 0 obj\n{body}\nendobj\n".encode()
    count = len(objects) + 1
    ending = f"xref\n0 {count}\n{index}trailer\n<< /Size {count} /Root 1 0 R >>\nstartxref\n{len(file)}\n%%EOF\n"
    return bytes(file) + ending.encode()
