"""Uploading a file, sending it with a prompt, and getting it back."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import IO, Any
from uuid import UUID

from django.db.models import Model, Q
from django.utils import timezone
from django.utils.translation import gettext as _

from chat_scopes.conf import conf
from chat_scopes.files import uploads
from chat_scopes.models import StoredFile
from chat_scopes.policy import roles, scopes, users
from chat_scopes.runtime import process
from chat_scopes.service.access import ScopeRef
from chat_scopes.service.starting import Start
from chat_scopes.store import database, files, storage
from chat_scopes.values.errors import Refused, denied, unavailable
from chat_scopes.values.file_contents import Form
from chat_scopes.values.searchable import folded_fields
from chat_scopes.values.shapes import FileInfo

logger = logging.getLogger("chat_scopes")

FileId = UUID | str


@dataclass(frozen=True, kw_only=True)
class Download:
    """The caller closes `content`. `is_image` holds only for what a reader has decoded as a raster image."""

    name: str
    media_type: str
    size: int
    is_image: bool
    content: IO[bytes]


def upload(
    user: Any, name: str, data: bytes | IO[bytes], *, scope: Model | None = None, kind: str | None = None
) -> FileInfo:
    """Check and store a file, for a prompt about this scope. Pass its `id` to `send` or `edit`."""
    if scope is None and not scopes.is_objectless(kind):
        raise Refused("scope_required", _("Say which object or conversation this is about."))
    wired = scopes.kind_of(scope, kind)
    return receive(
        user,
        ScopeRef(wired.name, wired.key(scopes.key_of(scope))),
        name,
        BytesIO(data) if isinstance(data, bytes) else data,
    )


def receive(
    user: Any, about: ScopeRef, name: str, content: IO[bytes], abandoned: Callable[[], bool] = lambda: False
) -> FileInfo:
    """`upload`, for a transport. `abandoned` says whether its client has gone."""
    owner = users.actor(user)
    scope = scopes.reach(owner, about.kind, about.key)
    _check_allowed(about.kind)
    file = StoredFile(
        owner=owner, kind=about.kind, scope_key=scopes.key_of(scope), name=name, unsent_since=timezone.now()
    )
    uploads.from_user(process.current().pools.readers, file, content, abandoned)
    return FileInfo.model_validate(files.as_part(file))


def download(user: Any, file_id: FileId, *, thumbnail: bool = False) -> Download:
    """A file that was sent with a prompt is for all members. Any other is its owner's alone."""
    reader = users.checked(user)
    for_reader = Q(owner=reader.user.pk) | Q(from_agent=False, conversation__isnull=False)
    file = StoredFile.objects.filter(for_reader, uuid=_uuid(file_id)).select_related("conversation").first()
    if file is None:
        raise denied()
    if file.conversation:
        roles.require(roles.role_in(reader.user, file.conversation), "reader")
    scopes.reach(reader.user, file.kind, file.scope_key)
    return open_stored(file, thumbnail=thumbnail)


def open_stored(file: StoredFile, *, thumbnail: bool = False) -> Download:
    """For a caller that has checked access itself."""
    form: Form = "thumbnail" if thumbnail else "original"
    if form not in file.forms:
        raise denied()
    try:
        with database.owning_connections():  # The admin's view calls this too.
            content = storage.fetch(file.forms[form]["name"])
    except Exception as error:  # Each storage has its own errors.
        logger.error("a file could not be read from the storage: id=%s %r", file.uuid, error)
        raise (denied() if isinstance(error, FileNotFoundError) else unavailable()) from error
    return Download(
        name=file.name,
        media_type="image/webp" if thumbnail else file.media_type,
        size=file.forms[form]["size"],
        is_image=bool(file.image_type),
        content=content,
    )


def discard(user: Any, file_id: FileId) -> None:
    """Delete an upload that was not sent. Like any deletion, it needs only ownership."""
    unsent = StoredFile.objects.filter(pk=_owned(users.actor(user), file_id).pk, conversation=None)
    with database.atomic():
        if not unsent.update(size=0):  # This locks the row, so that no prompt takes the file meanwhile.
            raise Refused("conflict", _("That file was sent, and is deleted with its chat."))
        unsent.delete()


def attach(start: Start, fields: dict[str, Any], file_ids: Sequence[FileId]) -> dict[str, Any]:
    """Bind the actor's files to the conversation, and return the prompt's fields with a part for each."""
    if not file_ids:
        return fields
    if len(file_ids) > conf().MAX_FILES_PER_MESSAGE:
        raise too_many()
    conversation = start.conversation
    ids = list(dict.fromkeys(map(_uuid, file_ids)))
    own = StoredFile.objects.filter(
        uuid__in=ids,
        owner_id=start.grant.user.pk,
        kind=conversation.kind,
        scope_key=conversation.scope_key,
        from_agent=False,
    )
    own.filter(conversation=None).update(conversation=conversation, unsent_since=None)
    found = {file.uuid: file for file in own}
    if len(found) < len(ids):
        raise denied()
    _check_allowed(conversation.kind)
    for file in found.values():
        if file.conversation_id != conversation.pk:
            sentence = _("“%(name)s” was sent in another chat. Attach it again.") % {"name": file.name}
            raise Refused("conflict", sentence, field="files")
    parts = [*fields["parts"], *(files.as_part(found[key]) for key in ids)]
    return {**fields, "parts": parts, **folded_fields("user", parts)}


def too_many() -> Refused:
    sentence = _("A message can have at most %(count)d files.") % {"count": conf().MAX_FILES_PER_MESSAGE}
    return Refused("too_large", sentence, field="files")


def _check_allowed(kind: str) -> None:
    if not scopes.get_kind(kind).settings.ATTACHMENTS:
        raise Refused("access_denied", _("This chat takes no files."))


def _owned(owner: Any, file_id: FileId) -> StoredFile:
    file = StoredFile.objects.filter(uuid=_uuid(file_id), owner_id=owner.pk).first()
    if file is None:
        raise denied()
    return file


def _uuid(file_id: FileId) -> UUID:
    try:
        return UUID(str(file_id))
    except ValueError:
        raise denied() from None
