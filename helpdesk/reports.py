"""Tools that give the user a file: a ticket to download, and a chart that shows in the answer."""

from collections import Counter
from io import BytesIO

from PIL import Image, ImageDraw
from pydantic_ai import FunctionToolset, RunContext

from chat_scopes import File, TurnContext, service
from helpdesk.access import tickets_for
from helpdesk.models import Ticket

CHART_WIDTH, ROW_HEIGHT, LABEL_WIDTH, MARGIN = 640, 52, 130, 24

report_tools = FunctionToolset[TurnContext]()


@report_tools.tool
def export_ticket(ctx: RunContext[TurnContext]) -> File:
    """Give the user this ticket and its comments as a text file."""
    ticket = service.check_access(ctx.deps)
    comments = [f"{comment.author.username}: {comment.body}" for comment in ticket.comments.select_related("author")]
    text = "\n\n".join([f"#{ticket.pk} {ticket.title} ({ticket.customer})", ticket.description, *comments])
    return File(name=f"ticket-{ticket.pk}.txt", data=f"{text}\n".encode())


@report_tools.tool
def chart_tickets(ctx: RunContext[TurnContext]) -> dict[str, object]:
    """Show the user a bar chart of their tickets by status."""
    found = Counter(ticket.status for ticket in tickets_for(ctx.deps.user))
    counts = {str(status.label): found[status] for status in Ticket.Status}
    return {"counts": counts, "chart": File(name="tickets-by-status.png", data=bar_chart(counts))}


def bar_chart(counts: dict[str, int]) -> bytes:
    image = Image.new("RGB", (CHART_WIDTH, ROW_HEIGHT * len(counts) + 2 * MARGIN), "white")
    draw = ImageDraw.Draw(image)
    unit = (CHART_WIDTH - LABEL_WIDTH - 3 * MARGIN) / max(1, *counts.values())
    for row, (label, count) in enumerate(counts.items()):
        middle, end = MARGIN + ROW_HEIGHT * (row + 0.5), LABEL_WIDTH + unit * count
        draw.text((MARGIN, middle), label, fill="black", anchor="lm", font_size=18)
        draw.rectangle((LABEL_WIDTH, middle - 16, end, middle + 16), fill="#0b6b53")
        draw.text((end + 10, middle), str(count), fill="black", anchor="lm", font_size=18)
    image.save(png := BytesIO(), "PNG")
    return png.getvalue()
