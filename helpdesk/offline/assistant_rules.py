"""What the offline model does in the chat about no object."""

import re

from helpdesk.offline.rules import CHART, TRIAGE, Call, Script, chart, plain, tickets_sql, triage


def list_tickets(prompt: str) -> Script:
    rows = (yield Call("query_data", {"sql": tickets_sql(prompt)}))["rows"]
    urgent = sum(priority == "urgent" for _id, _title, priority in rows)
    return f"Tickets found: {len(rows)}, with {urgent} urgent." if rows else "You have no such ticket."


def find_article(prompt: str) -> Script:
    found = yield Call("search_articles", {"query": prompt})
    if not found:
        return "No help article matches. I am a rule-based stand-in, and know only tickets and articles."
    article = yield Call("read_article", {"slug": found[0]["slug"]})
    return f"See [{plain(article['title'])}]({article['url']}). {article['summary']}"


RULES = {TRIAGE: triage, CHART: chart, r"\b(tickets?|urgent)\b": list_tickets}


def script_for(prompt: str) -> Script:
    return next((rule for pattern, rule in RULES.items() if re.search(pattern, prompt, re.I)), find_article)(prompt)
