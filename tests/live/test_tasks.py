"""Scheduled tasks with two processes doing upkeep, on each database."""

import time
from uuid import UUID

from tests.support.script import Call
from tests.support.transcript import outline, parts_of
from tests.support.waiting import eventually


def schedule(person, provider, prompt):
    """Have the agent make a yearly task; return the tab and the task's route."""
    tab = person.tab().say(provider.script(Call("schedule_task", prompt=prompt, cron="0 9 1 1 *", time_zone="UTC")))
    assert tab.ending() == "awaiting_approval"
    person.post(tab.conversation, f"approvals/{parts_of(tab.answer, 'tool')[0]['toolCallId']}", {"approved": True})
    assert tab.ending() == "completed"
    return tab, f"tasks/{tab.messages[1]['parts'][0]['output']['id']}/"


def make_due(site, route):
    """As if it had been set for this moment. The API takes no time that has passed when the request is handled."""
    now, key = int(time.time() * 1000), UUID(route.split("/")[1]).hex
    site.execute(f"UPDATE chat_scopes_task SET cron = '', run_at = {now}, due_at = {now} WHERE uuid = '{key}'")


def test_due_tasks_fire_once_and_open_tabs_see_them(carla, pair, provider):
    prompts = [provider.script(Call("record", text=str(number)), "Checked.") for number in range(4)]
    tasks = [schedule(carla, provider, prompt) for prompt in prompts]
    for _, route in tasks:
        make_due(pair.site, route)
    for prompt, (tab, route) in zip(prompts, tasks, strict=True):
        assert tab.ending() == "completed"
        assert outline(tab.messages)[3:] == [("user", "complete", prompt), ("assistant", "complete", "Checked.")]
        assert tab.messages[3]["scheduled"] and carla.get(route)["nextRuns"] == []
        assert [run["status"] for run in carla.get(f"{route}runs/")["results"]] == ["completed"]
    assert sorted(carla.entries()) == ["0", "1", "2", "3"]


def test_a_task_can_be_edited_run_by_hand_and_deleted(carla, pair, join, provider):
    tab, route = schedule(carla, provider, "old words")
    stranger = join(pair.near)
    for method, tail in [("GET", ""), ("PATCH", ""), ("DELETE", ""), ("POST", "run/"), ("GET", "runs/")]:
        assert stranger.api(method, route + tail, {}).status == 404
    for field, value in [("cron", "every day"), ("timeZone", "Mars/Olympus"), ("runAt", 10**20)]:
        reply = carla.api("PATCH", route, {field: value})
        assert (reply.status, reply.json["field"]) == (400, field)
    task = carla.api("PATCH", route, {"prompt": "new \x00 🧪", "timeZone": "Asia/Tokyo"}).json
    assert task["nextRuns"][0] % 86_400_000 == 0  # Nine in Tokyo is midnight UTC.
    assert carla.get(f"conversations/{tab.conversation}/tasks/")["results"] == [task]

    assert carla.api("POST", f"{route}run/", server=pair.far).status == 202
    assert tab.ending() == "completed" and outline(tab.messages)[3] == ("user", "complete", "new \ufffd 🧪")
    assert carla.api("DELETE", route).status == 204 and carla.api("GET", route).status == 404
    assert len(carla.stored(tab.conversation)) == 5


def test_lost_access_pauses_a_task_with_the_reason(carla, pair, provider):
    prompt, marker = provider.script("Never."), provider.script("Due later.")
    _, route = schedule(carla, provider, prompt)
    first = carla.scopes["project"]
    carla.scopes["project"] = carla.lever("add_project", name="Kept")
    tab, later = schedule(carla, provider, marker)
    carla.lever("revoke", kind="project", key=first)
    for task in (route, later):
        make_due(pair.site, task)
    assert tab.ending() == "completed"
    eventually(lambda: pair.site.execute(f"SELECT id FROM chat_scopes_task WHERE prompt = '{prompt}' AND paused"))
    carla.grant("project", first)
    assert carla.get(route)["pauseReason"] and carla.get(route)["paused"]
    assert provider.plays(prompt) == 0
