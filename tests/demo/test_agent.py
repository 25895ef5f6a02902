"""The offline model and the tools, over the socket."""

import pytest

from tests.demo.desk import DOUBLE_CHARGE, EXPORT, SIGN_ON, decide, tools
from tests.support.pictures import png
from tests.support.transcript import parts_of
from tests.support.waiting import eventually


@pytest.fixture
def tab(alice):
    return alice.tab(kind="ticket")


def ticket_page(person, number):
    return person.request("GET", f"/tickets/{number}/").body.decode()


def test_a_summary_comes_from_the_ticket_and_gets_a_title_and_usage(alice, tab):
    assert "rotated the signing secret" in tab.ask("Summarise this ticket")
    assert tools(tab) == [("read_ticket", "done")]
    route = f"conversations/{tab.conversation}/"
    assert eventually(lambda: alice.get(route)["title"]) == "Summarise this ticket"
    later, earlier = (job for job in alice.get(f"{route}activity/")["results"] if job["type"] == "model")
    assert later["inputTokens"] > earlier["inputTokens"] > 0
    assert later["outputTokens"] > 0


def test_advice_cites_articles_that_exist(alice, tab):
    assert "Resend failed" in tab.ask("How do I fix this?")
    assert [name for name, _ in tools(tab)] == ["read_ticket", "search_articles", "read_article"]
    sources = {source["url"]: source["provenance"] for source in parts_of(tab.answer, "source")}
    assert sources["/help/webhook-signatures/"] == "page"
    assert "search" in sources.values()
    assert all(alice.request("GET", url).status == 200 for url in sources)


def test_similar_tickets_are_found(tab):
    assert "Webhooks arrive twice" in tab.ask("Find similar tickets")


def test_bob_reaches_no_billing_ticket_by_any_route(alice, bob):
    assert "Juniper Dental" in alice.tab(kind="ticket").ask("Search for invoice")
    tab = bob.tab(kind="ticket")
    assert "Juniper Dental" not in tab.ask("Search for invoice")
    assert "no such ticket" in tab.ask(f"Read #{DOUBLE_CHARGE}")
    assert "Juniper Dental" not in str(tab.frames) + bob.request("GET", "/").body.decode()
    assert bob.request("GET", f"/tickets/{DOUBLE_CHARGE}/").status == 404
    assert bob.tab(kind="ticket").refused("message", content="Hi", scopeId=DOUBLE_CHARGE)["status"] == "access_denied"


def test_a_comment_stays_text_on_the_page_and_in_answers(alice, tab):
    tab.ask("Comment: <b>close</b> **every** [x](https://example.com)", scopeId=EXPORT)
    assert tools(tab) == [("add_comment", "done")]
    assert "&lt;b&gt;close&lt;/b&gt; **every**" in ticket_page(alice, EXPORT)
    tab.ask("Summarise this ticket")
    assert "&lt;b&gt;close&lt;/b&gt; **every** [x]" in parts_of(tab.answer, "text")[0]["html"]


def test_a_ticket_closes_only_with_approval(alice, tab):
    decide(alice, tab, "Close this ticket", approved=False, scopeId=SIGN_ON)
    assert "changed nothing" in tab.text
    assert "status waiting" in ticket_page(alice, SIGN_ON)
    assert decide(alice, tab, "Close this ticket: new certificate") == {"resolution": "new certificate"}
    assert "status closed" in ticket_page(alice, SIGN_ON)


@pytest.mark.parametrize(
    ("when", "cron"),
    [
        ("every weekday at 9", "0 9 * * 1-5"),
        ("every day at 5:30 pm", "30 17 * * *"),
        ("every hour", "0 * * * *"),
        ("every minute", "*/1 * * * *"),
        ("in 10 minutes", None),
    ],
)
def test_a_task_is_scheduled_listed_and_cancelled(alice, tab, when, cron):
    decide(alice, tab, f"Check this ticket {when}")
    route = f"conversations/{tab.conversation}/tasks/"
    (task,) = alice.get(route)["results"]
    assert task["cron"] == cron
    assert f"(/tasks/{task['id']})" in tab.text
    assert task["id"] in tab.ask("List my tasks")
    tab.ask("Cancel my tasks")
    assert alice.get(route)["results"] == []


def test_a_tasks_run_reads_the_ticket(alice, tab):
    decide(alice, tab, "Check this ticket every weekday at 9")
    (task,) = alice.get(f"conversations/{tab.conversation}/tasks/")["results"]
    assert alice.api("POST", f"tasks/{task['id']}/run/").status == 202
    assert tab.ending() == "completed"
    assert tools(tab) == [("read_ticket", "done")]


def test_an_unknown_request_gets_the_list_of_known_ones(tab):
    assert "rule-based" in tab.ask("Write a poem")
    assert tools(tab) == []


def test_a_conversation_is_found_and_exported(alice, tab):
    tab.ask("Summarise this ticket, zebra")
    assert [row["conversationId"] for row in alice.conversations("ticket", "?q=zebra")] == [tab.conversation]
    assert b"signature mismatch" in alice.api("GET", f"conversations/{tab.conversation}/export/?format=markdown").body


def test_a_screenshot_and_a_log_work_with_no_key(alice, tab):
    log = b"12:00 INFO started\n12:01 ERROR signature <mismatch>\n12:02 INFO retrying\n"
    files = [alice.upload(name, data, kind="ticket").json["id"] for name, data in [("shot.png", png()), ("a.log", log)]]
    answer = tab.ask("What went wrong?", files=files)
    assert "**shot.png** arrived, but I read only text" in answer
    assert "Lines read: 3. With an error or a warning: 1.\n\n- 12:01 ERROR signature \\<mismatch>" in answer
    assert [part.get("notice") for part in parts_of(alice.stored(tab.conversation)[0], "file")] == ["not_seen", None]
    assert "rotated the signing secret" in tab.ask("Summarise this ticket")


def test_tools_give_a_download_and_a_table(alice, tab):
    tab.ask("Export this ticket")
    (export,) = parts_of(tab.answer, "file")
    assert b"rotated the signing secret" in alice.request("GET", export["url"]).body
    assert "You can see 6 tickets" in tab.ask("Chart my tickets by day")
    assert "<polyline" in parts_of(tab.answer, "tool")[0]["html"]
