"""The element inside other people's pages and sites."""

import re

import pytest
from django.utils import translation
from playwright.sync_api import expect

from chat_scopes.web.strings import STRINGS
from tests.browser.proxy import Proxy
from tests.site.settings import MIDDLEWARE
from tests.support.script import Call
from tests.support.waiting import eventually


@pytest.fixture
def embedded(visit, alice):
    return visit(f"/host/project/{alice.scopes['project']}/")


def test_styles_cross_the_boundary_only_as_variables(visit, alice):
    chat = visit(f"/host/project/{alice.scopes['project']}/?hostile")
    chat.ask("Hello")
    usual = {"color": "rgb(27, 29, 35)", "font-size": "15px", "letter-spacing": "normal", "text-transform": "none"}
    for name, value in usual.items():
        expect(chat.prose.locator("p")).to_have_css(name, value)
    expect(chat.button("Send")).to_have_css("background-color", "rgb(0, 100, 80)")
    expect(chat.page.locator("#outside")).to_have_css("padding", "0px")


def test_it_survives_removal_reinsertion_and_replacement(embedded, provider, proxy):
    chat, gate = embedded, provider.gate()
    chat.say(provider.script("Before", gate, " and after"))
    expect(chat.prose).to_have_text("Before")
    chat.field.fill("A draft")

    chat.page.evaluate("(window.kept = document.querySelector('scoped-chat')).remove()")
    eventually(lambda: not proxy.sockets())
    chat.page.evaluate("document.querySelector('main').append(kept)")
    expect(chat.prose).to_have_text("Before")
    chat.page.evaluate("kept.replaceWith(kept.cloneNode())")
    expect(chat.prose).to_have_text("Before")
    gate.open()
    expect(chat.prose).to_have_text("Before and after")
    expect(chat.field).to_have_value("A draft")
    eventually(lambda: len(proxy.sockets()) == 1)


def test_a_reinserted_page_takes_its_old_title_with_it(chat, provider):
    chat.ask(provider.script(Call("publish", text="news")), "awaiting_approval")
    expect(chat.page).to_have_title("(1) Chat")
    chat.page.evaluate("document.querySelector('main').append(document.querySelector('scoped-chat'))")
    chat.button("Deny").click()
    expect(chat.page).to_have_title("Chat")


def test_a_slow_stylesheet_does_not_cost_the_composer_its_focus(visit, proxy):
    slow = proxy.hold("chat.css")
    chat = visit(wait_until="domcontentloaded")
    slow.wait()
    eventually(proxy.sockets)
    chat.frames()
    slow.release()
    expect(chat.field).to_be_focused()


def test_it_follows_a_changed_scope_attribute(embedded, alice):
    embedded.ask("Hello")
    other = alice.lever("add_project", name="Lighthouse")
    embedded.page.locator("scoped-chat").evaluate("(chat, key) => chat.setAttribute('scope', key)", other)
    expect(embedded.screen).to_contain_text("Lighthouse")


def test_an_embedded_chat_comes_back_to_its_conversation(embedded, visit, provider):
    chat, address = embedded, embedded.page.url
    chat.ask(provider.script("Older", title=["Older title"]))
    expect(chat.title).to_have_text("Older title")
    chat.button("New chat").click()
    expect(chat.title).to_have_text("New chat")
    expect(chat.messages).to_have_count(0)
    chat.page.reload()
    expect(chat.title).to_have_text("New chat")
    chat.ask(provider.script("Newer"))

    chat.button("Conversations").click()
    expect(chat.side.get_by_role("link")).to_have_count(2)  # The rows move until then.
    chat.side.get_by_role("link", name="Older title").click()
    expect(chat.prose).to_have_text("Older")
    chat.page.reload()
    expect(chat.prose).to_have_text("Older")
    assert chat.page.url == address
    expect(visit(address.removeprefix(chat.origin)).prose).to_have_text("Newer")


def test_the_tag_can_name_one_of_two_kinds_on_a_model(visit, alice):
    key = alice.scopes["review"] = alice.scopes["notebook"]
    visit(f"/host/review/{key}/").ask("Hello")
    assert (len(alice.conversations("review")), len(alice.conversations("notebook"))) == (1, 0)


@pytest.mark.parametrize("joined", [False])
def test_it_works_translated_under_a_prefix_i18n_patterns_and_a_required_login(visit, site, alice, provider):
    settings = {
        "ROOT_URLCONF": "tests.browser.host.prefixed",
        "MIDDLEWARE": [*MIDDLEWARE, "django.contrib.auth.middleware.LoginRequiredMiddleware"],
        "USE_THOUSAND_SEPARATOR": True,
        "STATIC_ROOT": str(site.folder / "static"),
        "STORAGES": {"staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.ManifestStaticFilesStorage"}},
    }
    site.manage("collectstatic", "--noinput", settings=settings)
    server = site.server(flags=["--root-path", "/sub"], settings=settings)
    key = alice.lever("add_project", name="Large key", key=1_234_567)
    with Proxy(server.port) as proxy:
        chat = visit(f"/sub/ar/host/project/{key}/", port=proxy.port)
        chat.ask(provider.script("[here](/conversations/123e4567-e89b-42d3-a456-426614174000)", again=["Again"]))
        expect(chat.prose.get_by_role("link")).to_have_attribute("href", re.compile("^/sub/ar/chat/conversations/"))
        chat.button("Retry").click()
        expect(chat.prose).to_have_text("Again")
        chat.choose("Open as a page")
        expect(chat.prose).to_have_text("Again")
        assert chat.side.bounding_box()["x"] > chat.field.bounding_box()["x"]
        # Django's own catalogue has this word.
        with translation.override("ar"):
            chat.choose(word := str(STRINGS["delete"]))
        assert word != "Delete"
        assert proxy.count("/sub/ws/chat/project/") == 2

    script = re.search(r"/sub/ar/chat/assets/\S+/element.js", chat.page.content())[0]
    alice.cookies.clear()
    assert alice.request("GET", script, server=server).status == 200
    server.stop()
