"""A tool that gives the user a file."""

from pydantic_ai import FunctionToolset, RunContext

from chat_scopes import File, TurnContext, service

report_tools = FunctionToolset[TurnContext]()


@report_tools.tool
def export_ticket(ctx: RunContext[TurnContext]) -> File:
    """Give the user this ticket and its comments as a text file."""
    ticket = service.check_access(ctx.deps)
    comments = [f"{comment.author.username}: {comment.body}" for comment in ticket.comments.select_related("author")]
    text = "\n\n".join([f"#{ticket.pk} {ticket.title} ({ticket.customer})", ticket.description, *comments])
    return File(name=f"ticket-{ticket.pk}.txt", data=f"{text}\n".encode())
