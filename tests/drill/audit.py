"""What the database itself says. Each query lists the rows that break one promise."""

# The fence, watched from below the code under test: nothing is written for a turn that has ended.
TRIGGERS = """
CREATE TABLE drill_late_write (what text, row_id bigint);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO drill_late_write VALUES (TG_TABLE_NAME, NEW.id); RETURN NULL;
END $$;
CREATE TRIGGER late AFTER UPDATE ON chat_scopes_turn FOR EACH ROW
    WHEN (OLD.ended_at IS NOT NULL AND (OLD.status, OLD.draft, OLD.history, OLD.lease_until)
          IS DISTINCT FROM (NEW.status, NEW.draft, NEW.history, NEW.lease_until))
    EXECUTE FUNCTION note();
CREATE TRIGGER late AFTER UPDATE ON chat_scopes_message FOR EACH ROW
    WHEN (OLD.status <> 'streaming' AND OLD.text <> NEW.text) EXECUTE FUNCTION note();
"""

# A due task waits, as it should, while the last answer of its conversation awaits approval.
HELD_BACK = """EXISTS (
    SELECT FROM chat_scopes_conversation c JOIN chat_scopes_message head ON head.id = c.head_id
    WHERE c.id = t.conversation_id AND head.status = 'awaiting_approval')"""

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
        SELECT owner_id, client_id FROM chat_scopes_message m JOIN chat_scopes_conversation c ON c.id = conversation_id
        WHERE client_id <> '' GROUP BY 1, 2 HAVING count(*) > 1""",
    "unanswered": """
        SELECT m.id FROM chat_scopes_message m WHERE role = 'user' AND status <> 'queued' AND 1 <> (
            SELECT count(*) FROM chat_scopes_message a JOIN chat_scopes_turn t ON t.id = a.turn_id
            WHERE a.turn_id = m.turn_id AND a.role = 'assistant' AND (
                a.status IN ('stopped', 'awaiting_approval') OR (a.status = 'complete' AND a.parts <> '[]')
                OR (a.status IN ('failed', 'interrupted') AND t.error_message <> '')))""",
    "left in the queue": """
        SELECT m.id FROM chat_scopes_message m WHERE status = 'queued' AND (position IS NULL OR (
            SELECT stop_version FROM chat_scopes_turn t WHERE t.conversation_id = m.conversation_id
            ORDER BY id DESC LIMIT 1) IS NULL)""",
    "tool ran twice": "SELECT text FROM workshop_entry GROUP BY text HAVING count(*) > 1",
    "tool ran unseen": """
        SELECT e.text FROM workshop_entry e
        WHERE NOT EXISTS (SELECT FROM chat_scopes_message m WHERE strpos(m.parts, e.text) > 0)""",
    "tool ran unapproved": """
        SELECT e.text FROM workshop_entry e JOIN chat_scopes_job j ON strpos(j.input, e.text) > 0
        WHERE j.name = 'publish' AND j.approved IS NOT TRUE""",
    "task did not fire once": f"""
        SELECT t.uuid, count(m.id) FROM chat_scopes_task t LEFT JOIN chat_scopes_message m ON m.task_id = t.id
        WHERE t.due_at IS NULL OR NOT {HELD_BACK}
        GROUP BY t.id HAVING count(m.id) <> (t.run_at IS NOT NULL)::int""",
}

TOTALS = {
    "turns": "SELECT count(*) FROM chat_scopes_turn",
    "interrupted turns": "SELECT count(*) FROM chat_scopes_turn WHERE status = 'interrupted'",
    "tool runs": "SELECT count(*) FROM workshop_entry",
    "task runs": "SELECT count(*) FROM chat_scopes_message WHERE task_id IS NOT NULL",
}


def audit(site, users, report):
    for promise, query in PROMISES.items():
        for row in site.execute(query):
            report.violation(promise, row)
    stored = set(site.execute("SELECT client_id, text FROM chat_scopes_message WHERE role = 'user'"))
    decided = dict(site.execute("SELECT uuid::text, approved FROM chat_scopes_job WHERE approved IS NOT NULL"))
    for user in users:
        for message in user.acknowledged.items() - stored:
            report.violation("lost message", message)
        for decision in user.decisions.items() - decided.items():
            report.violation("lost decision", decision)
    for name, query in TOTALS.items():
        report.counts[name] = site.execute(query)[0][0]
