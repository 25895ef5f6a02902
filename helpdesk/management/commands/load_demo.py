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
        if not Group.objects.exists():
            self.load()
        self.stdout.write(f"\nThe help desk: http://127.0.0.1:{os.environ.get('PORT', 8000)}/\n\n")
        for account in ACCOUNTS:
            self.stdout.write(f"  {account.name:5} / {account.password}   {account.access}")
        self.stdout.write(f"\nModel: {settings.CHAT_MODEL or 'offline rules (set CHAT_MODEL for a real one)'}\n\n")

    @transaction.atomic
    def load(self) -> None:
        teams = {name: Group.objects.create(name=name) for name in sorted({ticket["team"] for ticket in TICKETS})}
        users = {}
        for account in ACCOUNTS:
            create = User.objects.create_superuser if account.is_admin else User.objects.create_user
            users[account.name] = create(account.name, password=account.password)
            users[account.name].groups.set(teams[name] for name in account.teams)
        for age, sample in enumerate(TICKETS):
            updated = timezone.now() - timedelta(hours=1 + 7 * age)
            fields = {**sample, "team": teams[sample["team"]], "updated_at": updated}
            comments = fields.pop("comments", [])
            ticket = Ticket.objects.create(**fields)
            for earlier, (author, body) in enumerate(reversed(comments)):
                ticket.comments.create(author=users[author], body=body, created_at=updated - timedelta(hours=earlier))
        Article.objects.bulk_create(Article(**{**sample, "steps": "\n".join(sample["steps"])}) for sample in ARTICLES)
