"""Files through the reading process to a model: what the model and the user are told, and what is refused."""

import gzip
import zipfile
from io import BytesIO

import docx
import pytest
from django.utils import translation
from PIL import ExifTags, Image
from pydantic_ai.messages import BinaryContent, UserPromptPart

from chat_scopes import File, Refused
from chat_scopes.files.readers.formats import COMPOUND
from chat_scopes.models import Discard, StoredFile
from chat_scopes.testing import ScriptedModel
from chat_scopes.values.file_contents import notice_of
from tests.files.conftest import files_of, notices
from tests.files.test_prompts import parts
from tests.support.documents import encrypted, image, pdf, saved, workbook


@pytest.fixture
def read(chat, parrot):
    def read(data):
        chat.ask("", files=[File(name="no extension", data=data)])
        return parrot.contexts[-1].files[0]

    return read


def test_the_user_and_the_model_hear_what_could_not_be_read(chat):
    document = docx.Document()
    document.add_picture(BytesIO(image()))
    log = "Müller opened “ticket”\n".encode() * 60 + b"\xff\n"
    contents = saved(document.save), saved(workbook(A=[["=1+1"]]).save), log
    chat.model = ScriptedModel("ok")
    chat.ask("read", files=[File(name="a", data=data) for data in contents])
    assert notices(chat.messages[0]) == ["partly_read", "no_results", "guessed_encoding"]
    (prompt,), guessed = parts(chat.model.requests[0], UserPromptPart), files_of(chat.messages[0])[2]
    assert "A picture, which was not read" in prompt and "without their results" in prompt
    assert f"guessed to be {guessed['encoding']}." in prompt and f"read as {guessed['encoding']}," in notice_of(guessed)


def test_the_reader_is_told_the_users_language(read):
    with translation.override("pl"):
        assert read("Łyżka,9".encode("cp1250")).text == "Łyżka,9"


def media_of(request):
    return [item for prompt in parts(request, UserPromptPart) for item in prompt if isinstance(item, BinaryContent)]


def test_a_scan_of_forty_pages_reaches_the_model_and_stays_for_the_next_question(chat):
    scan, chat.model = pdf(*[""] * 40), ScriptedModel("ok", "ok")
    chat.ask("read", files=[File(name="scan.pdf", data=scan), File(name="note.txt", data="whole")])
    chat.ask("and the last page?")
    assert [[item.data for item in media_of(request)] for request in chat.model.requests] == [[scan]] * 2
    assert notices(chat.messages[0]) == [None, None]


def test_a_model_gets_the_tiles_of_a_long_image_and_a_generator_may_miss_them(chat, configure):
    chat.model = ScriptedModel("ok")
    chat.ask("look", files=[File(name="page.png", data=image(size=(100, 4000)))])
    assert len(media_of(chat.model.requests[0])) == 3 and "comes as 3 images" in str(chat.model.requests[0])
    assert notices(chat.messages[0]) == [None]

    async def agent(context):
        yield (await context.files[0].aread_image()).media_type

    configure(agent=agent, attachments=True)
    chat.retry()
    assert notices(chat.messages[0]) == ["partly_read"]


def test_a_small_file_with_much_text_counts_by_what_is_stored(upload, configure):
    data = saved(workbook(Sheet=[["x" * 30_000]] * 30).save)
    configure(MAX_STORED_BYTES=10 * len(data))
    with pytest.raises(Refused) as refused:
        upload(data)
    assert refused.value.status == "quota_exceeded"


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


def archive(name, data):
    with zipfile.ZipFile(buffer := BytesIO(), "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr(name, data)
    return buffer.getvalue()


def compound(stream):
    return COMPOUND + bytes(1016) + f"{stream}\0".encode("utf-16-le")


REFUSED = {
    "empty": (lambda: b"", {}, "is empty"),
    "blank": (lambda: b" \r\n", {}, "is empty"),
    "empty Word file": (lambda: saved(docx.Document().save), {}, "is empty. Check that it was saved"),
    "OpenDocument": (lambda: archive("content.xml", "<a/>"), {}, "Save it as .docx"),
    "only NULs": (lambda: bytes(100), {}, "is empty"),
    "program": (lambda: b"MZ\x90\0" + bytes(range(256)) * 8, {}, "type that cannot be read"),
    "archive": (lambda: archive("a.txt", "a"), {}, "Unpack it"),
    "packed log": (lambda: gzip.compress(b"a"), {}, "Unpack it"),
    "Outlook item": (lambda: compound("__properties_version1.0"), {}, "Save it as .eml"),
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
