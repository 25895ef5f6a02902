"""The agent's tools. Each acts as the signed-in user, and those that write reach only the conversation's ticket."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, TypeVar

from django.db import transaction
from django.utils import timezone
from pydantic import PositiveInt, StringConstraints
from pydantic_ai import FunctionToolset, ModelRetry, RunContext

from chat_scopes import Cited, Source, TurnContext, service
from helpdesk.access import tickets_for
from helpdesk.models import Article, Ticket

Context = RunContext[TurnContext]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Row = TypeVar("Row", Ticket, Article)

FILLER = {"the", "and", "for", "with", "after", "from", "not", "how", "about", "our", "are", "was", "has", "can"}

desk_tools = FunctionToolset[TurnContext]()


@desk_tools.tool
def read_ticket(ctx: Context, number: int | None = None) -> dict[str, Any]:
    """Read a ticket with its comments.

    Args:
        number: Another ticket's number. Leave it out for the ticket of this conversation.
    """
    ticket = tickets_for(ctx.deps.user).filter(pk=ctx.deps.scope.pk if number is None else number).first()
    if ticket is None:
        raise ModelRetry("There is no such ticket, or the user may not see it.")
    comments = [{"author": c.author.username, "body": c.body} for c in ticket.comments.select_related("author")]
    return {**brief(ticket), "description": ticket.description, "team": ticket.team.name, "comments": comments}


@desk_tools.tool
def read_selected_comment(ctx: Context) -> dict[str, Any]:
    """Read the comment that the user has picked on the page, and means by "this comment"."""
    picked = ctx.deps.page.get("comment")  # The user's own input, so it is looked up only in this ticket.
    comment = ctx.deps.scope.comments.filter(pk=picked).first() if isinstance(picked, int) else None
    if comment is None:
        raise ModelRetry("The user has picked no comment.")
    return {"author": comment.author.username, "body": comment.body}


@desk_tools.tool
def search_tickets(ctx: Context, query: Text) -> list[dict[str, Any]]:
    """Find other tickets by keywords."""
    others = tickets_for(ctx.deps.user).exclude(pk=ctx.deps.scope.pk)
    return [brief(ticket) for ticket in best_matches(others, query, ["title", "description", "customer"])]


@desk_tools.tool_plain
def search_articles(query: Text) -> Cited:
    """Find help articles by keywords."""
    found = best_matches(Article.objects.all(), query, ["title", "summary"])
    return Cited(
        [teaser(article) for article in found],
        sources=[Source(url=article.get_absolute_url(), title=article.title, provenance="search") for article in found],
    )


@desk_tools.tool_plain
def read_article(slug: str) -> Cited:
    """Read a help article that search_articles found."""
    article = Article.objects.filter(slug=slug).first()
    if article is None:
        raise ModelRetry("There is no article with that slug. Call search_articles first.")
    return Cited(
        {**teaser(article), "steps": article.steps.splitlines()},
        sources=[Source(url=article.get_absolute_url(), title=article.title, provenance="page")],
    )


@desk_tools.tool
def add_comment(ctx: Context, body: Text) -> dict[str, Any]:
    """Add an internal comment to this ticket."""
    return record(ctx.deps, body)


@desk_tools.tool
def set_priority(ctx: Context, priority: Ticket.Priority) -> dict[str, Any]:
    """Change this ticket's priority. If the user has not said to what, ask them."""
    return record(ctx.deps, f"Priority set to {priority}.", priority=priority)


@desk_tools.tool(requires_approval=True)
def close_ticket(ctx: Context, resolution: Text) -> dict[str, Any]:
    """Close this ticket, with a sentence on how it was resolved."""
    return record(ctx.deps, f"Closed: {resolution}", status=Ticket.Status.CLOSED)


@desk_tools.tool
def refund(ctx: Context, dollars: PositiveInt, reason: Text) -> dict[str, Any]:
    """Refund this ticket's customer. A team lead has to approve it."""
    return record(ctx.deps, f"Refunded ${dollars}: {reason}")


@transaction.atomic
def record(turn: TurnContext, comment: str, **changes: str) -> dict[str, Any]:
    ticket = service.check_access(turn)  # The user may have lost the ticket since the turn began.
    Ticket.objects.filter(pk=ticket.pk).update(updated_at=timezone.now(), **changes)
    added = ticket.comments.create(author=turn.user, body=comment, by_agent=True)
    ticket.refresh_from_db()
    return {**brief(ticket), "comment": added.pk}


def brief(ticket: Ticket) -> dict[str, Any]:
    return {
        "number": ticket.pk,
        "url": ticket.get_absolute_url(),
        "title": ticket.title,
        "customer": ticket.customer,
        "status": ticket.status,
        "priority": ticket.priority,
    }


def teaser(article: Article) -> dict[str, Any]:
    return {"slug": article.slug, "url": article.get_absolute_url(), "title": article.title, "summary": article.summary}


def best_matches(rows: Iterable[Row], query: str, fields: list[str]) -> list[Row]:
    """Ranks in Python, which suits a handful of sample rows on any database."""
    wanted = keywords(query)
    scores = {row: len(wanted & keywords(" ".join(getattr(row, field) for field in fields))) for row in rows}
    return sorted((row for row in scores if scores[row]), key=scores.__getitem__, reverse=True)[:3]


def keywords(text: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall(r"\w{3,}", text.lower()) if word not in FILLER}
