import os
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from chat_scopes import service
from chat_scopes.management.arguments import add_user_arguments, find_user


class Command(BaseCommand):
    help = "Writes a ZIP archive of all that the chat holds on a user, who may be inactive."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_user_arguments(parser)
        parser.add_argument("archive", type=Path, help="The file to create.")
        parser.add_argument(
            "--internal",
            action="store_true",
            help="Add the model's own history, summaries and tracebacks. Read them before you hand them over.",
        )

    def handle(self, *args: Any, user: str, pk: bool, archive: Path, internal: bool, **options: Any) -> None:
        found = find_user(user, by_pk=pk)
        try:  # Only its owner may read it.
            descriptor = os.open(archive, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        except OSError as error:
            raise CommandError(f"Cannot create {archive}: {error.strerror}.") from None
        try:
            with open(descriptor, "wb") as target:
                exported = service.export_user(found, target, internal=internal)
        except BaseException:  # What was written so far would pass for a whole export.
            os.unlink(archive)
            raise
        if options["verbosity"]:
            self.stdout.write(f"Wrote {archive}. Conversations: {exported.conversations}. Files: {exported.files}.")
        if exported.missing_files:
            self.stderr.write(f"Files that the storage has lost: {exported.missing_files}. See files.json.")
