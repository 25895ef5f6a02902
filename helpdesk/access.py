from django.contrib.auth.models import User
from django.db.models import QuerySet

from helpdesk.models import Ticket


def tickets_for(user: User) -> QuerySet[Ticket]:
    """The one access rule, shared by the pages, the chat and the agent's tools."""
    tickets = Ticket.objects.select_related("team")
    return tickets if user.is_superuser else tickets.filter(team__user=user)
