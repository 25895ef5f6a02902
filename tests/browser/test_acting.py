"""Approvals, scheduled tasks, budgets, summaries, search and export."""

import json
import re
from pathlib import Path

from playwright.sync_api import expect

from tests.browser.driver import stored_task
from tests.support.script import Call, Fail
from tests.support.waiting import eventually


def test_waiting_calls_show_in_every_tab_and_are_decided_one_by_one(chat, visit, provider, alice):
    long = "<b>" + "word " * 5000 + "end"
    chat.ask(provider.script(Call("publish", text=long), Call("publish", text="second")), "awaiting_approval")
    other = visit(f"/chat/conversations/{chat.conversation}")
    for tab in (chat, other):
        cards = tab.page.get_by_role("group", name="Approval needed")
        expect(cards.locator("code")).to_have_text(["publish", "publish"])
        assert [json.loads(text)["text"] for text in cards.locator("pre").all_text_contents()] == [long, "second"]

    other.button("Approve").first.click()
    expect(chat.answers.first.locator(".row summary")).to_have_text(["publishApproved"])
    assert alice.entries() == []
    chat.button("Deny").click()
    for tab in (chat, other):
        expect(tab.answers.first.locator("summary")).to_have_text(["publishDone", "publishDenied"])
        expect(tab.prose).to_have_text("done")
    assert alice.entries() == [long]
    assert sorted(event["state"] for event in other.events("tool-finished")) == ["denied", "done"]


def test_a_call_is_approved_after_its_process_has_gone(visit, provider, site, server, proxy, alice):
    first = site.server()
    proxy.target = first.port
    chat = visit()
    chat.ask(provider.script(Call("publish", text="later")), "awaiting_approval")
    proxy.target = server.port
    first.kill()
    chat.page.reload()
    chat.button("Approve").click()
    expect(chat.prose).to_have_text("done")
    assert alice.entries() == ["later"]


def test_the_second_click_of_a_double_click_decides_nothing(chat, provider, alice):
    """A decided card shrinks, which can bring the next one's button under the pointer."""
    chat.ask(provider.script(Call("publish", text="first"), Call("publish", text="second")), "awaiting_approval")
    chat.button("Approve").first.click()
    expect(chat.button("Retry")).to_be_visible()
    expect(chat.button("Approve")).to_have_count(1)
    chat.click_again("Approve")
    chat.button("Deny").click()
    expect(chat.prose).to_have_text("done")
    assert alice.entries() == ["first"]


def test_a_decision_counts_while_another_is_still_unanswered(chat, provider, proxy, alice):
    chat.ask(provider.script(Call("publish", text="first"), Call("publish", text="second")), "awaiting_approval")
    slow = proxy.hold("approvals/")
    chat.button("Deny").first.click()
    slow.wait()
    expect(chat.button("Approve")).to_have_count(1)
    chat.button("Approve").click()
    slow.release()
    expect(chat.prose).to_have_text("done")
    assert alice.entries() == ["second"]


def test_arguments_hide_nothing_and_a_new_message_declines_them(chat, provider, alice):
    call = Call("publish", raw='{"text": "a\\u202eb\\udb40\\udd41", "seconds": 9007199254740993}')
    chat.ask(provider.script(call), "awaiting_approval")
    expect(chat.answer.locator("pre")).to_contain_text("a\\u{202e}b\\u{e0141}")
    expect(chat.answer.locator("pre")).to_contain_text("9007199254740993")
    chat.ask("Never mind")
    expect(chat.answers.first.locator("summary")).to_have_text("publishDenied")
    assert alice.entries() == []


def test_a_task_is_edited_paused_and_deleted_on_its_page(editor, alice, proxy):
    page = editor.page
    page.reload()
    expect(page.locator(".task h3").first).to_contain_text(stored_task(editor, alice)["schedule"])
    expect(page.locator(".nextRuns li").first).to_contain_text("9:00")

    page.get_by_role("combobox", name="Schedule").select_option("Custom (cron)")
    rule = page.get_by_role("textbox", name="Cron rule")
    rule.fill("every day")
    editor.button("Save").click()
    expect(rule).to_have_attribute("aria-invalid", "true")
    expect(page.locator("form .error")).to_have_text(re.compile("^A rule has five fields"))
    rule.fill("30 7 * * *")
    page.get_by_label("Time zone").select_option("Tokyo (Asia)")
    page.get_by_label("Prompt").fill("Look again")
    editor.button("Save").click()
    expect(page.locator(".nextRuns li").first).to_contain_text("7:30")
    task = stored_task(editor, alice)
    assert (task["prompt"], task["cron"], task["timeZone"]) == ("Look again", "30 7 * * *", "Asia/Tokyo")

    page.get_by_role("combobox", name="Schedule").select_option("Once")
    page.get_by_label("Date and time").fill("2099-01-02T09:00")
    editor.button("Save").click()
    expect(page.locator(".nextRuns li")).to_have_text([re.compile("January 2, 2099.*9:00")])
    assert stored_task(editor, alice)["runAt"] == 4_070_995_200_000
    page.reload()
    expect(page.get_by_label("Date and time")).to_have_value("2099-01-02T09:00")

    editor.button("Pause").click()
    expect(editor.button("Resume")).to_be_visible()
    assert stored_task(editor, alice)["paused"]

    editor.button("Delete").click()
    slow = proxy.hold("DELETE ")
    with page.expect_response(lambda response: response.status == 404):  # The page's poll is the first to hear of it.
        editor.dialog.get_by_role("button", name="Delete").click()
    slow.release()
    expect(editor.field).to_be_visible()
    editor.choose("Scheduled tasks")
    expect(editor.dialog).to_contain_text("no scheduled tasks")


def test_a_task_run_shows_live_marked_as_scheduled(editor, visit, alice):
    watcher = visit(f"/chat/conversations/{stored_task(editor, alice)['conversationId']}")
    watcher.wait_for("complete")
    editor.button("Run now").click()
    expect(watcher.prose).to_have_text("Nothing changed.")
    expect(watcher.page.locator("article.user .note")).to_have_text([re.compile("^Scheduled")])
    expect(editor.page.locator(".pastRuns li")).to_contain_text(["Completed"])

    watcher.choose("Scheduled tasks")
    watcher.dialog.get_by_role("link", name=editor.task_prompt).click()
    expect(watcher.button("Run now")).to_be_visible()


def test_a_task_that_keeps_failing_is_paused_and_its_page_says_why(editor, provider, alice):
    page = editor.page
    page.get_by_label("Prompt").fill(provider.script(Fail()))
    editor.button("Save").click()
    expect(page.locator("form")).to_contain_text("Saved.")
    for _ in range(3):
        runs = page.locator(".pastRuns li")
        count = runs.count()
        editor.button("Run now").click()
        expect(runs).to_have_count(count + 1)
        expect(editor.button("Run now")).not_to_have_attribute("aria-busy", "true")
        alice.settled(stored_task(editor, alice)["conversationId"], "failed")
    expect(page.locator(".task .notice:visible")).to_have_text("Paused after 3 failed runs in a row.")
    editor.button("Resume").click()
    expect(page.locator(".task .notice:visible")).to_have_count(0)


def test_a_task_is_shown_only_to_its_owner_and_leaves_the_page_with_lost_access(editor, visit, alice, bruno):
    stranger = visit(editor.page.url.removeprefix(editor.origin), person=bruno)
    alice.revoke()
    for tab in (stranger, editor):
        expect(tab.screen).to_contain_text("you do not have access")
        assert editor.task_prompt not in tab.everything()


def test_a_spent_budget_says_when_it_lifts_and_keeps_the_text(chat, alice):
    chat.ask("Hello")
    alice.lever("write", text="over budget")
    lifts = re.compile(r"That is Mar 4, 2099, 5:30\sPM")
    chat.button("Retry").click()
    expect(chat.notices).to_contain_text(lifts)
    chat.say("One more")
    expect(chat.outgoing).to_contain_text(lifts)
    chat.button("Restore text").click()
    expect(chat.field).to_have_value("One more")


def test_a_summary_shows_in_the_activity_and_leaves_the_transcript_alone(visit, seed):
    chat = visit(f"/chat/conversations/{seed(260)}")
    expect(chat.messages).to_have_count(40)
    before = chat.messages.all_text_contents()
    chat.ask("Hello")
    assert chat.messages.all_text_contents()[:40] == before
    chat.choose("Activity")
    chat.dialog.get_by_text("Summary request").first.click()
    expect(chat.dialog).to_contain_text("Tokens: 7 in, 3 out")


def test_the_picker_searches_titles_and_text(visit, provider, alice):
    for answer, title in (("About otters", "Rivers"), ("About goats", "Mountains")):
        alice.tab().ask(provider.script(answer, title=[title]))
    eventually(lambda: all(row["title"] for row in alice.conversations()))
    chat = visit()
    expect(chat.field).to_be_focused()  # Or it could take the focus from the search.
    search, links = chat.side.get_by_role("searchbox"), chat.side.get_by_role("link")
    for query, title in (("otters", "Rivers"), ("mount", "Mountains")):
        search.clear()
        search.press_sequentially(query)
        expect(links).to_have_text([re.compile(f"^{title}")])
    search.fill("whales")
    expect(chat.side).to_contain_text("Nothing matches")


def test_export_downloads_the_conversation(chat, provider):
    chat.ask(provider.script("An **answer**"))
    for item, suffix in (("Export as Markdown", ".md"), ("Export as JSON", ".json")):
        with chat.page.expect_download() as download:
            chat.choose(item)
        assert download.value.suggested_filename.endswith(suffix)
        assert "An **answer**" in Path(download.value.path()).read_text()
