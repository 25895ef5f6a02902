"""Takes a file in: checks it, has it read, and stores it with the forms that were made of it."""

import mimetypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from chat_scopes.conf import conf
from chat_scopes.files import fitting, rejections
from chat_scopes.files.reader_process import Readers
from chat_scopes.files.readers.formats import IMAGE
from chat_scopes.files.readers.job import Facts
from chat_scopes.models import MessageFile, StoredFile, Turn
from chat_scopes.store import allowances, files, storage
from chat_scopes.values.errors import Refused
from chat_scopes.values.file_contents import FORMS, File, clean_name

LIBRARIES = ("anydoc", "chardet", "html_to_markdown", "lxml", "openpyxl", "PIL", "pillow_heif", "pypdfium2", "xlrd")
CHUNK_BYTES = 256 * 1024


def has_readers() -> bool:
    return all(map(find_spec, LIBRARIES))


def from_user(readers: Readers, file: StoredFile, content: IO[bytes], abandoned: Callable[[], bool]) -> None:
    """Complete and save `file`, which has its owner, its scope and its name. Nothing is stored if it is refused."""
    file.name = clean_name(file.name)
    with _received(file, content) as folder:
        if not file.size:
            raise rejections.unusable(file.name, "blank")
        facts = readers.read(folder, file.name, file.owner_id, abandoned)
        _copy_start(folder)
        _store(file, folder, facts)


def from_agent(readers: Readers, turn: Turn, answer_id: int, given: File) -> StoredFile:
    """Any content is taken, since no model has to read it. Only an image is read, so that the answer can show it."""
    conversation = turn.conversation
    file = StoredFile(
        owner_id=turn.actor_id,
        kind=conversation.kind,
        scope_key=conversation.scope_key,
        conversation=conversation,
        name=clean_name(given.name),
        from_agent=True,
    )
    facts = Facts(media_type=given.media_type or mimetypes.guess_type(file.name)[0] or "application/octet-stream")
    with _received(file, BytesIO(given.data)) as folder:
        if IMAGE.match(given.data) and has_readers():
            with suppress(Refused):  # It can still be downloaded.
                facts = readers.read(folder, file.name, file.owner_id)
        _store(file, folder, facts, (turn, answer_id))
    return file


@contextmanager
def _received(file: StoredFile, content: IO[bytes]) -> Iterator[Path]:
    """A temporary folder that holds the content as `original`."""
    with TemporaryDirectory(prefix="chat-scopes-") as folder:
        with Path(folder, "original").open("wb") as original:
            while chunk := content.read(CHUNK_BYTES):
                original.write(chunk)
                if original.tell() > conf().MAX_FILE_BYTES:
                    raise rejections.too_large(file.name)
            file.size = file.counted_size = original.tell()
        _check_room(file)
        yield Path(folder)


def _copy_start(folder: Path) -> None:
    """Each turn needs only the start of a long text, and a remote storage downloads a file whole to give any of it."""
    text, size = folder / "text", fitting.start_bytes()
    if text.exists() and text.stat().st_size > 2 * size:
        with text.open("rb") as whole:
            (folder / "start").write_bytes(whole.read(size))


def _store(file: StoredFile, folder: Path, facts: Facts, given_in: tuple[Turn, int] | None = None) -> None:
    """`given_in` is the turn and the id of its answer, for an agent's file."""
    paths = {form: folder / form for form in FORMS if (folder / form).exists()}
    file.media_type, file.image_type = facts.media_type, facts.image_type
    file.width, file.height, file.pages = facts.width, facts.height, facts.pages
    file.guessed_encoding = facts.guessed_encoding
    file.gap = "guessed_encoding" if facts.guessed_encoding else facts.gap
    # A small workbook can hold far more text than its size suggests.
    file.counted_size = max(file.size, sum(path.stat().st_size for path in paths.values()) // 2)
    with storage.saving(paths, file.owner_id) as saved, allowances.locked(file.owner_id):
        if given_in:
            files.hold_for_file(given_in[0])
        _check_room(file)  # Again under the lock, since other uploads may have ended meanwhile.
        file.forms = {form: {"name": saved[form], "size": path.stat().st_size} for form, path in paths.items()}
        file.save(force_insert=True)
        if given_in:
            MessageFile.objects.create(message_id=given_in[1], file=file)
        storage.keep(saved.values())


def _check_room(file: StoredFile) -> None:
    if files.stored_bytes(file.owner_id) + file.counted_size > conf().MAX_STORED_BYTES:
        raise rejections.no_room(file.name)
