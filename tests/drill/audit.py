"""What the database itself says. Each query lists the rows that break one promise, on any of the three databases."""

import re
from uuid import UUID

# The fence, watched from below the code under test: nothing is written for a turn that has ended, and no turn
# begins while the agent is paused.
LATE_WRITES = {
    "turn": "OLD.ended_at IS NOT NULL AND (OLD.status <> NEW.status OR OLD.draft <> NEW.draft "
    "OR OLD.history <> NEW.history OR OLD.lease_until <> NEW.lease_until)",
    "message": "OLD.status NOT IN ('streaming', 'queued') AND OLD.text <> NEW.text",
    "conversation": "OLD.agent_paused AND NEW.agent_paused AND NEW.has_live_turn AND NOT OLD.has_live_turn",
}
TRIGGER_BODIES = {
    "sqlite": "WHEN {when} BEGIN {note}; END",
    "mariadb": "IF {when} THEN {note}; END IF",
    "postgresql": "WHEN ({when}) EXECUTE FUNCTION note_{table}()",
}

# A due task waits, as it should, while the last answer of its conversation waits for a member.
HELD_BACK = """EXISTS (
    SELECT 1 FROM chat_scopes_message m WHERE m.conversation_id = t.conversation_id
    AND m.position IS NOT NULL AND m.status IN ('awaiting_approval', 'awaiting_answer'))"""
BUSY = f"""
SELECT 'turn', uuid FROM chat_scopes_turn WHERE ended_at IS NULL OR live_for_id IS NOT NULL
UNION ALL
SELECT 'task', uuid FROM chat_scopes_task t WHERE run_at IS NOT NULL AND due_at IS NOT NULL AND NOT {HELD_BACK}
"""

PROMISES = {
    "late write": "SELECT DISTINCT what, row_id FROM drill_late_write",
    "two live turns": """
        SELECT a.uuid, b.uuid FROM chat_scopes_turn a JOIN chat_scopes_turn b USING (conversation_id)
        WHERE a.id < b.id AND b.created_at < a.ended_at""",
    "stored twice": """
        SELECT text FROM chat_scopes_message WHERE role = 'user' AND NOT scheduled AND text <> ''
        GROUP BY text HAVING count(*) > 1""",
    "unanswered": """
        SELECT m.id FROM chat_scopes_message m WHERE role = 'user' AND status <> 'queued' AND NOT is_note AND 1 <> (
            SELECT count(*) FROM chat_scopes_message a JOIN chat_scopes_turn t ON t.id = a.turn_id
            WHERE a.turn_id = m.turn_id AND a.role = 'assistant' AND (
                a.status IN ('stopped', 'awaiting_approval', 'awaiting_answer')
                OR (a.status = 'complete' AND a.parts <> '[]')
                OR (a.status IN ('failed', 'interrupted') AND t.error_message <> '')))""",
    # A withdrawn message has no text.
    "left in the queue": """
        SELECT m.id FROM chat_scopes_message m WHERE status = 'queued' AND text <> '' AND (position IS NULL OR (
            SELECT stop_version IS NULL AND t.status NOT IN ('awaiting_approval', 'awaiting_answer')
            FROM chat_scopes_turn t WHERE t.conversation_id = m.conversation_id ORDER BY id DESC LIMIT 1))""",
    "turn ran as the wrong user": """
        SELECT t.uuid FROM chat_scopes_turn t JOIN chat_scopes_message m ON m.turn_id IN (t.id, t.origin_id)
        WHERE m.role = 'user' AND m.author_id <> t.actor_id""",
    "approved by its author": """
        SELECT j.uuid FROM chat_scopes_job j JOIN chat_scopes_turn t ON t.id = j.turn_id
        WHERE j.name = 'publish' AND j.approved AND j.decided_by_id = t.actor_id""",
    "tool ran twice": "SELECT text FROM workshop_entry GROUP BY text HAVING count(*) > 1",
    "task fired twice": """
        SELECT task_id FROM chat_scopes_message WHERE task_id IS NOT NULL GROUP BY task_id HAVING count(*) > 1""",
    "task did not fire": """
        SELECT uuid FROM chat_scopes_task t WHERE run_at IS NOT NULL AND due_at IS NULL
        AND NOT EXISTS (SELECT 1 FROM chat_scopes_message WHERE task_id = t.id)""",
    "task fired early": """
        SELECT t.uuid FROM chat_scopes_task t JOIN chat_scopes_message m ON m.task_id = t.id WHERE run_at IS NULL""",
}

TOTALS = {
    "turns": "SELECT count(*) FROM chat_scopes_turn",
    "interrupted turns": "SELECT count(*) FROM chat_scopes_turn WHERE status = 'interrupted'",
    "turns of guests": """
        SELECT count(*) FROM chat_scopes_turn t JOIN chat_scopes_conversation c ON c.id = t.conversation_id
        WHERE t.actor_id <> c.owner_id""",
    "tool runs": "SELECT count(*) FROM workshop_entry",
    "task runs": "SELECT count(*) FROM chat_scopes_message WHERE task_id IS NOT NULL",
}


def watch_for_late_writes(site, database):
    site.execute("CREATE TABLE drill_late_write (what text, row_id bigint)")
    for table, when in LATE_WRITES.items():
        note = f"INSERT INTO drill_late_write VALUES ('{table}', NEW.id)"
        if database == "postgresql":
            function = f"note_{table}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {note}; RETURN NULL; END $$"
            site.execute(f"CREATE FUNCTION {function}")
        body = TRIGGER_BODIES[database].format(when=when, note=note, table=table)
        site.execute(f"CREATE TRIGGER late_{table} AFTER UPDATE ON chat_scopes_{table} FOR EACH ROW {body}")


def audit(site, users, report):
    def check(promise, broken):
        for example in broken:
            report.violation(promise, example)

    def tokens(query):
        return {token for (text,) in site.execute(query) for token in re.findall(r"user-\w+ [0-9a-f]{32}", text or "")}

    def by_call(query):
        return {(str(UUID(str(call))), value) for call, value in site.execute(query)}

    for promise, query in PROMISES.items():
        check(promise, site.execute(query))
    ran = tokens("SELECT text FROM workshop_entry")
    entries = site.execute("SELECT author, text FROM workshop_entry")  # The text names whose prompt asked for it.
    check("tool ran as the wrong user", [(author, text) for author, text in entries if not text.startswith(author)])
    check("tool ran unseen", ran - tokens("SELECT parts FROM chat_scopes_message"))
    unapproved = tokens("SELECT input FROM chat_scopes_job WHERE name = 'publish' AND approved IS NOT TRUE")
    check("tool ran unapproved", ran & unapproved)

    prompts = dict(site.execute("SELECT text, parts FROM chat_scopes_message WHERE role = 'user'"))
    decided = by_call("SELECT uuid, approved FROM chat_scopes_job WHERE approved IS NOT NULL")
    answered = by_call("SELECT uuid, output FROM chat_scopes_job WHERE is_question")
    for user in users:
        kept = {key: text for key, text in user.acknowledged.items() if key not in user.withdrawals}
        check("lost message", set(kept.values()) - prompts.keys())
        check("withdrawn message stayed", {text for text in user.withdrawals.values() if text} & prompts.keys())
        check("lost decision", user.decisions.items() - decided)
        check("lost answer", {(call, f'"{text}"') for call, text in user.answers.items()} - answered)
        for key in kept.keys() & user.files.keys():
            file = user.files[key]
            if file not in prompts.get(kept[key], "") or user.person.api("GET", f"files/{file}/").body != key.encode():
                report.violation("lost file", file)
    for name, query in TOTALS.items():
        report.counts[name] = site.execute(query)[0][0]
