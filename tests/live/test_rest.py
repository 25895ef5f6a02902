"""The routes' shapes, pages and refusals."""

import pytest

from tests.support.script import Call, Emit
from tests.support.transcript import INFO_KEYS, text_of
from tests.support.waiting import eventually


@pytest.fixture
def tab(alice, provider):
    tab = alice.tab()
    tab.ask(provider.script(Call("record", text="x"), "The **answer**."))
    eventually(lambda: alice.conversations()[0]["title"])
    return tab


def test_the_session_names_the_user_and_the_kinds(alice):
    session = alice.get("session/")
    assert (session["user"], session["maxMessageCharacters"]) == (alice.name, 100_000)
    assert [kind["kind"] for kind in session["kinds"]] == ["project", "notebook", "topic"]


def test_a_scope_is_listed_once_with_the_hosts_description(alice, bruno):
    key = alice.scopes["project"]
    bruno.grant("project", key)
    blank = {"description": None, "lastUpdated": None, "accessMode": None}
    expected = {"id": key, "title": f"Project of {alice.name}", "subtitle": f"Project {key}", "status": "open", **blank}
    assert alice.get("project/scopes/") == {"results": [expected], "next": None}
    assert alice.get(f"project/scopes/{key}/") == expected | {"url": None, "starters": [], "models": []}


def test_a_scope_with_no_description_is_titled_by_str(alice):
    notebook = alice.get(f"notebook/scopes/{alice.scopes['notebook']}/")
    assert (notebook["id"], notebook["title"]) == (alice.scopes["notebook"], f"Notebook of {alice.name}")
    assert alice.get("topic/scopes/")["results"][0]["id"] == alice.scopes["topic"]


def test_a_key_that_javascript_cannot_hold_is_a_string(alice):
    key = -(2**53) - 1  # A positive one would move the table's sequence for every later test.
    alice.lever("add_project", name="Huge", key=key)
    assert alice.get(f"project/scopes/{key}/")["id"] == str(key)
    assert alice.tab().say("x", scopeId=str(key)).expect("connected")["scopeId"] == str(key)


def test_scopes_are_searched_and_paged(alice):
    keys = [alice.lever("add_project", name=f"Bridge {number}") for number in range(60)]
    pages = alice.pages("project/scopes/?q=bridge")
    assert sorted(scope["id"] for page in pages for scope in page) == keys
    assert len(pages[0]) > 2  # The host's own page size.


def test_conversations_come_newest_first(alice, tab, provider):
    newer = alice.tab()
    newer.ask("x")
    assert [row["conversationId"] for row in alice.conversations()] == [newer.conversation, tab.conversation]
    tab.ask("x")
    row = alice.conversations()[0]
    assert row.keys() == INFO_KEYS
    assert (row["conversationId"], row["owner"], row["title"]) == (tab.conversation, alice.name, provider.title)
    details = row | {"kind": "project", "scopeId": tab.scope, "role": "owner", "shared": False, "model": None}
    assert details.items() <= alice.get(f"conversations/{tab.conversation}/").items()


def test_a_replay_and_its_cursor_cover_a_long_conversation(alice):
    tab = alice.tab(kind="notebook")
    for number in range(23):
        tab.ask(f"Question {number}")
    route = f"conversations/{tab.conversation}/messages/"
    replay = alice.tab(kind="notebook").load(tab.conversation)
    earlier = alice.get(f"{route}?before={replay.of_type('history_complete')[0]['before']}")
    assert (len(earlier["results"]), len(replay.messages), earlier["next"]) == (6, 40, None)
    assert alice.pages(route) == [replay.messages, earlier["results"]]
    assert [text_of(message) for message in alice.stored(tab.conversation)[::2]] == [f"Question {n}" for n in range(23)]


def test_activity_lists_every_job_with_its_tokens(alice, tab):
    jobs = alice.get(f"conversations/{tab.conversation}/activity/")["results"]
    assert [job["type"] for job in jobs if job["type"] != "title"] == ["model", "tool", "model"]
    assert [(job["inputTokens"], job["outputTokens"]) for job in jobs if job["type"] != "tool"] == [(7, 3)] * 3
    (job,) = (job for job in jobs if job["type"] == "tool")
    assert (job["jobId"], job["workflowId"]) == (tab.answer["parts"][0]["jobId"], tab.answer["workflowId"])


def test_activity_comes_a_hundred_at_a_time(alice, provider):
    pairs = [
        (Emit("ToolCall", id=str(n), name="t", input=n), Emit("ToolResult", id=str(n), output=n)) for n in range(105)
    ]
    tab = alice.tab(kind="notebook")
    tab.ask(provider.script(*(event for pair in pairs for event in pair)))
    first, second = alice.pages(f"conversations/{tab.conversation}/activity/")
    assert len(first) == 100
    assert [job["input"] for job in first + second if job["type"] == "tool"] == list(reversed(range(105)))


def test_export_is_an_attachment_in_either_format(alice, tab):
    route = f"conversations/{tab.conversation}/"
    alice.api("PATCH", route, {"title": '../"; evil=1'})
    markdown, document = (alice.api("GET", f"{route}export/?format={name}") for name in ("markdown", "json"))
    assert b"The **answer**." in markdown.body
    assert [text_of(message) for message in document.json["messages"]] == [text_of(m) for m in tab.messages]
    for reply in (markdown, document):
        assert reply.headers.get_content_disposition() == "attachment" and "/" not in reply.headers.get_filename()
        assert reply.headers.get_param("evil", header="Content-Disposition") is None


def test_private_responses_are_never_cached(alice, tab):
    own = [f"conversations/{tab.conversation}/{tail}" for tail in ("", "messages/", "activity/", "export/", "tasks/")]
    for route in [
        *own,
        "session/",
        "project/scopes/",
        "project/scopes/0/",
        f"project/scopes/{tab.scope}/conversations/",
    ]:
        assert "no-store" in alice.api("GET", route).headers["Cache-Control"], route


def test_bad_requests_are_refused_with_a_sentence(alice, tab):
    route, prompt, answer = f"conversations/{tab.conversation}/", *(message["id"] for message in tab.messages)
    cases = [
        ("PATCH", route, b"{", 400),
        ("PATCH", route, [], 400),
        ("PATCH", route, {"title": ["x"]}, 400),
        ("GET", f"{route}messages/?before=nonsense", None, 400),
        ("GET", f"{route}export/?format=pdf", None, 400),
        ("POST", f"{route}messages/{prompt}/edit/", {"content": " "}, 400),
        ("POST", f"{route}messages/{prompt}/edit/", {"content": "x" * 100_001}, 413),
        ("POST", f"{route}messages/{10**30}/edit/", {"content": "x"}, 404),
        ("POST", f"{route}messages/{answer + 10**6}/select/", None, 404),
        ("POST", f"{route}approvals/unknown/", {"approved": True}, 404),
        ("POST", f"{route}approvals/unknown/", {}, 400),
        ("GET", "unknown/scopes/", None, 404),
        ("GET", "project/scopes/nonsense/", None, 404),
        ("GET", "notebook/scopes/nonsense/conversations/", None, 404),
    ]
    for method, path, body, status in cases:
        reply = alice.api(method, path, body)
        assert (reply.status, bool(reply.json["message"])) == (status, True), (path, reply.body)
    assert alice.post(tab.conversation, f"messages/{answer}/edit", {"content": "x"}).status in (400, 404)
    assert len(alice.stored(tab.conversation)) == 2


def test_the_branch_cannot_change_under_a_running_turn(alice, provider, tab):
    prompt, answer = (message["id"] for message in tab.messages)
    tab.say(provider.script("Busy", provider.gate())).wait_for_text("Busy")
    for action in ("retry", f"messages/{prompt}/edit", f"messages/{answer}/select"):
        reply = alice.post(tab.conversation, action, {"content": "x"})
        assert (reply.status, reply.json["status"]) == (409, "conflict")
