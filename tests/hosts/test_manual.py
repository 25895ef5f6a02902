"""The quick start and the recipes, run as printed."""

import pytest
from playwright.sync_api import expect

from tests.hosts.browsing import say, watch_an_answer_stream
from tests.hosts.newcomer import ada_at, start_project
from tests.hosts.project import Project, Visitor, samples
from tests.support.script import Call

TICKET_ADMIN = """
# desk/admin.py
from desk.models import Ticket
admin.site.register(Ticket, fields=["owner", "title", "description"])
"""
WAGTAIL_TREE = """
from django.contrib.auth.models import Group, Permission, User
from home.models import HomePage
from wagtail.models import GroupPagePermission

home = HomePage.objects.get()
news, _ = (home.add_child(instance=HomePage(title=title)) for title in ("News", "Board minutes"))
story = news.add_child(instance=HomePage(title="Harbour opens", search_description="Boats are back"))
writers = Group.objects.create(name="Writers")
writers.permissions.add(Permission.objects.get(codename="access_admin"))
GroupPagePermission.objects.create(group=writers, page=news, permission_type="change")
User.objects.create_user("wanda", password="pw").groups.add(writers)
print(story.pk)
"""


@pytest.fixture(scope="module")
def desk(tmp_path_factory, provider):
    project = start_project(tmp_path_factory.mktemp("desk"), provider)
    project.shell("User.objects.filter(username='ada').update(is_superuser=True)")
    project.append(
        *samples("docs/quickstart.md", "Embed the chat"),
        *samples("docs/quickstart.md", "Give the agent tools"),
        *samples("docs/quickstart.md", "Write safely"),
        *samples("docs/recipes.md", "Start a conversation when an object is created"),
        TICKET_ADMIN,
    )
    with project.server() as server, ada_at(server) as ada:
        yield project, ada


def test_the_quick_start_ends_in_an_embedded_agent_that_asks_before_it_acts(desk, provider, page):
    project, ada = desk
    ada.lend_cookies(page)
    page.goto(f"{ada.server.url}/tickets/1/")
    prompt = provider.script(Call("read_ticket"), None, Call("close_ticket"), "All done", title=["Closing"])
    say(page, prompt)
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_text("All done").first).to_be_visible()
    assert "Printer on fire: Smoke on the third floor" in str(provider.requests(prompt))
    assert project.shell("print(Ticket.objects.get(pk=1).closed)") == "True"


def test_a_new_object_gets_a_conversation(desk):
    _, ada = desk
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert (
        ada.request("POST", "/admin/desk/ticket/add/", b"owner=1&title=Leak&description=Wet", headers=form).status
        == 302
    )
    (conversation,) = ada.get("ticket/scopes/3/conversations/")["results"]
    texts = [message["parts"][0]["text"] for message in ada.settled(conversation["conversationId"])]
    assert texts == ["Suggest a first reply.", "ok"]


@pytest.mark.slow  # Wagtail's own migrations take most of a minute.
def test_wagtail_pages_follow_wagtails_own_permissions(tmp_path, provider, page):
    project = Project(tmp_path, provider)
    project.run("-c", "from wagtail.bin.wagtail import main; main()", "start", "mysite", ".")
    project.append(
        *samples("docs/recipes.md", "Wagtail pages"),
        "# mysite/settings/base.py\nWAGTAIL_GRAVATAR_PROVIDER_URL = None\nWAGTAIL_ENABLE_UPDATE_CHECK = False\n",
    )
    project.manage("migrate")
    story = int(project.shell(WAGTAIL_TREE))

    with project.server() as server, Visitor(server, page=story).sign_in("/admin/login/", "wanda", "pw") as wanda:
        assert sorted(scope["title"] for scope in wanda.get("page/scopes/")["results"]) == ["Harbour opens", "News"]
        wanda.lend_cookies(page)
        page.goto(f"{server.url}/admin/pages/{story}/edit/")
        page.get_by_role("button", name="Actions", exact=True).click()
        page.get_by_role("link", name="Chat").click()
        assert "Boats are back" in str(provider.requests(watch_an_answer_stream(page, provider)))

        tab = wanda.tab(kind="page")
        tab.ask("Hello")
        project.shell("GroupPagePermission.objects.filter(group__name='Writers').delete()")
        assert tab.refused("message", content="And now?")["status"] == "access_denied"

        project.shell(f"HomePage.objects.get(pk={story}).delete()")
        assert project.shell("print(Conversation.objects.count())") == "0"
