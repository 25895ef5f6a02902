"""What a model gets of images."""

from io import BytesIO

import pillow_heif
import pytest
from PIL import ExifTags, Image

from tests.files.reading import read
from tests.support.documents import image, saved


def tiles(file):
    return [Image.open(BytesIO(file.forms[name])) for n in range(1, 17) if (name := f"tile{n}") in file.forms]


@pytest.mark.parametrize(
    ("media_type", "make", "colour"),
    [
        ("image/png", lambda: image(mode="RGBA", colour=(0, 0, 0, 0)), (255, 255, 255)),
        ("image/png", lambda: image(mode="I;16", colour=32768), (128, 128, 128)),
        ("image/jpeg", lambda: image("JPEG", mode="CMYK", colour=(0, 255, 255, 0)), (255, 0, 0)),
        ("image/gif", lambda: image("GIF"), (255, 0, 0)),
        ("image/bmp", lambda: image("BMP"), (255, 0, 0)),
        ("image/tiff", lambda: image("TIFF", mode="1", colour=1, compression="group4"), (255, 255, 255)),
        ("image/webp", lambda: image("WEBP"), (255, 0, 0)),
        ("image/heic", lambda: saved(pillow_heif.from_pillow(Image.new("RGB", (40, 20), "red")).save), (255, 0, 0)),
    ],
)
def test_each_type_of_image_keeps_its_look(media_type, make, colour):
    file = read(make())
    picture = Image.open(BytesIO(file.forms["image"]))
    assert (file.media_type, picture.size) == (media_type, (40, 20))
    assert picture.getpixel((5, 5)) == pytest.approx(colour, abs=6)


@pytest.mark.parametrize("format", ["PNG", "TIFF", "WEBP"])
def test_a_picture_that_is_stored_sideways_is_upright(format):
    picture, exif = Image.new("RGB", (40, 20), "blue"), Image.Exif()
    picture.paste("red", (0, 0, 20, 20))
    exif[ExifTags.Base.Orientation] = 6
    file = read(saved(picture.save, format, exif=exif))
    upright = Image.open(BytesIO(file.forms["image"]))
    assert upright.size == (file.width, file.height) == (20, 40) and upright.getpixel((15, 5))[0] > 200


def test_a_long_screenshot_is_cut_into_tiles_at_its_own_size():
    picture = Image.new("RGB", (1280, 10_000), "white")
    picture.paste("red", (0, 9999, 1280, 10_000))
    file = read(saved(picture.save, "BMP"))
    assert [tile.size for tile in tiles(file)] == [(1280, 1568)] * 6 + [(1280, 1072)] and not file.gap
    assert tiles(file)[-1].getpixel((0, 1071)) == (255, 0, 0)


@pytest.mark.parametrize(
    ("size", "sizes", "gap"),
    [
        ((2000, 100), [(1568, 100), (512, 100)], ""),
        ((100, 4000), [(76, 1568)] * 2, ""),
        ((100, 9000), [(50, 1568)] * 2, "partly_read"),
    ],
    ids=["wide", "shrunk", "cut"],
)
def test_tiles_stay_within_what_a_request_holds(size, sizes, gap):
    file = read(image(size=size), max_tiles=2)
    assert ([tile.size for tile in tiles(file)], file.gap) == (sizes, gap)


def test_each_page_of_a_tiff_is_an_image_and_an_animation_has_a_gap():
    more = {"save_all": True, "append_images": [Image.new("RGB", (40, 20), "blue")]}
    assert [tile.getpixel((0, 0)) for tile in tiles(read(image("TIFF", **more)))] == [(255, 0, 0), (0, 0, 255)]
    assert read(image("TIFF", **more), max_tiles=1).gap == read(image("GIF", **more)).gap == "partly_read"
