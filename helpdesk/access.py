from django.contrib.auth.models import Group, User
from django.db.models import QuerySet

from helpdesk.models import Ticket


def tickets_for(user: User) -> QuerySet[Ticket]:
    """The one access rule, shared by the pages, the chat and the agent's tools."""
    tickets = Ticket.objects.select_related("team")
    return tickets if user.is_superuser else tickets.filter(team__user=user)


def teams_for(user: User) -> QuerySet[Group]:
    return Group.objects.all() if user.is_superuser else user.groups.all()
