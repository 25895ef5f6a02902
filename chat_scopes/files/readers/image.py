"""An image becomes two new ones, both upright and without metadata: one for models, and a thumbnail."""

from PIL import ExifTags, Image, ImageOps
from pillow_heif import register_heif_opener

from .job import Facts, Job, Unusable

MEDIA_TYPES = {
    "PNG": "image/png",
    "JPEG": "image/jpeg",
    "MPO": "image/jpeg",  # What Pillow calls a phone's JPEG that holds a second picture.
    "GIF": "image/gif",
    "WEBP": "image/webp",
    "HEIF": "image/heic",
    "AVIF": "image/avif",
}
# Within the limits of OpenAI, Anthropic and Google. Anthropic's are the lowest: it scales a longer side down to this.
MODEL_SIDE = 1568
MAX_LOSSLESS_BYTES = 600_000
THUMBNAIL_SIDE = 640
SIDEWAYS = (5, 6, 7, 8)  # Values of the EXIF orientation.


def read(job: Job) -> Facts:
    register_heif_opener()
    Image.MAX_IMAGE_PIXELS = None  # The site's own limit applies instead.
    with Image.open(job.path(), formats=[name for name in MEDIA_TYPES if name != "MPO"]) as original:
        width, height = original.size
        if width * height > job.max_pixels:
            raise Unusable("pixels")
        if original.getexif().get(ExifTags.Base.Orientation) in SIDEWAYS:
            width, height = height, width
        media_type, picture = MEDIA_TYPES[original.format or ""], _scaled(original)
    image_type = _save_for_models(picture, job, is_photo=media_type in ("image/jpeg", "image/heic"))
    picture.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    picture.save(job.path("thumbnail"), "WEBP", quality=80, method=2)
    return Facts(media_type=media_type, width=width, height=height, image_type=image_type)


def _scaled(picture: Image.Image) -> Image.Image:
    """The first frame's pixels on white, in a new image, which has no metadata."""
    if picture.mode.startswith("I"):  # 16-bit grey, which a plain conversion would clip to white.
        picture = picture.point(lambda value: value / 256).convert("L")
    elif picture.mode in ("1", "P"):  # Pillow scales these by dropping pixels, which makes text illegible.
        picture = picture.convert("RGBA")
    picture.thumbnail((MODEL_SIDE, MODEL_SIDE), Image.Resampling.LANCZOS)
    upright = ImageOps.exif_transpose(picture).convert("RGBA")
    page = Image.new("RGB", upright.size, "white")
    page.paste(upright, mask=upright)
    return page


def _save_for_models(picture: Image.Image, job: Job, *, is_photo: bool) -> str:
    """PNG keeps a screenshot's text sharp. Local model servers often read only PNG and JPEG."""
    path = job.path("image")
    if not is_photo:
        picture.save(path, "PNG")
        if path.stat().st_size <= MAX_LOSSLESS_BYTES:
            return "image/png"
    picture.save(path, "JPEG", quality=85)
    return "image/jpeg"
