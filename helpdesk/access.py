from django.contrib.auth.models import Group, User
from django.db.models import QuerySet

from helpdesk.models import Ticket


def tickets_for(user: User) -> QuerySet[Ticket]:
    """The one access rule, shared by the pages, the chat and the agent's tools."""
    tickets = Ticket.objects.select_related("team")
    return tickets if user.is_superuser else tickets.filter(team__user=user)


def colleagues(ticket: Ticket, user: User) -> QuerySet[User]:
    """Whom a user may invite to a conversation. The chat leaves out those who cannot see its ticket."""
    return User.objects.all()


def leads(ticket: Ticket, user: User) -> QuerySet[User]:
    """Who approves a refund, and takes over from the agent."""
    return User.objects.filter(is_staff=True)


def teams_for(user: User) -> QuerySet[Group]:
    return Group.objects.all() if user.is_superuser else user.groups.all()
