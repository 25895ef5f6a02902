"""A hit tells what a conversation holds, so a member finds only what they may see."""

from chat_scopes import File, Source, ToolCall, ToolResult, service
from chat_scopes.service import inbox
from chat_scopes.testing import ScriptedModel, call
from tests.team import people
from tests.unit import test_cards

configure, project, team, threads, user = people.configure, people.project, people.team, people.threads, people.user
bosses, card = people.bosses, test_cards.card

LOOKED_UP = ["asked-1", "found-2", "source-3", "made-4.txt", "card-found-2"]


async def agent(context):
    yield ToolCall(id="1", name="look_up", input={"order": "ASKED-1"})
    yield ToolResult(id="1", output={"rows": [{"reference": "FOUND-2"}]})
    yield Source(url="https://example.com/", title="SOURCE-3")
    yield File(name="MADE-4.txt", data=b"made")
    yield "Said aloud."


def snippets(member, query):
    return [entry.snippet for entry in inbox.entries(member.user, query=query).results]


def test_a_member_finds_what_was_said_and_sent_but_only_their_own_lookups(threads, team, configure, card):
    configure(agent=agent)
    card("look_up", "<p>CARD-{{ output.rows.0.reference }}</p>")
    sent = service.upload(team.bruno.user, "SENT-5.txt", b"sent", scope=team.bruno.scope)
    team.bruno.send("Look", files=[sent.id])
    team.bruno.do(service.wait, timeout=30)
    assert snippets(team.alice, "card") == []
    for word in LOOKED_UP:
        (shown,) = snippets(team.bruno, word)
        assert word in shown.lower()
        for other in (team.alice, team.carla):
            assert snippets(other, word) == snippets(other, f"aloud {word}") == []
            assert other.api("GET", f"S/conversations/?q={word}").json()["results"] == []
    for member in (team.alice, team.bruno, team.carla):
        assert snippets(member, "sent-5") == ["SENT-5.txt"] and snippets(member, "aloud") == ["Said aloud."]
    team.carla.scope.members.remove(team.carla.user)
    assert snippets(team.carla, "lighthouse") == [] and snippets(team.bruno, "lighthouse") == [None]


def test_an_approver_is_told_of_a_waiting_call_but_finds_nothing_of_its_conversation(team, bosses, configure):
    configure(tools={"publish": {"APPROVERS": "tests.team.people.on_duty"}})
    team.alice.model = ScriptedModel(call("publish", text="NOTICE-6"))
    team.alice.ask("Publish it")
    boss, project = bosses[0], team.alice.scope
    assert inbox.count_marked(boss.user) == inbox.count_marked(boss.user, kind="project", scope_id=project.pk) == 1
    assert inbox.count_marked(boss.user, kind="topic") == 0
    assert snippets(boss, "notice-6") == snippets(boss, "publish") == []
