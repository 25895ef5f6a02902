"""Who may join a conversation, what each role may do, and what is each member's own."""

import json
from io import BytesIO
from zipfile import ZipFile

import pytest
from django.contrib.auth.models import User

from chat_scopes import ApprovalRequest, File, SaveState, TokenUsage, service
from chat_scopes.models import Conversation, Member, Summary, Turn, Usage
from chat_scopes.service import inbox, schedules, sharing
from chat_scopes.store import user_rows
from chat_scopes.upkeep import rounds
from tests.team import people
from tests.unit import conftest as unit
from tests.unit.conftest import refusal, texts, tools

configure, parrot, project, team, user = people.configure, unit.parrot, people.project, people.team, people.user


def roles(member):
    return [(each["id"], each["role"]) for each in member.api("GET", "C/members/").json()["results"]]


def test_only_those_whom_the_hook_names_and_who_reach_the_object_can_be_found_and_invited(team, project, configure):
    project.members.add(User.objects.create(username="outsider"), User.objects.create(username="gone", is_active=False))
    User.objects.create(username="elsewhere")
    project.members.add(User.objects.create(username="a/b@example.com"))

    def found(query):
        return [person["name"] for person in team.alice.api("GET", f"S/people/?q={query}").json()["results"]]

    def invite(name, role="reader"):
        return team.alice.api("PUT", f"C/members/{name}/", {"role": role}).status_code

    assert found("") == ["a/b@example.com", "Bruno Brandt", "carla"] and found("brandt+BRU") == ["Bruno Brandt"]
    assert {invite(name) for name in ("outsider", "gone", "elsewhere", "nobody", "alice", "%00")} == {404}
    assert (invite("carla", "owner"), invite("a/b@example.com"), invite("carla", "writer")) == (400, 204, 204)
    assert roles(team.carla) == [
        ("alice", "owner"),
        ("bruno", "writer"),
        ("carla", "writer"),
        ("a/b@example.com", "reader"),
    ]
    assert team.alice.api("DELETE", "C/members/alice/").status_code == 409
    configure(share_with=None)
    assert found("") == [] and invite("bruno", "writer") == team.bruno.api("GET", "C/").status_code == 404


def test_people_come_a_page_at_a_time(team, project, monkeypatch):
    monkeypatch.setattr(sharing, "PAGE", 2)
    monkeypatch.setattr(sharing, "PEOPLE_SCANNED", 3)
    project.members.add(*[User.objects.create(username=f"d{number}") for number in range(9)][::4])
    pages = [sharing.invitable(team.alice.user, "project", project.pk)]
    while pages[-1].next:
        pages.append(sharing.invitable(team.alice.user, "project", project.pk, before=pages[-1].next))
    assert [person.id for page in pages for person in page.results] == ["bruno", "carla", "d0", "d4", "d8"]


def test_a_member_who_tries_more_than_their_role_is_forbidden(team, configure):
    async def agent(context):
        yield ApprovalRequest(id="1", name="publish")

    configure(agent=agent)
    call = tools(team.alice.ask("Publish"))[0]["toolCallId"]
    prompt, queued = team.alice.messages[1].id, team.bruno.send("Next").message.id
    not_for_writers = [
        (service.rename, "Mine"),
        (service.clear,),
        (service.delete,),
        (service.share, "carla", "writer"),
        (service.unshare, "carla"),
        (service.continue_answer,),
        (service.edit, prompt, "Mine"),
        (service.decide, call, True),
        (service.answer, call, "Yes"),
        (service.undo, call),
    ]
    not_for_readers = [(service.force_unlock,), (service.retry,), (service.select, prompt), (service.withdraw, queued)]
    assert {refusal(team.bruno.do, *action) for action in not_for_writers} == {"forbidden"}
    assert {refusal(team.carla.do, *action) for action in not_for_writers[:4] + not_for_readers} == {"forbidden"}
    assert refusal(team.carla.send, "Hi") == refusal(team.carla.note, "Hi") == "forbidden"
    assert refusal(team.carla.do, schedules.create_task, "Hi", cron="0 9 * * *") == "forbidden"
    assert refusal(team.alice.do, service.withdraw, queued) == "forbidden"
    assert refusal(team.bruno.do, service.retry) == "conflict"  # It would decline her call.
    assert team.carla.api("POST", "C/stop/").json()["status"] == "forbidden"
    assert team.carla.api("POST", f"S/ai-sdk/{team.carla.conversation_id}/stop/").status_code == 403


def test_nobody_takes_another_members_message_off_the_branch(team, parrot):
    first = team.alice.ask("Mine")
    team.alice.retry()
    assert refusal(team.bruno.retry) == "forbidden" and refusal(team.bruno.do, service.select, first.id) == "conflict"
    team.bruno.note("Keep this")
    again = [(service.retry,), (service.select, first.id), (service.edit, team.alice.messages[1].id, "Other")]
    assert {refusal(team.alice.do, *action) for action in again} == {"conflict"}
    team.bruno.ask("His")
    assert team.bruno.edit(team.bruno.messages[-2].id, "His own").text == "His own #4"


def test_messages_name_their_author_and_the_agent_is_given_the_notes(team, parrot):
    team.bruno.note("Look at this", files=[service.upload(team.bruno.user, "a.txt", b"A", scope=team.bruno.scope).id])
    team.alice.ask("Well?")
    shown = [(each.author and each.author.name, each.own, each.to_agent) for each in team.bruno.messages]
    assert shown == [
        ("alice", False, False),
        ("Bruno Brandt", True, False),
        ("alice", False, True),
        (None, False, True),
    ]
    assert team.carla.messages[-1].actor.id == "alice" and team.carla.download(team.carla.messages[1].parts[1]) == b"A"
    (context,) = parrot.contexts
    own, his = context.history
    assert (context.prompt, own.text) == ("Well?", "Welcome") and '"Bruno Brandt", "text": "Look at this"' in his.text
    assert "## Bruno Brandt" in b"".join(team.alice.api("GET", "C/export/")).decode()


def test_the_inbox_marks_and_ratings_are_each_members_own(team, parrot, project):
    def marked():
        return [bool(inbox.entries(each.user, marked=True).results) for each in vars(team).values()]

    older = service.send(team.bruno.user, "His own", scope=project, to_agent=False).conversation_id
    answer = team.alice.ask("Harbour")
    team.carla.do(inbox.mark_read)
    assert marked() == [True, True, False]
    team.alice.do(inbox.mark_read), team.bruno.do(inbox.mark_read), team.bruno.note("Seen")
    assert marked() == [True, False, True]
    shared, own = service.list_conversations(team.bruno.user).results
    assert (shared.owner, shared.role, shared.shared, own.role, own.conversation_id) == (
        "alice",
        "writer",
        True,
        "owner",
        older,
    )
    assert [entry.message_id for entry in service.list_conversations(team.carla.user, query="#1").results] == [
        answer.id
    ]
    team.alice.do(service.rate, answer.id, "up"), team.carla.do(service.rate, answer.id, "down")
    given = [each.messages[2].feedback for each in vars(team).values()]
    assert [feedback and feedback.rating for feedback in given] == ["up", None, "down"]


@pytest.mark.parametrize("how", ["removed", "left", "lost the scope"])
def test_all_ends_for_one_who_is_no_longer_a_member(how, team, parrot, project):
    bruno = team.bruno
    bruno.ask("Harbour", files=[File(name="a.txt", data=b"A")])
    bruno.note("Once", client_id="once")
    file, task = bruno.messages[1].parts[1], bruno.do(schedules.create_task, "Later", cron="0 9 * * *")
    if how == "lost the scope":
        project.members.remove(bruno.user)
    else:
        (team.alice if how == "removed" else bruno).do(service.unshare, bruno.user)
    routes = ["C/", "C/poll/", "C/events/", "C/export/", "C/members/", f"files/{file['id']}/", f"tasks/{task.id}/"]
    assert (
        {bruno.api("GET", route).status_code for route in routes} == {bruno.api("POST", "C/stop/").status_code} == {404}
    )
    assert not inbox.entries(bruno.user, query="Harbour").results + inbox.entries(bruno.user, marked=True).results
    assert refusal(service.send, bruno.user, "Once", scope=project, client_id="once") == "access_denied"
    assert "Harbour" in texts(team.alice) and team.alice.download(file) == b"A"


def test_a_turn_is_paid_for_by_its_author_and_their_account(team, configure):
    async def agent(context):
        yield "Done."
        yield TokenUsage(model="scripted", cost=1)

    configure(agent=agent, ACCOUNT=lambda user, scope: f"{user} Ltd", MAX_ACCOUNT_COST_PER_DAY=1)
    team.bruno.ask("One")
    assert refusal(team.bruno.ask, "Two") == "quota_exceeded" and team.bruno.note("A note costs nothing")
    team.alice.ask("Three")
    paid = Usage.objects.order_by("pk").values_list("user__username", "account")
    assert list(paid) == [("bruno", "bruno Ltd"), ("alice", "alice Ltd")]
    assert Conversation.objects.get().account == "alice Ltd"


@pytest.mark.parametrize("erase", [service.erase_user, User.delete])
@pytest.mark.parametrize("leaving", ["alice", "bruno"])
def test_an_erased_members_messages_go_and_the_others_carry_on(leaving, erase, team, configure):
    async def agent(context):
        yield SaveState([entry.text for entry in context.history])
        yield File(name="reply.txt", data=b"x")
        yield f"Re: {context.prompt}"

    configure(agent=agent, CONTEXT_MESSAGES=4)
    gone, stays = (team.alice, team.bruno) if leaving == "alice" else (team.bruno, team.alice)
    for member in (gone, stays, gone, stays):
        member.ask("GONE" if member is gone else "Stays")
        member.do(service.rate, member.retry().id, "up", comment="GONE" if member is gone else "")
    gone.note("GONE"), gone.do(schedules.create_task, "GONE", cron="0 9 * * *")
    assert Turn.objects.filter(actor=stays.user, history__contains="GONE") and Summary.objects.filter(actor=stays.user)
    service.export_user(gone.user, archive := BytesIO())
    exported = json.loads(ZipFile(archive).read(f"conversations/{gone.conversation_id}.json"))
    assert "Re: GONE" in str(exported) and "Stays" not in str(exported)

    erase(gone.user)
    assert "GONE" not in str([list(table.objects.values()) for table in user_rows.OWNER_OF])
    assert roles(stays) == [(stays.user.username, "owner"), ("carla", "reader")]
    assert texts(team.carla)[-4:] == ["Stays", "Re: Stays"] * 2
    assert [message.position for message in stays.messages] == list(range(len(stays.messages)))
    stays.do(service.select, stays.messages[-3].versions[0])
    assert stays.retry().text == "Re: Stays" and stays.ask("More").text == "Re: More"


def test_an_heirs_turns_are_paid_by_their_own_account(team, parrot, configure):
    configure(ACCOUNT=lambda user, scope: f"{user} Ltd")
    team.alice.ask("Mine")
    service.erase_user(team.alice.user)
    team.bruno.ask("His")
    assert Turn.objects.get().paying_account == "bruno Ltd"


def test_a_conversation_goes_with_its_owner_if_no_writer_is_left(team):
    team.alice.do(service.share, "bruno", "reader")
    assert service.erase_user(team.alice.user).conversations == 1
    assert not Conversation.objects.exists() and not Member.objects.exists()


def test_retention_counts_any_members_note_and_takes_the_members_along(team):
    long_ago = Conversation.objects.get().created_at.replace(year=2001)
    Conversation.objects.update(updated_at=long_ago)
    team.bruno.note("Still here")
    assert rounds.prune(30) == 0
    Conversation.objects.update(updated_at=long_ago)
    assert rounds.prune(30) == 1 and not Member.objects.exists()


def test_the_admin_shows_members_and_authors_and_can_stop_the_sharing(team, parrot, admin_client):
    team.bruno.do(service.rate, team.bruno.ask("Hello").id, "down", comment="Too curt")
    key, base = Conversation.objects.get().pk, "/admin/chat_scopes/conversation/"
    page = admin_client.get(f"{base}{key}/change/").text
    assert all(shown in page for shown in ("Bruno Brandt", "user: bruno", "assistant: bruno", "Too curt"))
    admin_client.post(base, {"action": "stop_sharing", "_selected_action": key})
    assert roles(team.alice) == [("alice", "owner")] and not team.alice.do(service.describe).shared
