from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from chat_scopes import service
from chat_scopes.management.arguments import add_user_arguments, find_user


class Command(BaseCommand):
    help = "Deletes a user's conversations, tasks and files, and takes their name off their usage. The user stays."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_user_arguments(parser)
        parser.add_argument("--noinput", "--no-input", action="store_false", dest="interactive", help="Do not ask.")

    def handle(self, *args: Any, user: str, pk: bool, interactive: bool, **options: Any) -> None:
        found = find_user(user, by_pk=pk)
        if interactive and not _confirmed(found.get_username()):
            raise CommandError("Nothing was erased. Answer 'yes', or pass --noinput.")
        erased = service.erase_user(found)
        if erased.pending_files:
            raise CommandError(
                f"The conversations are gone. Files that the storage has yet to delete: {erased.pending_files}. It has "
                "failed, or this process does not see them. Upkeep tries again. Repeat this command to check."
            )
        if options["verbosity"]:
            self.stdout.write(f"Erased. Conversations: {erased.conversations}. Files: {erased.files}.")


def _confirmed(name: str) -> bool:
    try:
        answer = input(f"Erase every conversation and file of {name}? This cannot be undone. Type 'yes' to go on: ")
    except EOFError:
        return False
    return answer.strip().lower() == "yes"
