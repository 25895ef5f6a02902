"""One account's staff and user try every URL of the admin and the chat with another account's ids, and find nothing.

The URLs come from the URLconf. A new route with a parameter or a body that is not listed here fails the test.
"""

import re
from dataclasses import dataclass
from datetime import timedelta
from itertools import product
from urllib.parse import unquote

import pytest
from asgiref.sync import async_to_sync
from django.apps import apps
from django.contrib import admin
from django.contrib.auth.models import Group, Permission, User
from django.contrib.contenttypes.models import ContentType
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction
from django.db.models import Q
from django.http import HttpResponse
from django.urls import URLResolver, get_resolver, path
from django.utils import timezone

from chat_scopes import service
from chat_scopes.admin import ChatAdminMixin
from chat_scopes.models import Conversation, Job, StoredFile, Task, Turn, Usage
from chat_scopes.service import schedules
from chat_scopes.testing import ChatClient, ScriptedModel, call
from tests.site.workshop import access
from tests.site.workshop.models import Project

PARAMETER = re.compile(r"\(\?P<(\w+)>[^)]*\)|<(?:\w+:)?(\w+)>")
METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
ADMIN_QUERIES = (
    "",
    "q=words",
    "account=Harbour",
    "_facets=1&feedback=any",
    "conversation__id__exact=1",
    "user=Harbour-person",
)
PROMPT = {"id": "m", "role": "user", "content": "hi", "parts": [{"type": "text", "text": "hi"}]}
# What a route needs in order to get past validation, by a part of its path.
QUERIES = {"/sent/": "clientId=first", "/schedule/": "cron=0+9+*+*+*&timeZone=UTC"}
BODIES = {
    "/agent/": {"paused": False},
    "/members/": {"role": "writer"},
    "/edit/": {"content": "hi"},
    "/feedback/": {"rating": "up"},
    "/approvals/": {"approved": True},
    "/answers/": {"answer": "yes"},
    "/ai-sdk/": {"id": "chat", "messages": [PROMPT], "trigger": "submit-message"},
    "/ag-ui/": {"threadId": "chat", "runId": "run", "messages": [PROMPT]},
    "/messages/": {"content": "hi"},
    "/stop/": {},
    "/tasks/": {"paused": True},
    "/conversations/": {"title": "Mine"},
}


@dataclass
class Customer:
    user: User
    project: Project
    parameters: dict
    keys: dict  # The primary keys of its rows, by the admin's path for their table.
    secrets: list


def customer(name):
    """A user who is also staff of their account, with a row in every table and a turn in every state."""
    user = User.objects.create(username=f"{name}-person", is_staff=True)
    user.groups.add(Group.objects.create(name=name))
    allowed = Q(content_type__app_label="chat_scopes") | Q(codename__in=["view_user", "delete_user"])
    user.user_permissions.set(Permission.objects.filter(allowed))
    project = Project.objects.create(name=name)
    project.members.add(user)
    words = f"words-of-{name[::-1]}"
    chat = ChatClient(user, project, model=ScriptedModel(words, call("publish", text=words)))
    file = service.upload(user, f"{words}.txt", words.encode(), scope=project)
    chat.conversation_id = service.send(user, words, scope=project, client_id="first", files=[file.id]).conversation_id
    chat.ask(words)
    answer = chat.messages[1]
    service.rate(user, chat.conversation_id, answer.id, "down", comment=words)
    service.rename(user, chat.conversation_id, words)
    schedules.create_task(user, chat.conversation_id, words, cron="0 9 * * *")
    running = service.send(user, words, scope=project).conversation_id  # Its turn stays pending.
    usage = Usage.objects.filter(account=name)
    usage.update(model=words, cost=len(name))
    usage.filter(type="title").update(created_at=timezone.now() - timedelta(days=3))
    conversations, task = Conversation.objects.filter(owner=user), Task.objects.get(conversation__owner=user)
    parameters = {
        **dict.fromkeys(("conversation_id", "chat_id", "thread_id"), (chat.conversation_id, running)),
        "message_id": [answer.id],
        "tool_call_id": [Job.objects.get(conversation__owner=user, type="tool").uuid],
        "task_id": [task.uuid],
        "file_id": [file.id],
        "person_id": [user.username],
        "kind": ["project"],
        "scope_id": [project.pk],
        "by": ["day", "user", "account", "model"],
        "app_label": ["chat_scopes"],
        "content_type_id": [ContentType.objects.get_for_model(Conversation).pk],
        **dict.fromkeys(("version", "name", "url"), ("x",)),
    }
    keys = {
        "chat_scopes/conversation/": [row.pk for row in conversations],
        "chat_scopes/task/": [task.pk],
        "chat_scopes/usage/": [row.pk for row in usage],
        **{f"chat_scopes/{table}/": [1] for table in ("turn", "answerrating", "overview")},  # They are only lists.
        "auth/user/": [user.pk],
        "auth/group/": [user.groups.get().pk],
        "r/": [conversations[0].pk],
    }
    ids = [row.uuid for row in (*conversations, task, *StoredFile.objects.filter(owner=user))]
    return Customer(user, project, parameters, keys, [words, name, *map(str, ids)])


def routes(patterns, prefix=""):
    for pattern in patterns:
        route = prefix + str(pattern.pattern).removeprefix("^").removesuffix("$").replace("\\.", ".")
        yield from routes(pattern.url_patterns, route) if isinstance(pattern, URLResolver) else [route]


def urls(prefix, whose, **other):
    """Each route below the prefix, with each choice of that customer's ids."""
    for route in routes(get_resolver().url_patterns):
        if route.startswith(prefix):
            known = whose.parameters | other
            for table, keys in whose.keys.items():
                if route.startswith(f"admin/{table}"):
                    known |= dict.fromkeys(("object_id", "pk", "id"), keys)
            choices = [known[regex or plain] for regex, plain in PARAMETER.findall(route)]
            for values in product(*choices):
                yield route, "/" + PARAMETER.sub("{}", route).format(*values)


def content(response):
    assert "event-stream" not in response.get("Content-Type", "")  # Reading it would never end.
    return (b"".join(response) + response.serialize_headers()).decode(errors="replace")


def leaks(response, whose):
    """The customer's secrets in a response, other than those that the request itself named."""
    asked, shown = unquote(response.wsgi_request.get_full_path()), content(response)
    if asked.startswith("/admin/auth/"):  # The list of users is the host's to narrow.
        shown = shown.replace(whose.user.username, "").replace(f">{whose.project.name}<", "")
    return [secret for secret in whose.secrets if secret in shown and secret not in asked]


def stored():
    tables = apps.get_app_config("chat_scopes").get_models()
    return {(table, row[0]): row for table in tables for row in table.objects.values_list()}


@pytest.fixture
def theirs(db, configure, settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path
    configure(ACCOUNT=access.account_of, ADMIN_ACCOUNTS=access.admin_accounts, attachments=True)
    return customer("Harbour")


@pytest.fixture
def ours(theirs, client):
    """Signed in. Whatever it does, every row of the other account stays as it was."""
    before = stored()
    ours = customer("Mill")
    client.force_login(ours.user)
    yield ours
    now = stored()
    assert {key: now.get(key) for key in before} == before


def test_staff_find_nothing_at_any_admin_url(theirs, ours, client):
    for route, url in urls("admin/", theirs):
        queries = ADMIN_QUERIES if "chat_scopes" in url and "<object_id" not in route.replace("path:", "") else [""]
        for response in (*(client.get(f"{url}?{query}") for query in queries), client.post(url, {"post": "yes"})):
            assert not leaks(response, theirs), response.wsgi_request.get_full_path()
        client.force_login(ours.user)  # One of the URLs signs out.


def test_the_same_admin_urls_do_show_an_account_to_its_own_staff(theirs, ours, client):
    showing = {url for _route, url in urls("admin/chat_scopes/", ours) if leaks(client.get(url), ours)}
    tables = ("conversation", "task", "usage")
    pages = {f"{table}/{ours.keys[f'chat_scopes/{table}/'][0]}/change/" for table in tables}
    pages |= {f"{table}/" for table in tables} | {f"usage/overview/{end}" for end in ("", "account.csv", "model.csv")}
    pages |= {"turn/", "answerrating/", "usage/overview/user.csv"}
    assert {f"/admin/chat_scopes/{page}" for page in pages} <= showing


def test_figures_count_only_the_accounts_that_one_may_see(theirs, ours, client, admin_client):
    def headlines(client, query=""):
        return [
            chart.total.text for chart in client.get(f"/admin/chat_scopes/usage/overview/?{query}").context["charts"]
        ]

    own = headlines(client)
    assert (own[0], own[1], own[4]) == ("2", "$12.00", "1") and own == headlines(admin_client, "account=Mill")
    assert headlines(admin_client)[:2] == ["4", "$33.00"]
    assert headlines(client, "account=Harbour") == ["0", "$0.00", "0", "–", "0"]


def test_the_id_of_another_accounts_turn_finds_nothing(theirs, ours, client):
    for whose, count in ((theirs, 0), (ours, 1)):
        turn = Turn.objects.filter(actor=whose.user).first()
        for table in ("conversation", "turn"):
            assert client.get(f"/admin/chat_scopes/{table}/?q={turn.uuid}").context["cl"].result_count == count


def test_no_action_reaches_another_account(theirs, ours, client):
    tried = set()
    for table in apps.get_app_config("chat_scopes").get_models():
        if admin.site.is_registered(table):
            page = f"chat_scopes/{table._meta.model_name}/"
            request = client.get(f"/admin/{page}").wsgi_request
            actions = sorted(admin.site.get_model_admin(table).get_actions(request), reverse=True)  # Deleting is last.
            for action, everything, confirmed in product(actions, "01", ("", "yes")):
                form = {"action": action, "_selected_action": theirs.keys[page], "select_across": everything}
                response = client.post(f"/admin/{page}", {**form, "post": confirmed}, follow=True)
                assert not leaks(response, theirs), action
                tried.add(action)
    assert tried >= {"force_unlock", "export_feedback", "delete_selected"}
    assert not Conversation.objects.filter(account="Mill").exists()


def test_staff_can_open_a_file_of_their_own_account(ours, client):
    file = StoredFile.objects.get(owner=ours.user)
    response = client.get(f"/admin/chat_scopes/conversation/{file.conversation_id}/files/{file.uuid}/")
    assert response.getvalue() == b"words-of-lliM"


def test_the_mixins_confirmation_names_the_obstacle(theirs, ours, rf):
    request = rf.get("/")
    request.user = ours.user
    pages = type("Copilot", (ChatAdminMixin, admin.ModelAdmin), {})(Project, admin.site)
    obstacle = "chat conversations of other accounts"
    assert pages.get_deleted_objects([theirs.project], request) == ([], {}, {obstacle}, [])
    assert obstacle not in pages.get_deleted_objects([ours.project], request)[2]


@pytest.mark.parametrize("asgi", [False, True])
@pytest.mark.parametrize(("page", "row"), [("workshop/project", "project"), ("auth/user", "user")])
def test_staff_cannot_delete_what_holds_another_accounts_conversations(
    theirs, ours, client, async_client, settings, page, row, asgi
):
    site = admin.AdminSite(name="staff")  # The host's own site, with plain admin classes and no Chat section.
    site.register([Project, User])
    settings.ROOT_URLCONF = type("Urls", (), {"urlpatterns": [path("staff/", site.urls)]})
    ours.user.user_permissions.add(*Permission.objects.filter(codename__in=["view_project", "delete_project"]))
    async_client.force_login(ours.user)
    post = async_to_sync(async_client.post) if asgi else client.post
    own, other = getattr(ours, row).pk, getattr(theirs, row).pk

    both = {"action": "delete_selected", "_selected_action": [own, other], "post": "yes"}
    assert post(f"/staff/{page}/", {**both, "post": ""}).status_code == 200
    with transaction.atomic():  # The deletion's own transaction makes no savepoint within a test's.
        assert post(f"/staff/{page}/", both).status_code == 403
    assert post(f"/staff/{page}/{other}/delete/", {"post": "yes"}).status_code == 403
    assert Conversation.objects.filter(account="Mill").count() == 2
    assert post(f"/staff/{page}/{own}/delete/", {"post": "yes"}).status_code == 302
    assert not Conversation.objects.filter(account="Mill").exists()


def test_the_hosts_own_views_may_delete_any_object(theirs, client, settings):
    def remove(request):
        theirs.project.delete()
        return HttpResponse()

    settings.ROOT_URLCONF = type("Urls", (), {"urlpatterns": [path("remove/", remove)]})
    assert client.post("/remove/").status_code == 200
    assert not Conversation.objects.exists()


def test_only_the_word_for_all_opens_every_account(theirs, configure, admin_client):
    for returned, seen in ((None, 0), ([], 0), ([None], 0), (["__all__"], 0), ("__all__", 2)):
        configure(ADMIN_ACCOUNTS=lambda request, returned=returned: returned)
        assert admin_client.get("/admin/chat_scopes/conversation/").context["cl"].result_count == seen


def ask(client, method, url):
    query = next((query for part, query in QUERIES.items() if part in url), "")
    if method == "POST" and url.endswith("/files/"):
        return client.post(url, {"file": SimpleUploadedFile("a.txt", b"hi")})
    body = next((body for part, body in BODIES.items() if part in url), {})
    return getattr(client, method.lower())(
        f"{url}?{query}", None if method == "GET" else body, content_type="application/json"
    )


def test_a_user_finds_nothing_at_any_route(theirs, ours, client):
    for route, url in urls("chat/", theirs):
        responses = [ask(client, method, url) for method in METHODS]
        assert not [leak for response in responses for leak in leaks(response, theirs)], url
        if route.startswith("chat/api/") and "_id>" in route:
            assert {response.status_code for response in responses} == {404, 405}, url
    for _route, url in urls("chat/api/", theirs, scope_id=[ours.project.pk]):
        assert not leaks(ask(client, "POST" if url.endswith("/stop/") else "GET", url), theirs), url
    for borrowed in ({"conversationId": theirs.parameters["chat_id"][0]}, {"files": theirs.parameters["file_id"]}):
        url = f"/chat/api/project/scopes/{ours.project.pk}/messages/"
        assert client.post(url, {"content": "hi", **borrowed}, content_type="application/json").status_code == 404


def test_the_same_routes_do_answer_their_own_user(theirs, client):
    client.force_login(theirs.user)
    showing = 0
    for _route, url in urls("chat/api/", theirs):
        response = ask(client, "GET", url)
        # A poll reads on another thread, which cannot see into this test's transaction. The call here is no query.
        assert response.status_code in (200, 204, 405) or "/poll/" in url or "/results/" in url, url
        if "event-stream" not in response.get("Content-Type", ""):
            showing += bool(leaks(response, theirs))
    assert showing >= 10
