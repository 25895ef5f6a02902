"""Files' rows, and the parts that show them. A file is unsent until a prompt binds it to one conversation."""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any, cast

from django.db.models import F, Sum
from django.urls import NoReverseMatch, get_script_prefix
from django.utils import timezone

from chat_scopes.conf import conf
from chat_scopes.models import Conversation, Message, MessageFile, StoredFile, Turn
from chat_scopes.store import leases, locking, storage
from chat_scopes.store.database import atomic
from chat_scopes.values.addresses import address
from chat_scopes.values.file_contents import Attachment, FileNotice, Stored
from chat_scopes.values.shapes import FilePart

BATCH = 100


def as_part(file: StoredFile) -> FilePart:
    part = {"type": "file", "id": str(file.uuid), "name": file.name, "mediaType": file.media_type, "size": file.size}
    size = {"width": file.width, "height": file.height} if file.width else {}
    encoding = {"encoding": file.guessed_encoding} if file.guessed_encoding else {}
    found: FilePart = with_urls(part | size | encoding)
    return found


def with_urls(part: Any) -> Any:
    """A file part with its addresses as of now, since a site may move its URLs. Any other part is left as it is."""
    if part["type"] != "file":
        return part
    try:
        url = address("download_file", file_id=part["id"])
    except NoReverseMatch:  # A host that uses only the service.
        return {**part, "url": ""}
    url = url.removeprefix(get_script_prefix().rstrip("/"))  # `shapes.SitePath` adds the reader's own.
    return {**part, "url": url} | ({"thumbnailUrl": f"{url}?thumbnail=true"} if "width" in part else {})


def ids_in(parts: Iterable[Any]) -> list[str]:
    return [part["id"] for part in parts if part["type"] == "file"]


def attachments(conversation_id: int, ids: list[str]) -> dict[str, Attachment]:
    rows = StoredFile.objects.filter(conversation_id=conversation_id, uuid__in=ids) if ids else []
    return {str(row.uuid): _attachment(row) for row in rows}


def _attachment(file: StoredFile) -> Attachment:
    stored = Stored(
        open=lambda form: storage.open_file(file.forms[form]["name"]),
        sizes={form: saved["size"] for form, saved in file.forms.items()},
        image_type=file.image_type,
        pages=file.pages,
        gap=cast(FileNotice, file.gap) or None,
        guessed_encoding=file.guessed_encoding,
        refused_by=file.refused_by,
    )
    return Attachment(id=str(file.uuid), name=file.name, media_type=file.media_type, size=file.size, stored=stored)


def stored_bytes(user_id: Any) -> int:
    return StoredFile.objects.filter(owner_id=user_id).aggregate(total=Sum("counted_size"))["total"] or 0


def link(message: Message) -> None:
    """Relate a new prompt to the files among its parts."""
    if ids := ids_in(message.parts):
        keys = StoredFile.objects.filter(uuid__in=ids).values_list("pk", flat=True)
        MessageFile.objects.bulk_create(MessageFile(message=message, file_id=key) for key in keys)


def release(prompt: Message) -> None:
    """Make a withdrawn prompt's files unsent again, so that it can be sent anew. Other prompts keep theirs."""
    links = MessageFile.objects.filter(message=prompt)
    if keys := set(links.values_list("file_id", flat=True)):
        links.delete()
        keys -= set(MessageFile.objects.filter(file_id__in=keys).values_list("file_id", flat=True))
        StoredFile.objects.filter(pk__in=keys).update(conversation=None, unsent_since=timezone.now())


def set_notices(turn: Turn, notices: Mapping[str, FileNotice | None]) -> None:
    """Note on the prompts that a turn answers what the model did not get of their files."""
    linked = MessageFile.objects.filter(file__conversation_id=turn.conversation_id, file__uuid__in=list(notices))
    prompts = Message.objects.filter(pk__in=linked.values("message"), status="complete", position__gte=0).only("parts")
    waiting, changed = dict(notices), []
    for prompt in prompts.order_by("-position"):  # A file that was sent twice is noted on the later prompt.
        parts = [_noted(part, waiting.pop(part["id"])) if part.get("id") in waiting else part for part in prompt.parts]
        if parts != prompt.parts:
            changed.append((prompt.pk, parts))
    if changed:
        with locking.changing(turn.conversation_id) as conversation:
            leases.hold(turn)
            for pk, parts in changed:
                Message.objects.filter(pk=pk).update(parts=parts, version=conversation.version)


def _noted(part: dict[str, Any], notice: FileNotice | None) -> dict[str, Any]:
    return {key: value for key, value in part.items() if key != "notice"} | ({"notice": notice} if notice else {})


def set_refused(turn: Turn, models: Mapping[str, str]) -> None:
    """Note which model has refused each of these files. An empty name says that one has taken it after all."""
    with atomic():
        for file_id, model in models.items():
            StoredFile.objects.filter(conversation_id=turn.conversation_id, uuid=file_id).update(refused_by=model[:200])


def discard_bytes(instance: StoredFile, **kwargs: Any) -> None:
    """Receives `post_delete`, so it covers every way in which a file goes, its user's deletion included."""
    storage.discard([saved["name"] for saved in instance.forms.values()], instance.owner_id)


def hold_for_file(turn: Turn) -> None:
    """Call this before a runner adds a file. Raises `LeaseLost` if the turn has ended.

    On MariaDB the new row locks its conversation, which everyone else locks before the turn. So lock it first.
    """
    Conversation.objects.filter(pk=turn.conversation_id).update(version=F("version"))
    leases.hold(turn)


def delete_abandoned() -> None:
    """Delete the uploads that were never sent."""
    abandoned = StoredFile.objects.filter(unsent_since__lt=timezone.now() - timedelta(hours=conf().UNSENT_FILE_HOURS))
    while keys := list(abandoned.values_list("pk", flat=True)[:BATCH]):
        with atomic():
            # This write locks the rows, so that no prompt takes a file between the check and its deletion.
            abandoned.filter(pk__in=keys).update(size=0)
            abandoned.filter(pk__in=keys).delete()
