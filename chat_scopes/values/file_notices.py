"""What a reader is told of a file that the model did not get whole, in the element, the admin and an export."""

from django.utils.translation import gettext_lazy as _

from chat_scopes.values.shapes import FilePart

NOTICES = {
    "not_seen": _("The model could not see “%(name)s”."),
    "shortened": _("“%(name)s” is long, so the model was given only its start."),
    "no_text": _("“%(name)s” has no text, and the model could not see its pages. It may be a scan."),
}


def notice_of(file: FilePart) -> str:
    return NOTICES.get(file.get("notice", ""), "") % {"name": file["name"]}
