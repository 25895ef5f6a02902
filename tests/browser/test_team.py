"""Several people in one conversation, each in a browser of their own. `tests/demo/test_team.py` has the usual paths."""

import pytest
from playwright.sync_api import expect

from tests.browser.test_feel import audit
from tests.support.person import Person
from tests.support.script import Call

EVERYONE = "tests.site.workshop.access.members_of"
TEAM = {
    "SHARE_WITH": EVERYONE,
    "HAND_OVER_TO": EVERYONE,
    "TOOLS": {"publish": {"APPROVERS": EVERYONE}, "change_data": {"APPROVERS": EVERYONE}},
    "DATA": {"team": {"MODEL": "auth.Group", "ADMIN": True}},
}


@pytest.fixture(scope="module")
def server(site):
    with site.server(chat={"SCOPES": {"project": TEAM}}) as server:
        yield server


@pytest.fixture
def bruno(server, alice):
    with Person(server) as person:
        person.grant(key=alice.scopes["project"])
        yield person


@pytest.fixture
def clara(server, alice):
    with Person(server) as person:
        person.grant(key=alice.scopes["project"])
        yield person


def share(chat, owner, person, role):
    assert owner.api("PUT", f"conversations/{chat.conversation}/members/{person.name}/", {"role": role}).status == 204


def test_each_member_is_offered_what_their_role_allows_over_polls(visit, proxy, provider, alice, bruno):
    proxy.refusing_sockets = True
    owner = visit()
    owner.ask(provider.script(Call("echo", value="looked up"), None, "Found."))
    owner.button("Share").click()
    expect(owner.dialog).to_contain_text("Members read all that was said")
    owner.dialog.get_by_label("Role of those you invite").select_option("Can read")
    owner.dialog.get_by_role("searchbox").fill("nobody")
    expect(owner.dialog).to_contain_text("Nothing matches")
    owner.dialog.get_by_role("searchbox").fill(bruno.name)
    owner.button(f"Add {bruno.name}").click()
    role = owner.dialog.get_by_label(f"Role of {bruno.name}")
    expect(role).to_have_value("reader")
    expect(owner.button("Added")).to_be_focused()

    member = visit("/chat/", person=bruno)
    member.page.route("**/members/", lambda route: route.abort())  # The role is known without them.
    member.page.locator("a.entry").click()
    expect(member.page.get_by_text("You can read this conversation")).to_be_visible()
    expect(member.field).to_be_hidden()
    member.page.unroute("**/members/")
    expect(member.page.locator(".author")).to_have_text([alice.name, f"Assistant, for {alice.name}"])
    member.answer.locator(".row summary").click()
    expect(member.answer).to_contain_text("Only the member who asked can see")
    assert "looked up" not in member.everything()
    member.page.get_by_label("Conversation options").click()
    expect(member.button("Activity")).to_be_visible()
    for name in ("Send", "Retry", "Edit", "Rename", "Clear", "Delete", "Share", "Ask for a person"):
        expect(member.button(name)).to_be_hidden()
    audit(member)

    role.select_option("Can write")
    owner.button("Close").click()
    member.ask(provider.script("Yours."))
    expect(member.button("Retry")).to_be_visible()
    expect(owner.answer).to_contain_text("Yours.")
    expect(owner.page.locator("[name=retry], [name=edit]")).to_have_count(0)

    member.page.route("**/members/", lambda route: route.abort())  # So the tab does not learn of its new role.
    share(owner, alice, bruno, "reader")
    member.say("Too late")
    expect(member.outgoing).to_contain_text("That is for another member")
    expect(member.notices).not_to_contain_text("Reconnecting")

    owner.button("Share 2").click()
    owner.button(f"Remove {bruno.name}").click()
    expect(member.screen).to_contain_text("you do not have access")
    assert "Yours." not in member.everything()


def test_a_note_stays_a_note_and_answers_no_question(visit, provider, alice, bruno):
    owner = visit()
    owner.ask(provider.script(Call("ask_user", question="Which one?", options=[]), None, "Thanks."), "awaiting_answer")
    share(owner, alice, bruno, "writer")
    member = visit(f"/chat/conversations/{owner.conversation}", person=bruno)
    expect(member.answer).to_contain_text("Awaiting an answer")
    assert "Which one?" not in member.everything()
    member.say(provider.script("Later."))
    expect(member.button("Withdraw")).to_be_visible()
    expect(owner.messages.last).to_contain_text("Queued")
    expect(owner.button("Withdraw")).to_be_hidden()
    member.button("Withdraw").click()
    expect(owner.prompts).to_have_count(1)

    owner.button("Note to members").click()
    owner.field.fill("אתה יודע?")
    owner.page.reload()
    expect(owner.button("Note to members")).to_have_attribute("aria-pressed", "true")
    owner.field.press("Enter")
    expect(member.messages.last).to_contain_text(f"{alice.name} · to members")
    expect(member.page.get_by_role("status")).to_contain_text(f"{alice.name}: אתה יודע?")
    expect(owner.prompts).to_have_count(2)
    latin, hebrew = owner.prompts.evaluate_all("(bubbles) => bubbles.map((each) => each.getBoundingClientRect().right)")
    assert latin == pytest.approx(hebrew, abs=1)
    expect(owner.button("Answer now")).to_be_hidden()
    owner.button("Note to members").click()
    owner.say("The first")
    expect(member.answer).to_contain_text("Thanks.")

    member.button("Members 2").click()
    member.button("Leave").click()
    expect(member.dialog).to_contain_text("What you wrote stays")
    member.button("Leave").click()
    member.page.wait_for_url("**/chat/")
    expect(owner.button("Share")).to_be_visible()


def test_the_first_approver_decides_and_the_author_can_withdraw(visit, provider, alice, bruno, clara):
    author = visit()
    author.ask(provider.script(Call("publish", text="news")), "awaiting_approval")
    expect(author.answer).to_contain_text("waits for approval by")
    first, second = (visit("/chat/", person=person) for person in (bruno, clara))
    expect(second.button("Approve")).to_be_visible()
    second.page.route("**/api/approvals/", lambda route: route.abort())  # Or its timer might bring the news first.
    first.page.get_by_label("Reason (optional)").fill("Too early")
    first.page.reload()
    first.button("Deny").click()
    expect(author.answers.first).to_contain_text(f"Denied by {bruno.name}: Too early")
    second.button("Approve").click()
    expect(second.page.locator(".approval")).to_contain_text(bruno.name)
    audit(second)

    author.wait_for("complete")
    author.ask(provider.script(Call("publish", text="more")), "awaiting_approval")
    first.page.evaluate("dispatchEvent(new Event('online'))")
    expect(first.button("Approve")).to_be_visible()
    author.button("Withdraw").click()
    expect(author.page.get_by_text("You withdrew this request.")).to_be_visible()
    first.page.evaluate("dispatchEvent(new Event('online'))")
    expect(first.page.locator(".approval").last).to_contain_text("no longer waits")
    assert alice.entries() == []

    author.wait_for("complete")
    share(author, alice, bruno, "reader")
    first.go(f"/chat/conversations/{author.conversation}")
    author.ask(provider.script(Call("publish", text="in place")), "awaiting_approval")
    expect(first.answer.locator(".approval")).to_contain_text("in place")
    first.button("Approve").click()
    expect(first.page.get_by_text(f"Approved by {bruno.name}")).to_be_visible()
    expect(first.page.locator(".approval")).to_have_count(0)


def test_an_approver_gets_the_card_of_a_change_only_if_they_may_see_it(visit, server, provider, clara):
    with Person(server, superuser=True) as asker, Person(server, superuser=True) as boss:
        key = asker.scopes["project"]
        clara.grant(key=key)
        change = {"table": "team", "action": "add", "values": {"name": "Night shift"}}
        author = visit(person=asker)
        author.say(provider.script(Call("change_data", changes=[change]), None, "I could not."))
        expect(author.answer).to_contain_text("I could not.")
        expect(author.answers.first).to_contain_text("nobody can give it")

        boss.grant(key=key)
        author.ask(provider.script(Call("change_data", changes=[change])), "awaiting_approval")
        conversation = author.conversation
        blind, seeing = (visit(f"/chat/conversations/{conversation}", person=person) for person in (clara, boss))
        expect(blind.page.locator(".approval")).to_contain_text("someone else has to decide it")
        assert "Night shift" not in blind.everything() and blind.button("Approve").count() == 0
        expect(seeing.page.locator(".approval table.changes")).to_contain_text("Night shift")

        # As when its author has too many turns running. The request must stay open.
        later = {"status": "conflict", "message": "Try again later."}
        seeing.page.route("**/approvals/*/", lambda route: route.fulfill(status=409, json=later), times=1)
        seeing.button("Approve").click()
        expect(seeing.page.get_by_role("alert")).to_have_text("Try again later.")
        seeing.button("Approve").press("Enter")
        expect(author.page.locator("table.changes.saved")).to_contain_text("Night shift")


def test_a_member_takes_over_and_a_second_taker_is_told_over_polls(visit, proxy, alice, bruno, clara):
    proxy.refusing_sockets = True
    asker = visit()
    asker.ask("Hello")
    share(asker, alice, bruno, "reader")
    member = visit(f"/chat/conversations/{asker.conversation}", person=bruno)
    asker.button("Ask for a person").click()
    asker.dialog.get_by_role("textbox").fill("<b>Stuck</b>")
    asker.dialog.get_by_role("textbox").press("Enter")
    expect(asker.page.locator(".team-notices")).to_contain_text("Nobody has taken over yet")
    expect(asker.button("Retry")).to_be_hidden()
    late = visit("/chat/", person=clara)
    late.page.get_by_role("link", name="<b>Stuck</b>").click()
    expect(member.page.locator(".team-notices")).to_contain_text("<b>Stuck</b>")
    audit(member)

    member.button("Take over").click()
    expect(member.field).to_be_visible()
    expect(asker.page.locator(".team-notices")).to_contain_text(f"{bruno.name} is answering.")
    late.button("Take over").click()
    expect(late.dialog.get_by_role("alert")).to_contain_text(bruno.name)
