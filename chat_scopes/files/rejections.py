"""Why a file is turned down. Each sentence names the file, the cause and, where there is one, the remedy."""

from django.template.defaultfilters import filesizeformat
from django.utils.translation import gettext as _

from chat_scopes.conf import conf
from chat_scopes.values.errors import Refused, unavailable


def too_large(name: str | None = None) -> Refused:
    """Without a name, for a request that is refused before it is read."""
    values = {"name": name, "size": filesizeformat(conf().MAX_FILE_BYTES)}
    if name:
        return Refused(
            "too_large", _("“%(name)s” is too large. A file can have at most %(size)s.") % values, field="file"
        )
    return Refused("too_large", _("A file can have at most %(size)s.") % values, field="file")


def no_room(name: str) -> Refused:
    sentence = _("There is no room for “%(name)s”. Your files can take %(size)s in all. Delete a chat that has files.")
    values = {"name": name, "size": filesizeformat(conf().MAX_STORED_BYTES)}
    return Refused("quota_exceeded", sentence % values, field="file")


def busy(name: str) -> Refused:
    sentence = _("Too many files are waiting to be read. Attach “%(name)s” again in a moment.")
    return Refused("rate_limited", sentence % {"name": name}, field="file")


def abandoned() -> Refused:
    """For an upload whose client has disconnected, so its message is never shown."""
    return Refused("conflict", unavailable().untranslated, cause="the client has gone")


def unusable(name: str, cause: str) -> Refused:
    """`cause` is one of the readers', or "slow"."""
    settings = conf()
    values = {
        "name": name,
        "megapixels": f"{settings.MAX_IMAGE_PIXELS / 1e6:g}",
        "pages": settings.MAX_FILE_PAGES,
        "size": filesizeformat(settings.MAX_UNPACKED_BYTES),
        "seconds": f"{settings.MAX_READER_SECONDS:g}",
    }
    unusable = {
        "blank": _("“%(name)s” is empty. Check that it was saved, and attach it again."),
        "damaged": _("“%(name)s” is damaged or incomplete. Save it again."),
        "locked": _("“%(name)s” is protected by a password. Save a copy without one."),
        "archive": _("“%(name)s” is an archive. Unpack it, and attach the files in it."),
        "outlook": _("“%(name)s” is an Outlook item, which cannot be read. Save it as .eml, or print it to a PDF."),
        "other_office": _("“%(name)s” is in an Office format that cannot be read. Save it as .docx, .xlsx or .pptx."),
        "unknown": _("“%(name)s” is of a type that cannot be read. Attach text, an image, a PDF or an Office file."),
    }
    past_a_limit = {
        "pixels": _("“%(name)s” is too large. An image can have at most %(megapixels)s megapixels."),
        "pages": _("“%(name)s” is too long. A document can have at most %(pages)s pages."),
        "unpacked": _("“%(name)s” is too large. Unpacked, a file can have at most %(size)s."),
        "memory": _("“%(name)s” takes too much memory to read. Attach a part of it."),
        "slow": _("“%(name)s” could not be read in %(seconds)s seconds. Attach a part of it."),
    }
    if cause in unusable:
        return Refused("invalid_message", unusable[cause] % values, field="file")
    return Refused("too_large", past_a_limit[cause] % values, field="file")
