"""What the offline model does in the chat about no object."""

import re

from helpdesk.offline.rules import Call, Script, linked, plain


def list_tickets(prompt: str) -> Script:
    status = named[1].lower() if (named := re.search(r"\b(waiting|closed)\b", prompt, re.I)) else "open"
    tickets = yield Call("list_tickets", {"status": status})
    tickets.sort(key=lambda ticket: ticket["priority"] != "urgent")
    rows = [f"- {linked(t)} (**urgent**)" if t["priority"] == "urgent" else f"- {linked(t)}" for t in tickets]
    return "\n".join([f"These tickets are {status}:\n", *rows]) if rows else f"No ticket of yours is {status}."


def find_article(prompt: str) -> Script:
    found = yield Call("search_articles", {"query": prompt})
    if not found:
        return "No help article matches. I am a rule-based stand-in, and can only list tickets and find articles."
    article = yield Call("read_article", {"slug": found[0]["slug"]})
    return f"See [{plain(article['title'])}]({article['url']}). {article['summary']}"


def script_for(prompt: str) -> Script:
    return (list_tickets if re.search(r"\b(tickets?|urgent)\b", prompt, re.I) else find_article)(prompt)
