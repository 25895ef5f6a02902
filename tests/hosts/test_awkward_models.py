"""Users, keys, kinds and transactions that the app did not choose."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.hosts.portal import Member
from tests.support.script import Call
from tests.support.waiting import eventually


def titles(member, kind, query=""):
    return sorted(scope["title"] for scope in member.get(f"{kind}/scopes/{query}")["results"])


def test_a_user_has_a_uuid_key_and_no_username(member):
    tab = member.tab(kind="draft")
    assert tab.ask("Hello").endswith(f"for {member.email}")
    assert member.get(f"conversations/{tab.conversation}/")["owner"] == member.email
    with Member(member.server) as stranger:
        assert stranger.api("GET", f"conversations/{tab.conversation}/").status == 404


@pytest.mark.parametrize("kind", ["wiki", "wiki-editor", "contract"], ids=["digits", "unicode slug", "uuid"])
def test_a_text_key_comes_back_unchanged(member, kind):
    key, tab = member.scopes[kind], member.tab(kind=kind)
    tab.ask("Hello")
    assert tab.of_type("connected")[0]["scopeId"] == key
    assert member.get(f"{kind}/scopes/{key}/")["id"] == key
    assert [row["conversationId"] for row in member.conversations(kind)] == [tab.conversation]


def test_a_uuid_key_in_another_spelling_is_the_same_scope(member):
    tab = member.tab(kind="draft")
    tab.ask("Hello", scopeId=member.scopes["draft"].upper().replace("-", ""))
    assert len(member.conversations("draft")) == 1


def test_a_malformed_uuid_key_is_denied(member):
    assert member.tab(kind="draft").refused("message", content="Hello", scopeId="nonsense")["status"] == "access_denied"
    assert member.api("GET", "draft/scopes/nonsense/").status == 404


def test_an_access_queryset_that_repeats_rows_lists_each_once(member):
    assert titles(member, "wiki") == ["Holiday rules", "Office guide"]
    assert titles(member, "wiki", "?q=holiday") == ["Holiday rules"]


def test_two_kinds_on_one_model_keep_their_own_access_agent_and_conversations(member):
    edited, only_read = member.scopes["wiki-editor"], member.scopes["wiki"]
    assert titles(member, "wiki-editor") == ["Office guide"]
    refusal = member.tab(kind="wiki-editor").refused("message", content="Hello", scopeId=only_read)
    assert refusal["status"] == "access_denied"

    editing = member.tab(kind="wiki-editor")
    assert editing.ask("Hello").startswith(f"Wiki {edited}")
    assert member.get(f"wiki/scopes/{edited}/conversations/")["results"] == []
    refusal = member.tab(kind="wiki").refused("load_conversation", scopeId=edited, conversationId=editing.conversation)
    assert refusal["status"] == "access_denied"


def test_a_proxy_model_reaches_the_agent_as_itself(member):
    assert member.tab(kind="draft").ask("Hello").startswith(f"Draft {member.scopes['draft']}")


def ask_and_get_a_title(tab):
    """SQLite refuses the host's deleting, which reads and then writes, while a title is being stored."""
    tab.ask("Hello")
    tab.wait(lambda: tab.of_type("info"))


@pytest.mark.parametrize("model", ["Contract", "Draft"])
def test_an_object_that_is_gone_takes_the_conversations_of_all_its_kinds(member, model):
    before = member.host("counts")
    tabs = [member.tab(kind=kind) for kind in ("contract", "draft")]
    for tab in tabs:
        ask_and_get_a_title(tab)
    member.host(f"remove/{model}/{member.scopes['draft']}")

    assert member.host("counts") == before
    refusal = member.tab(kind="draft").refused("load_conversation", conversationId=tabs[1].conversation)
    assert refusal["status"] == "access_denied"
    reply = member.api("GET", f"draft/scopes/{member.scopes['draft']}/")
    assert reply.status == 404
    assert "Lease" not in f"{refusal}{reply.body}"


def test_a_user_who_is_gone_takes_their_conversations(member):
    before = member.host("counts")
    with Member(member.server) as leaver:
        ask_and_get_a_title(leaver.tab(kind="draft"))
    member.host(f"remove/Member/{leaver.id}")
    assert member.host("counts") == before


def test_only_the_named_fields_reach_the_model(member, provider):
    prompt = provider.script("At noon")
    assert member.tab(kind="wiki").ask(prompt) == "At noon"
    sent = str(provider.requests(prompt))
    assert "Holiday rules" in sent
    assert "Lunch is at noon" in sent
    assert "SECRET" not in sent


def test_one_hook_gives_sync_and_async_tools_the_audit_context(member, provider):
    member.tab(kind="contract").ask(provider.script(Call("rename", name="Sublease"), None, Call("notify"), "Done"))
    assert titles(member, "contract") == ["Sublease"]
    eventually(lambda: "turn ended" in member.host("audit"))
    assert member.host("audit") == ["turn began", "renamed to Sublease", "notified", "turn ended"]


def test_a_turn_from_an_atomic_view_outlives_the_request(member, provider):
    gate = provider.gate()
    conversation = member.host("ask", {"prompt": provider.script(gate, "Later")})["conversation"]
    gate.wait_for_arrival()
    gate.open()
    assert member.settled(conversation)[-1]["parts"][0]["text"] == "Later"


def test_a_rolled_back_view_starts_no_turn(member, provider):
    lost = provider.script("Never")
    member.host("ask", {"prompt": lost, "roll_back": True})
    kept = member.host("ask", {"prompt": "Hello"})["conversation"]
    member.settled(kept)
    assert [row["conversationId"] for row in member.conversations("contract")] == [kept]
    assert provider.plays(lost) == 0


def test_times_are_true_without_time_zone_support(member):
    start = time.time() * 1000 - 1
    tab = member.tab(kind="draft")
    tab.ask("Hello")
    times = [message["createdAt"] for message in member.stored(tab.conversation)]
    times.append(member.conversations("draft")[0]["lastUpdated"])
    assert all(start <= moment <= time.time() * 1000 for moment in times)


def test_a_task_fires_without_time_zone_support(member, provider):
    tomorrow = (datetime.now(UTC) + timedelta(days=1)).replace(microsecond=0)
    tab = member.tab(kind="contract")
    tab.ask(provider.script(Call("schedule_task", prompt="Check", run_at=tomorrow.isoformat()), "Done"))
    (task,) = member.get(f"conversations/{tab.conversation}/tasks/")["results"]
    assert task["nextRuns"] == [tomorrow.timestamp() * 1000]

    def bring_forward():
        soon = int(time.time() * 1000) + 3000
        return member.api("PATCH", f"tasks/{task['id']}/", {"runAt": soon}).status == 200 and soon

    soon = eventually(bring_forward)  # It is refused if the time has passed on the way.
    assert tab.ending() == "completed"
    assert tab.messages[-2]["scheduled"]
    assert tab.messages[-2]["createdAt"] >= soon
