import os
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth.models import Group, User
from django.core.management import BaseCommand
from django.db import transaction
from django.utils import timezone

from helpdesk.models import Article, Ticket
from helpdesk.samples import ACCOUNTS, ARTICLES, TICKETS


class Command(BaseCommand):
    help = "Loads the sample accounts, tickets and articles into an empty help desk, and prints the logins."

    def handle(self, *args: Any, **options: Any) -> None:
        with transaction.atomic():
            is_empty = not Group.objects.exists()
            self.add_missing_accounts()
            if is_empty:
                self.load()
        self.stdout.write(f"\nThe help desk: http://127.0.0.1:{os.environ.get('PORT', 8000)}/\n\n")
        for account in ACCOUNTS:
            self.stdout.write(f"  {account.name:5} / {account.password}   {account.access}")
        self.stdout.write(f"\nModel: {settings.CHAT_MODEL or 'offline rules (set CHAT_MODEL for a real one)'}\n\n")

    def add_missing_accounts(self) -> None:
        for name in sorted({ticket["team"] for ticket in TICKETS}):
            Group.objects.get_or_create(name=name)
        for account in ACCOUNTS:
            if not User.objects.filter(username=account.name).exists():
                flags = {"is_staff": account.is_lead or account.is_admin, "is_superuser": account.is_admin}
                user = User.objects.create_user(
                    account.name, None, account.password, first_name=account.name.title(), **flags
                )
                user.groups.set(Group.objects.filter(name__in=account.teams))

    def load(self) -> None:
        teams, users = Group.objects.in_bulk(field_name="name"), User.objects.in_bulk(field_name="username")
        for age, sample in enumerate(TICKETS):
            updated = timezone.now() - timedelta(hours=1 + 7 * age)
            fields = {**sample, "team": teams[sample["team"]], "updated_at": updated}
            comments = fields.pop("comments", [])
            ticket = Ticket.objects.create(**fields)
            for earlier, (author, body) in enumerate(reversed(comments)):
                ticket.comments.create(author=users[author], body=body, created_at=updated - timedelta(hours=earlier))
        Article.objects.bulk_create(Article(**{**sample, "steps": "\n".join(sample["steps"])}) for sample in ARTICLES)
