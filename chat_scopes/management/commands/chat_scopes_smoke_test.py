from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from chat_scopes.management import smoke_test
from chat_scopes.management.arguments import find_user


class Command(BaseCommand):
    help = "Tries the database, each kind's model, the channel layer, the worker and upkeep, and says what is wrong."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--user", help="The login name of a user, for LLM_FOR and model settings that need one.")
        parser.add_argument(
            "--timeout", type=float, default=30, metavar="SECONDS", help="For each part. 30 by default."
        )

    def handle(self, *args: Any, user: str | None, timeout: float, **options: Any) -> None:
        if not 0 < timeout <= 3600:
            raise CommandError("--timeout takes a number of seconds above 0, up to 3600.")
        failed = []
        for finding in smoke_test.run(find_user(user) if user else None, timeout):
            self.stdout.write(f"{finding.verdict:<8}{finding.part}: {finding.detail}")
            if finding.verdict == "failed":
                failed.append(finding.part)
        if failed:
            raise CommandError(f"Failed: {', '.join(failed)}.")
