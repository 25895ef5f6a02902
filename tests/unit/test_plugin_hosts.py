"""What a large host such as NetBox does to an app that it loads as a plugin."""

import json
import re
from io import StringIO
from pathlib import Path

import pytest
from django.contrib import admin
from django.core.management import call_command
from django.template import Context, Template
from django.urls import include, path

import chat_scopes
from chat_scopes import service
from chat_scopes.checks import check_server
from chat_scopes.models import Conversation


def test_the_urls_may_be_inside_other_namespaces(settings, tmp_path, client, admin_client, chat, parrot, configure):
    plugin = [path("chat/", include("chat_scopes.urls", namespace="talk"))]
    plugins = [path("", include([path("desk/", include((plugin, "desk")))]))]
    patterns = [path("admin/", admin.site.urls), path("plugins/", include((plugins, "plugins")))]
    settings.ROOT_URLCONF, settings.MEDIA_ROOT = type("Urls", (), {"urlpatterns": patterns}), tmp_path
    configure(attachments=True)
    base = "/plugins/desk/chat/"
    assert check_server() == []

    client.force_login(chat.user)
    script = re.search(rf'"({base}assets/\w+/element.js)"', client.get(base).text)[1]
    assert client.get(script).status_code == 200
    file = service.upload(chat.user, "a.txt", b"hello", scope=chat.scope)
    assert file.url.startswith(base) and client.get(file.url).getvalue() == b"hello"
    chat.ask("hi")
    assert (
        admin_client.get(f"/admin/chat_scopes/conversation/{Conversation.objects.get().pk}/change/").status_code == 200
    )
    call_command("chat_scopes_schema", "openapi", stdout=(printed := StringIO()))
    assert json.loads(printed.getvalue())["servers"] == [{"url": f"{base}api"}]


def test_the_launcher_needs_a_request_to_ask_access_about(rf, user, stranger, project, caplog):
    def launcher(visitor=None):
        request = rf.get("/")
        request.user = visitor
        values = {"project": project} | ({"request": request} if visitor else {})
        return Template("{% load chat_scopes %}{% scoped_chat_launcher project %}").render(Context(values))

    assert "<scoped-chat-launcher" in launcher(user) and launcher(stranger) == "" and not caplog.text
    assert launcher() == "" and "without the request" in caplog.text


@pytest.mark.parametrize(
    "mistake",
    [
        pytest.param(r"\.a?iterator\(|chunked_cursor", id="a server-side cursor, which PgBouncer loses"),
        pytest.param(r"pg_(try_)?advisory_lock", id="a lock of the session, which PgBouncer shares"),
        pytest.param(r"""(reverse\(|url )["']chat_scopes:""", id="a URL name that a plugin's namespace hides"),
    ],
)
def test_no_module_uses(mistake):
    sources = [file for file in Path(chat_scopes.__file__).parent.rglob("*") if file.suffix in (".py", ".html")]
    assert sources and [file.name for file in sources if re.search(mistake, file.read_text("utf-8"))] == []
