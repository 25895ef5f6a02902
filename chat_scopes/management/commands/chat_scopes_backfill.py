from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from chat_scopes.conf import conf
from chat_scopes.management import backfill


class Command(BaseCommand):
    help = "Fills in the account of the conversations and usage rows that have none and, if asked, missing costs."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--without-object", action="store_true", help="Call ACCOUNT with None for usage of a deleted object."
        )
        parser.add_argument("--costs", action="store_true", help="Price the usage rows that have no cost.")

    def handle(self, *args: Any, without_object: bool, costs: bool, **options: Any) -> None:
        if not (conf().ACCOUNT or costs):
            raise CommandError("CHAT_SCOPES['ACCOUNT'] is not set, so there is no account to fill in.")
        outcomes = {}
        if conf().ACCOUNT:
            outcomes["Accounts of conversations"] = backfill.conversation_accounts()
            outcomes["Accounts of usage rows"] = backfill.usage_accounts(without_object=without_object)
        if costs:
            outcomes["Costs"] = backfill.costs()
        if options["verbosity"]:
            for what, (filled, left) in outcomes.items():
                self.stdout.write(f"{what}: {filled} filled in, {left} still missing.")
