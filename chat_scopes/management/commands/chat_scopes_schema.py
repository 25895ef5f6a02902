import json
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from chat_scopes.transports import schema
from chat_scopes.values.addresses import address


class Command(BaseCommand):
    help = "Prints OpenAPI for the REST routes, or JSON Schema for the socket's frames."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("document", choices=["openapi", "frames"])

    def handle(self, *args: Any, document: str, **options: Any) -> None:
        made = schema.frames() if document == "frames" else schema.openapi(f"{address('home')}api")
        self.stdout.write(json.dumps(made, indent=1))
