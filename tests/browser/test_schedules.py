"""Approvals and schedules that a person can read, and the task editor beside other tabs."""

import re

from playwright.sync_api import expect

from tests.browser.driver import stored_task
from tests.support.script import Call


def test_an_approval_reads_as_a_sentence_and_a_denial_takes_a_reason(chat, provider):
    chat.ask(provider.script(Call("publish", text="<b>Hello", gate=None)), "awaiting_approval")
    card = chat.page.get_by_role("group", name="Approval needed")
    expect(card.locator("p")).to_have_text("Allow the assistant to use “Publish”?")
    expect(card.locator("dt, dd")).to_have_text(["Text", "<b>Hello", "Gate", "None"])
    expect(card.locator("pre")).to_be_hidden()
    card.get_by_text("Exact arguments").click()
    expect(card.locator("pre")).to_be_visible()
    card.get_by_label("Reason").fill("Not before Monday")
    with chat.page.expect_request("**/approvals/**") as sent:
        card.get_by_label("Reason").press("Enter")
    assert sent.value.post_data_json == {"approved": False, "reason": "Not before Monday"}
    expect(chat.answers.first.locator("summary")).to_have_text("publishDenied")


def test_an_approved_call_runs_when_a_message_declines_its_sibling(chat, provider, alice):
    chat.ask(provider.script(Call("publish", text="first"), Call("publish", text="second")), "awaiting_approval")
    chat.button("Approve").first.click()
    expect(chat.button("Approve")).to_have_count(1)
    chat.say(provider.script("Noted"))
    expect(chat.prose).to_have_text("Noted")
    expect(chat.answers.first.locator("summary")).to_have_text(["publishDone", "publishDenied"])
    assert alice.entries() == ["first"]


def test_a_schedule_is_approved_in_words_and_in_the_browsers_zone(visit, provider, alice):
    chat = visit(timezone_id="America/New_York")
    chat.ask(provider.script(Call("schedule_task", prompt="Look", cron="0 9 * * 1")), "awaiting_approval")
    words = "Every Monday at 9 a.m. (America/New_York)"
    expect(chat.answer.locator("dd")).to_have_text(["Look", words, re.compile(r"^Monday, .* 9:00\sAM$")])
    chat.button("Approve").click()
    chat.wait_for("complete")
    assert [row["task"]["schedule"] for row in alice.get("tasks/")["results"]] == [words]


def test_the_usual_patterns_need_no_cron(editor, alice):
    page, pattern = editor.page, editor.page.get_by_role("combobox", name="Schedule")
    expect(pattern).to_have_value("weekdays")
    page.get_by_label("Time of day").fill("17:05")
    for name, cron in (("weekly", "5 17 * * 1"), ("monthly", "5 17 1 * *"), ("hourly", "0 * * * *")):
        pattern.select_option(name)
        expect(page.locator("form")).not_to_contain_text("Saved.")
        editor.button("Save").click()
        expect(page.locator("form")).to_contain_text("Saved.")
        assert stored_task(editor, alice)["cron"] == cron
        expect(pattern).to_have_value(name)


def test_a_save_does_not_undo_another_tabs(editor, visit, alice):
    other = visit(editor.page.url.removeprefix(editor.origin))

    def save(tab, outcome):
        tab.button("Save").click()
        expect(tab.page.locator("form")).to_contain_text(outcome)
        task = stored_task(editor, alice)
        return task["prompt"], task["cron"]

    other.page.get_by_label("Prompt").fill("Theirs")
    editor.page.get_by_label("Time of day").fill("07:00")
    save(editor, "Saved.")
    assert save(other, "Saved.") == ("Theirs", "0 7 * * 1-5")

    other.page.get_by_label("Time of day").fill("06:00")
    editor.page.get_by_label("Time of day").fill("08:00")
    save(editor, "Saved.")
    assert save(other, "changed elsewhere") == ("Theirs", "0 8 * * 1-5")
    assert save(other, "Saved.") == ("Theirs", "0 6 * * 1-5")


def test_run_now_runs_once_and_leaves_a_waiting_call_alone(editor, provider, site, alice):
    task = stored_task(editor, alice)
    editor.button("Run now").dblclick()
    expect(editor.page.locator(".pastRuns li")).to_contain_text(["Completed"])
    tab = alice.tab().load(task["conversationId"]).say(provider.script(Call("publish", text="a")))
    assert tab.ending() == "awaiting_approval"
    editor.button("Run now").click()
    expect(editor.page.get_by_role("alert")).to_contain_text("waiting for your approval")
    site.execute(f"UPDATE chat_scopes_task SET due_at = 1 WHERE uuid = '{task['id'].replace('-', '')}'")
    expect(editor.page.locator(".task h3 .badge")).to_have_text("Held up")
    assert len(alice.get(f"tasks/{task['id']}/runs/")["results"]) == 1


def test_an_unsaved_change_is_kept_and_run_now_runs_it(editor, provider, alice):
    page, changed = editor.page, provider.script("Changed.")
    prompt, time, form = page.get_by_label("Prompt"), page.get_by_label("Time of day"), page.locator("form")
    prompt.fill("Given up")
    editor.button("Discard").click()
    expect(prompt).to_have_value(editor.task_prompt)
    expect(form.get_by_text("not saved yet")).to_be_hidden()

    prompt.fill(changed)
    time.fill("07:00")
    page.get_by_role("link", name="Open conversation").click()
    expect(editor.field).to_have_value("")
    page.go_back()
    page.reload()
    expect(form.get_by_text("not saved yet")).to_be_visible()
    expect(prompt).to_have_value(changed)
    time.fill("")
    editor.button("Run now").click()
    expect(time).to_be_focused()
    time.fill("07:00")
    editor.button("Run now").click()
    expect(page.locator(".pastRuns li")).to_contain_text(["Completed"])
    expect(form.get_by_text("not saved yet")).to_be_hidden()
    assert (stored_task(editor, alice)["cron"], len(provider.requests(changed))) == ("0 7 * * 1-5", 1)
    assert provider.scripts[editor.task_prompt].plays == 0


def test_all_tasks_are_listed_and_one_of_a_lost_scope_can_be_deleted(editor, visit, alice):
    editor.button("All your tasks").click()
    expect(editor.dialog.get_by_role("link")).to_contain_text(["Every weekday at 9 a.m."])
    alice.revoke()
    home = visit("/chat/")
    home.button("All your tasks").click()
    expect(home.dialog).to_contain_text("no longer have access")
    assert editor.task_prompt not in home.everything()
    home.dialog.get_by_role("button", name="Delete").click()
    expect(home.dialog).to_contain_text("You have no scheduled tasks.")
