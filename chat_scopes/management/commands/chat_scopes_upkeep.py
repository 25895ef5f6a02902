from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from chat_scopes.upkeep import rounds


class Command(BaseCommand):
    help = "Recovers the turns of dead processes, fires due tasks, deletes unused files and, if asked, idle chats."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--prune-days", type=int, metavar="N", help="Delete conversations idle for N days.")

    def handle(self, *args: Any, prune_days: int | None, **options: Any) -> None:
        if prune_days is not None and not 1 <= prune_days <= 36_500:
            raise CommandError("--prune-days takes a number from 1 to 36500.")
        turns, tasks = rounds.run()
        pruned = rounds.prune(prune_days) if prune_days else 0
        pruned += rounds.clean_up()
        if options["verbosity"]:
            self.stdout.write(f"Turns recovered: {turns}. Tasks due: {tasks}. Conversations pruned: {pruned}.")
