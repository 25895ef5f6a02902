"""An image becomes new ones, all upright and without metadata: one for models, and a thumbnail.

One that is too long to be legible as a whole, or has several pages, is also cut into tiles.
"""

import math
from collections.abc import Iterator
from itertools import islice

from PIL import ExifTags, Image, ImageOps, ImageSequence
from pillow_heif import register_heif_opener

from .job import Facts, ReaderJob, Unusable

MEDIA_TYPES = {
    "PNG": "image/png",
    "JPEG": "image/jpeg",
    "MPO": "image/jpeg",  # What Pillow calls a phone's JPEG that holds a second picture.
    "GIF": "image/gif",
    "WEBP": "image/webp",
    "HEIF": "image/heic",
    "AVIF": "image/avif",
    "BMP": "image/bmp",
    "TIFF": "image/tiff",
}
ANIMATIONS = ("PNG", "GIF", "WEBP", "AVIF")
# Within the limits of OpenAI, Anthropic and Google. Anthropic's are the lowest: it scales a longer side down to this.
MODEL_SIDE = 1568
MAX_LOSSLESS_BYTES = 600_000
THUMBNAIL_SIDE = 640
SIDEWAYS = (5, 6, 7, 8)  # Values of the EXIF orientation.
LONG = 2.25  # An image is cut if one side is this many times the other. A phone's screen is just below it.
OVERLAP = 80  # In pixels, so that each line of text is whole in one of two tiles.


def read(job: ReaderJob) -> Facts:
    register_heif_opener()
    Image.MAX_IMAGE_PIXELS = None  # The site's own limit applies instead.
    with Image.open(job.path(), formats=[name for name in MEDIA_TYPES if name != "MPO"]) as original:
        format, (width, height) = original.format or "", original.size
        # Pillow gives a TIFF's size as it is when upright.
        if format != "TIFF" and original.getexif().get(ExifTags.Base.Orientation) in SIDEWAYS:
            width, height = height, width
        is_animated = format in ANIMATIONS and getattr(original, "is_animated", False)
        pages = ImageSequence.Iterator(original) if format == "TIFF" else [original]
        pieces = (piece for page in pages for piece in _pieces(page, job))
        tiles = list(islice(pieces, job.max_tiles + 1))
        if format == "TIFF":
            original.seek(0)
        picture = tiles[0] if len(tiles) == 1 else _scaled(original, MODEL_SIDE)
    is_partial = is_animated or len(tiles) > job.max_tiles
    forms = {f"tile{number}": tile for number, tile in enumerate(tiles[: job.max_tiles], 1)} if tiles[1:] else {}
    image_type = _save_for_models({"image": picture, **forms}, job, is_photo=format in ("JPEG", "MPO", "HEIF"))
    picture.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    picture.save(job.path("thumbnail"), "WEBP", quality=80, method=2)
    return Facts(
        media_type=MEDIA_TYPES[format],
        width=width,
        height=height,
        image_type=image_type,
        gap="partly_read" if is_partial else "",
    )


def _pieces(page: Image.Image, job: ReaderJob) -> Iterator[Image.Image]:
    """The page whole, or its tiles from the top or the left."""
    short, long = sorted(page.size)
    if short * long > job.max_pixels:
        raise Unusable("pixels")
    if long <= max(LONG * short, MODEL_SIDE):
        yield _scaled(page, MODEL_SIDE)
        return
    # To fit the tiles that a request can hold, it may shrink to half its size. Past that its end is left out.
    room = job.max_tiles * (MODEL_SIDE - OVERLAP) + OVERLAP
    whole = _scaled(page, math.ceil(min(long * MODEL_SIDE / short, max(room, long / 2))))
    for start in range(0, max(whole.size) - OVERLAP, MODEL_SIDE - OVERLAP):
        left, top = (start, 0) if whole.width > whole.height else (0, start)
        yield whole.crop((left, top, min(left + MODEL_SIDE, whole.width), min(top + MODEL_SIDE, whole.height)))


def _scaled(picture: Image.Image, side: int) -> Image.Image:
    """The current frame's pixels on white, in a new image, which has no metadata."""
    if picture.mode.startswith("I"):  # 16-bit grey, which a plain conversion would clip to white.
        picture = picture.point(lambda value: value / 256).convert("L")
    elif picture.mode in ("1", "P"):  # Pillow scales these by dropping pixels, which makes text illegible.
        picture = picture.convert("RGBA")
    elif picture.format == "TIFF":  # Scaling in place would spoil its other pages.
        picture = picture.copy()
    picture.thumbnail((side, side), Image.Resampling.LANCZOS)
    upright = ImageOps.exif_transpose(picture).convert("RGBA")
    page = Image.new("RGB", upright.size, "white")
    page.paste(upright, mask=upright)
    return page


def _save_for_models(pictures: dict[str, Image.Image], job: ReaderJob, *, is_photo: bool) -> str:
    """PNG keeps a screenshot's text sharp. Local model servers often read only PNG and JPEG."""

    def fits_as_png(form: str) -> bool:
        pictures[form].save(job.path(form), "PNG")
        return job.path(form).stat().st_size <= MAX_LOSSLESS_BYTES

    if not is_photo and all(map(fits_as_png, pictures)):
        return "image/png"
    for form, picture in pictures.items():
        picture.save(job.path(form), "JPEG", quality=85)
    return "image/jpeg"
