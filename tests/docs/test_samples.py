"""The samples of the pages on agents, acting, access, the protocol, testing and the API, run as printed."""

import json
import sqlite3
import subprocess
from contextlib import closing

import pytest
from websockets.exceptions import InvalidStatus

from tests.docs.manual import blocks
from tests.hosts.newcomer import ada_at
from tests.hosts.project import Visitor, run
from tests.support.process import find_program
from tests.support.script import Call, Pause
from tests.support.transcript import parts_of
from tests.support.waiting import eventually

ADA = 1


@pytest.fixture(scope="module")
def runserver(desk):
    with desk.server(**{f"OPENAI_KEY_OF_{ADA}": "her own"}) as server:
        yield server


@pytest.fixture(scope="module")
def signed_in(runserver):
    return ada_at(runserver)


@pytest.fixture
def ada(signed_in):
    signed_in.scopes = dict.fromkeys(("ticket", "explain", "sdk"), 1)
    with signed_in:
        yield signed_in


@pytest.fixture
def sql(desk):
    with closing(sqlite3.connect(desk.folder / "db.sqlite3", timeout=20, isolation_level=None)) as connection:
        yield lambda *statement: connection.execute(*statement).fetchall()


@pytest.fixture
def token(sql):
    sql("INSERT OR REPLACE INTO authtoken_token (key, user_id, created) VALUES ('secret', ?, '2030-01-01')", [ADA])
    return "secret"


@pytest.fixture
def app(runserver, token):
    """A client with no cookies, which sends its token in place of an Origin and a CSRF token."""
    with Visitor(runserver, ticket=1) as visitor:
        visitor.headers = {"Authorization": f"Token {token}"}
        yield visitor


def last_request(provider, prompt):
    """With `BUDGET`, the request for a title follows the answer."""
    return [request for request in provider.requests(prompt) if "Write a title" not in str(request)][-1]


def test_an_agent_from_settings_sees_only_its_fields(ada, provider):
    prompt = provider.script("It burns.")
    assert ada.tab(kind="explain").ask(prompt) == "It burns."
    sent = str(provider.requests(prompt))
    assert "in plain words" in sent and "Smoke on the third floor" in sent and "SECRET" not in sent


def test_the_pydantic_ai_agent_cites_and_its_hooks_apply(ada, provider):
    tab, prompt = ada.tab(kind="ticket"), provider.script(Call("search_tickets", word="i"), "One.")
    assert tab.ask(prompt) == "One."
    request = last_request(provider, prompt)
    assert "You help ada" in str(request)
    assert json.loads(request[-1]["content"]) == ["Printer on fire"]
    (call,), (source,) = parts_of(tab.answer, "tool"), parts_of(tab.answer, "source")
    assert (call["state"], call["input"], call["output"]) == ("done", {"word": "i"}, None)
    assert source["url"] == "https://desk.example/tickets/1/"
    tab.ask(later := provider.script(Call("scheduling_clock"), "Noon."))
    assert json.loads(provider.requests(later)[-1][-1]["content"])["timeZone"] == "Europe/Paris"
    assert ada.get("ticket/scopes/1/")["status"] == "open"

    # TITLE_LLM is another model, so this name shows that LLM_FOR chose.
    activity = f"conversations/{tab.conversation}/activity/"
    eventually(lambda: [job for job in ada.get(activity)["results"] if job["type"] == "title"])
    assert provider.models(prompt) == {"gpt-5.2"}


def test_the_sdk_generator_calls_its_tool_and_reports_usage(ada, provider):
    tab, prompt = ada.tab(kind="sdk"), provider.script("Counting. ", Call("count_open"), "Just one.")
    tab.ask("Hello")
    assert tab.ask(prompt) == "Counting. Just one."
    *history, asking, result = last_request(provider, prompt)
    assert [message["content"] for message in history] == ["Hello", "ok", prompt]
    assert asking["tool_calls"] == [
        {"id": "call_0", "type": "function", "function": {"name": "count_open", "arguments": "{}"}}
    ]
    assert result["content"] == "1" and parts_of(tab.answer, "tool")[0]["output"] == 1
    jobs = ada.get(f"conversations/{tab.conversation}/activity/")["results"]
    assert [(job["inputTokens"], job["outputTokens"]) for job in jobs if job["type"] == "model"] == [(7, 3)] * 3


def test_the_wizard_asks_and_remembers(desk):
    code = """
from django.db import transaction
from chat_scopes.testing import ChatClient
with transaction.atomic():
    ticket = Ticket.objects.get(pk=1)
    chat = ChatClient(ticket.owner, ticket, kind="wizard")
    for title, approved in [("Toner", True), ("Ink", False)]:
        chat.ask("Rename it"), chat.answer(title)
        print(chat.decide(approved).text, Ticket.objects.get(pk=1).title)
    transaction.set_rollback(True)
"""
    assert desk.shell(code).splitlines() == ["Renamed so far: 1. Toner"] * 2


def test_the_budget_rule_refuses_until_the_next_hour(ada, sql):
    tab = ada.tab(kind="explain")
    tab.ask("Hello")
    # Dated ahead, so that it counts even if the hour turns now.
    spend = "UPDATE chat_scopes_usage SET output_tokens = ?, created_at = '2999-01-01' WHERE id = 1"
    sql(spend, [50_000])
    try:
        refusal = tab.refused("message", content="More")
    finally:
        sql(spend, [0])
    assert refusal["status"] == "quota_exceeded" and refusal["retryAt"] % 3_600_000 == 0


def test_the_sample_tests_pass_without_a_key(desk):
    env = {name: value for name, value in desk.env.items() if name != "OPENAI_API_KEY"}
    assert "Found 3 test(s)" in run(desk.python, "manage.py", "test", cwd=desk.folder, env=env)


def test_the_command_prints_an_answer(desk, provider):
    assert desk.manage("ask", "1", provider.script("From ", "a command")) == "From a command\n"


def test_the_declared_table_answers_the_sample_query(desk):
    wiring, query = blocks("data.md", "python")[:2]
    start = "import sys; from chat_scopes.conf import conf; from mysite.settings import CHAT_SCOPES; conf.cache_clear()"
    user = "assert 'sqlglot' not in sys.modules; user = User.objects.get(username='ada')"
    assert "['closed', 'tickets'] [[" in desk.manage("shell", "-c", "\n".join([start, wiring, user, query]))


def test_the_sample_client_prints_an_answer(desk, runserver, provider, token):
    prompt = provider.script("Over ", "a socket")
    assert desk.run("ask.py", f"ws://127.0.0.1:{runserver.port}", token, "1", prompt) == "Over a socket\n"


def test_the_javascript_builds_the_html_of_a_live_answer(ada, provider):
    node, gate = find_program("node", "nodejs"), provider.gate()
    pieces = ["😀 One", " **two", "** three\n\n- a", "\n- b\n\n", "End"]
    tab = ada.tab(kind="explain").say(provider.script(*(s for piece in pieces for s in (piece, Pause(0.15))), gate))
    tab.wait(lambda: "End" in "".join(block for part in tab.answer["parts"] for block in part.get("blocks", [])))
    (start,) = [frame["data"]["parts"] for frame in tab.of_type("message") if frame["data"]["role"] == "assistant"]
    fold = f"{json.dumps(tab.of_type('stream'))}.reduce(applyStream, {json.dumps(start[0] if start else {})})"
    program = f"{blocks('protocol.md', 'js')[0]}\nconsole.log(JSON.stringify({fold}))"
    built = json.loads(subprocess.run([node, "--eval", program], capture_output=True, check=True).stdout)
    gate.open()
    tab.ending()
    (final,) = tab.answer["parts"]
    assert (built["text"], built["upto"]) == (final["text"], len(final["text"]) + 1)
    assert "".join(built["blocks"]).split() == final["html"].split()


def test_a_token_needs_no_origin_and_no_csrf_token(app):
    tab = app.tab(kind="ticket", headers=app.headers | {"Origin": None})
    assert tab.ask("Hello") == "ok"
    assert app.get("session/", headers=app.headers)["user"] == "ada"
    assert app.post(tab.conversation, "clear", headers=app.headers).status == 204


def test_a_revoked_token_closes_its_socket(app, sql):
    tab = app.tab(kind="ticket", headers=app.headers | {"Origin": None})
    tab.sync()
    sql("DELETE FROM authtoken_token")
    assert tab.say("Hello").close_code() == 4401
    assert app.api("GET", "session/", headers=app.headers).status == 403


@pytest.mark.parametrize(
    "headers",
    [{"Origin": "https://elsewhere.example"}, {"Origin": None, "Authorization": "Token wrong"}],
    ids=["foreign origin", "wrong token"],
)
def test_a_token_socket_is_refused_with(app, headers):
    with pytest.raises(InvalidStatus, match="403"):
        app.tab(kind="ticket", headers=app.headers | headers)


@pytest.mark.parametrize("extra", [{}, {"Authorization": "Bearer unrelated"}], ids=["alone", "with another header"])
def test_a_cookie_never_counts_without_an_origin_or_a_csrf_token(ada, extra):
    tab = ada.tab(kind="explain", headers=extra)
    tab.ask("Hello")
    with pytest.raises(InvalidStatus, match="403"):
        ada.tab(kind="explain", headers=extra | {"Origin": None})
    assert ada.post(tab.conversation, "clear", headers=extra | {"X-CSRFToken": ""}).status == 403
    assert ada.post(tab.conversation, "clear", headers=extra).status == 204


def test_without_the_hook_no_socket_comes_without_an_origin(alice):
    with pytest.raises(InvalidStatus, match="403"):
        alice.tab(headers={"Origin": None, "Authorization": "Token secret"})
