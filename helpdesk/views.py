from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.cache import never_cache

from helpdesk.access import tickets_for
from helpdesk.models import Article
from helpdesk.offline.rules import EXAMPLES


@login_required
def tickets(request: HttpRequest) -> HttpResponse:
    return render(request, "helpdesk/tickets.html", {"tickets": tickets_for(request.user)})


@never_cache
@login_required
def ticket(request: HttpRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(tickets_for(request.user).prefetch_related("comments__author"), pk=pk)
    return render(
        request, "helpdesk/ticket.html", {"ticket": found, "model": settings.CHAT_MODEL, "examples": EXAMPLES}
    )


def articles(request: HttpRequest) -> HttpResponse:
    return render(request, "helpdesk/articles.html", {"articles": Article.objects.all()})


def article(request: HttpRequest, slug: str) -> HttpResponse:
    return render(request, "helpdesk/article.html", {"article": get_object_or_404(Article, slug=slug)})
