"""What the offline model does. A script yields tool calls, receives their results and returns the answer."""

import re
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from datetime import timedelta
from types import UnionType
from typing import Any

from django.utils import timezone

from helpdesk.offline.attachments import Attached, files_in

EXAMPLES = [
    "Summarise this ticket",
    "How do I fix this?",
    "Find similar tickets",
    "Comment: I called the customer",
    "Change the priority",
    "Close this ticket: the fix is live",
    "Refund $240: charged twice",
    "I want to talk to a person",
    "Check this ticket every weekday at 9",
    "List my tasks",
    "Export this ticket",
    "Chart my tickets by priority",
    "Make all open tickets urgent",
]
LINES_QUOTED = 5
CHART = r"\b(chart|graph|plot)\b"
TRIAGE = r"\b(make|mark|set)\b.*\btickets\b.*\b(low|normal|urgent)\b"


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: dict[str, Any] = field(default_factory=dict)
    returns: type | UnionType = dict | list


Script = Generator[Call, Any, str]


def summarise(prompt: str) -> Script:
    number = re.search(r"#(\d{1,9})\b", prompt)
    ticket = yield Call("read_ticket", {"number": int(number[1])} if number else {})
    comments = "\n".join(f"- **{c['author']}**: {plain(c['body'])}" for c in ticket["comments"])
    return f"**{plain(ticket['customer'])}** reports: {plain(ticket['description'])}\n\n" + (
        f"The comments so far:\n\n{comments}" if comments else "Nobody has commented yet."
    )


def advise(prompt: str) -> Script:
    ticket = yield Call("read_ticket")
    found = yield Call("search_articles", {"query": f"{ticket['title']} {prompt}"})
    if not found:
        return "No help article matches this ticket."
    article = yield Call("read_article", {"slug": found[0]["slug"]})
    steps = "\n".join(f"{n}. {step}" for n, step in enumerate(article["steps"], 1))
    return (
        f"The closest help article is [{plain(article['title'])}]({article['url']}). {article['summary']}\n\n"
        f"{steps}\n\nOnce {plain(ticket['customer'])} confirms the fix, I can close the ticket."
    )


def search(prompt: str) -> Script:
    query = after(r"\b(?:for|about)\b", prompt) or (yield Call("read_ticket"))["title"]
    found = yield Call("search_tickets", {"query": query})
    if not found:
        return "No other ticket that you may see matches."
    return f"The closest match is {linked(found[0])}, from {plain(found[0]['customer'])}."


def discuss_comment(prompt: str) -> Script:
    chosen = yield Call("read_selected_comment")
    found = yield Call("search_articles", {"query": chosen["body"]})
    advice = f"[{plain(found[0]['title'])}]({found[0]['url']}) may help." if found else "No help article matches it."
    return f"**{chosen['author']}** wrote:\n\n> {plain(chosen['body'])}\n\n{advice}"


def comment(prompt: str) -> Script:
    body = after(r":|\b(?:saying|that)\b", prompt)
    if not body:
        return "What should it say? Write, for example, `Comment: I called the customer`."
    ticket = yield Call("add_comment", {"body": body})
    return f"I added your comment to {linked(ticket)}."


def prioritise(prompt: str) -> Script:
    question = {"question": "Which priority should this ticket have?", "options": ["Low", "Normal", "Urgent"]}
    while not (priority := named(r"low|normal|urgent", prompt)):
        prompt = yield Call("ask_user", question, returns=str)
    ticket = yield Call("set_priority", {"priority": priority})
    return f"The priority of {linked(ticket)} is now **{ticket['priority']}**."


def close(prompt: str) -> Script:
    ticket = yield Call("close_ticket", {"resolution": after(r":|\bbecause\b", prompt) or "Resolved."})
    return f"{linked(ticket)} is now **{ticket['status']}**."


def refund(prompt: str) -> Script:
    if not (dollars := named(r"[1-9]\d{0,5}", prompt)):
        return "How much? Write, for example, `Refund $240: charged twice`."
    reason = after(r":|\bbecause\b", prompt) or "Goodwill."
    ticket = yield Call("refund", {"dollars": int(dollars), "reason": reason})
    return f"I refunded ${dollars} to {plain(ticket['customer'])}."


def hand_over(prompt: str) -> Script:
    yield Call("hand_over", {"reason": after(r":|\bbecause\b", prompt) or "I cannot help further."}, returns=str)
    return "I have asked a team lead to take over."


def schedule(prompt: str) -> Script:
    task = yield Call("schedule_task", {"prompt": "Summarise this ticket", **timing(prompt)})
    return f"Scheduled: {task['schedule']}. You can [edit, pause or run the task]({task['link']})."


def list_tasks(prompt: str) -> Script:
    tasks = yield Call("list_tasks")
    return "\n".join(f"- [{task['schedule']}]({task['link']})" for task in tasks) or "Nothing is scheduled."


def cancel_tasks(prompt: str) -> Script:
    tasks = yield Call("list_tasks")
    for task in tasks:
        yield Call("cancel_task", {"task_id": task["id"]}, returns=str)
    return f"Tasks cancelled: {len(tasks)}."


def export(prompt: str) -> Script:
    yield Call("export_ticket", returns=str)
    return "The file has the ticket and its comments."


def chart(prompt: str) -> Script:
    by = named(r"priority|customer|day", prompt) or "status"
    column, kind, order = ("date(updated_at) AS day", "line", "1") if by == "day" else (by, "bar", "2 DESC, 1")
    sql = f"SELECT {column}, count(*) AS tickets\nFROM ticket\nGROUP BY 1\nORDER BY {order}"
    rows = (yield Call("query_data", {"sql": sql, "chart": kind}))["rows"]
    return f"You can see {sum(count for _label, count in rows)} tickets. The chart counts them by {by}."


def triage(prompt: str) -> Script:
    priority = named(r"low|normal|urgent", after(r"\btickets\b", prompt))
    found = yield Call("query_data", {"sql": tickets_sql(prompt, f"t.priority <> '{priority}'")})
    if not found["rows"]:
        return "No ticket needs that change."
    change = {"table": "ticket", "action": "change", "values": {"priority": priority}}
    yield Call("change_data", {"changes": [{**change, "id": row[0]} for row in found["rows"]]})
    return f"Their priority is now **{priority}**."


def tickets_sql(prompt: str, *conditions: str) -> str:
    """Selects the tickets of the status and the team that the prompt names."""
    status, team = named(r"waiting|closed", prompt) or "open", named(r"support|billing", prompt)
    where = [f"t.status = '{status}'", *([f"lower(team.name) = '{team}'"] if team else []), *conditions]
    return (
        "SELECT t.id, t.title, t.priority\nFROM ticket t JOIN team ON team.id = t.team_id\n"
        f"WHERE {' AND '.join(where)}\nORDER BY t.priority DESC, t.id"
    )


def look_at_files(prompt: str) -> Script:
    yield from ()
    return "\n\n".join(map(findings, files_in(prompt)))


def findings(file: Attached) -> str:
    name = f"**{plain(file.name)}**"
    if not file.lines:
        return f"{name} arrived, but I read only text. A real model would look at it."
    quotes = "".join(f"\n- {plain(line[:300])}" for line in file.trouble[:LINES_QUOTED])
    counts = f"Lines read: {len(file.lines):,}. With an error or a warning: {len(file.trouble):,}."
    return f"I looked through {name}. {counts}\n{quotes}".strip()


def explain(prompt: str) -> Script:
    yield from ()
    examples = "\n".join(f"- {example}" for example in EXAMPLES)
    return f"I am a rule-based stand-in for a language model, and know only requests like these:\n\n{examples}"


RULES: dict[str, Callable[[str], Script]] = {
    r"^explain this comment\b": discuss_comment,
    r"\b(comment|note)\b": comment,
    TRIAGE: triage,
    r"\bclose\b": close,
    r"^\W*refund\b": refund,
    r"\b(person|human)\b": hand_over,
    r"\b(change|set|raise|lower)\b.*\bpriority\b": prioritise,
    r"^\W*(export|download)\b": export,
    CHART: chart,
    r"\b(cancel|delete|remove)\b.*\btasks?\b": cancel_tasks,
    r"\btasks\b": list_tasks,
    r"\b(every|daily|hourly|schedule|remind|in \d+ minutes?)\b": schedule,
    r"\b(similar|related|search|find)\b": search,
    r"\b(fix|solve|how|should|articles?|advice|suggest)\b": advise,
    r"\b(summar\w+|ticket|status|what|read|about|changed)\b|#\d": summarise,
}


def script_for(prompt: str) -> Script:
    if files_in(prompt):
        return look_at_files(prompt)
    request = prompt.partition(":")[0]
    return next((rule for pattern, rule in RULES.items() if re.search(pattern, request, re.I)), explain)(prompt)


def timing(prompt: str) -> dict[str, str]:
    prompt = prompt.lower()
    if delay := re.search(r"\bin (\d{1,5}) minute", prompt):
        return {"run_at": (timezone.now() + timedelta(minutes=int(delay[1]))).isoformat(timespec="seconds")}
    if interval := re.search(r"\bevery (?:(\d+) )?minute", prompt):
        return {"cron": f"*/{interval[1] or 1} * * * *"}
    if "hour" in prompt:
        return {"cron": "0 * * * *"}
    clock = re.search(r"\bat (\d\d?)(?::(\d\d))? ?([ap]m)?", prompt)
    hour, minute, half = clock.groups() if clock else ("9", None, None)
    hour = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    return {"cron": f"{int(minute or 0)} {hour} * * {'1-5' if 'weekday' in prompt else '*'}"}


def named(words: str, prompt: str) -> str:
    return found[0].lower() if (found := re.search(rf"\b({words})\b", prompt, re.I)) else ""


def after(pattern: str, prompt: str) -> str:
    return "".join(re.split(pattern, prompt, maxsplit=1, flags=re.I)[1:]).strip()


def linked(ticket: dict[str, Any]) -> str:
    return f"[#{ticket['number']} {plain(ticket['title'])}]({ticket['url']})"


def plain(text: str) -> str:
    """Keeps other people's text from being read as Markdown."""
    return re.sub(r"([\\`*_\[\]<|~&])", r"\\\1", " ".join(text.split()))
