from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from chat_scopes.management import kind_moves


class Command(BaseCommand):
    help = "Moves the conversations, files and usage of a renamed kind to its new name."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("old", help="The kind's name until now.")
        parser.add_argument("new", help="Its name in SCOPES.")

    def handle(self, *args: Any, old: str, new: str, **options: Any) -> None:
        try:
            moved = kind_moves.move(old, new)
        except kind_moves.CannotMove as error:
            raise CommandError(error) from None
        if options["verbosity"]:
            counts = f"Conversations: {moved.conversations}. Files: {moved.files}. Usage rows: {moved.usage_rows}."
            self.stdout.write(f"Moved {old} to {new}. {counts}")
