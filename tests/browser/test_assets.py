"""The shipped files: how they are served, and which of them a page loads."""

import gzip
import json
import re
import shutil

import pytest
from playwright.sync_api import expect

from chat_scopes.web import assets
from chat_scopes.web.strings import STRINGS
from tests.js import size
from tests.support.script import Call
from tests.support.waiting import eventually


@pytest.fixture
def joined():
    return False


@pytest.fixture
def copy(tmp_path, monkeypatch):
    monkeypatch.setattr(assets, "ROOT", shutil.copytree(assets.ROOT, tmp_path / "static"))
    assets.read.cache_clear()
    yield assets.ROOT
    assets.read.cache_clear()


def test_a_file_is_served_for_good_under_its_hash(client):
    url = assets.bundle().url("views/chat.js")
    plain, packed = client.get(url), client.get(url, headers={"Accept-Encoding": "gzip, br"})
    assert plain.content == gzip.decompress(packed.content) == (assets.ROOT / "views" / "chat.js").read_bytes()
    assert plain["Content-Type"].startswith("text/javascript")
    assert "immutable" in plain["Cache-Control"]
    assert plain["Vary"] == "Accept-Encoding"


@pytest.mark.parametrize("name", ["missing.js", "views", "types.d.ts", "../../assets.py"])
def test_nothing_else_is_served(client, name):
    assert client.get(assets.bundle().url(name)).status_code == 404


def test_a_change_to_one_file_moves_them_all(client, copy, settings):
    settings.DEBUG = True
    old = assets.bundle().url("app.js")
    (copy / "dom.js").write_text("// changed")
    new = assets.bundle().url("app.js")
    assert (client.get(old).status_code, client.get(new).status_code) == (404, 200)


def test_the_stylesheet_holds_the_styles_of_every_view(client):
    served = client.get(assets.bundle().url("chat.css")).content
    assert b"@import" not in served
    parts = list((assets.ROOT / "styles").iterdir())
    assert parts
    assert [part.name for part in parts if part.read_bytes() not in served] == []


def test_the_first_view_fits_its_budget():
    assert size.minified() <= size.BUDGET


def test_a_page_preloads_exactly_what_the_element_imports_at_once(tmp_path):
    report = tmp_path / "report.json"
    options = [
        "--bundle",
        "--format=esm",
        "--external:./lazy/*",
        "--external:../lazy/*",
        f"--outdir={tmp_path}",
        f"--metafile={report}",
    ]
    size.esbuild("element.js", *options, folder=assets.ROOT)
    assert set(json.loads(report.read_text())["inputs"]) == set(assets.bundle().first_view_modules)


def test_the_task_editor_loads_when_needed_and_says_so_if_it_cannot(chat, provider, proxy):
    chat.ask(provider.script(Call("schedule_task", prompt="Check", cron="0 9 * * 1-5")), "awaiting_approval")
    chat.button("Approve").click()
    chat.wait_for("complete")
    assert (proxy.count(r"(?<!/lazy)/\w+\.css$"), proxy.count(r"/chat\.css$")) == (2, 1)

    chat.page.route("**/lazy/*", lambda route: route.abort())
    chat.page.get_by_role("link", name="Open task").click()
    expect(chat.page.get_by_role("alert")).to_have_text("The server could not be reached.")

    chat.page.unroute("**/lazy/*")
    chat.button("Retry").click()
    expect(chat.page.get_by_label("Prompt")).to_have_value("Check")


def test_a_tab_needs_no_download_to_recover_or_to_go_on_after_a_deploy(chat, provider, proxy):
    chat.ask("Hello")
    fetched = "performance.getEntriesByType('resource').map((entry) => entry.name)"
    names = assets.bundle().lazy_files
    eventually(lambda: all(name in str(chat.page.evaluate(fetched)) for name in names))
    gone = proxy.hold("/assets/", "up")
    proxy.refusing_sockets = True
    probe = proxy.hold("api/session/")  # Or the notice would show for only half a second.
    for link in proxy.sockets():
        link.cut()
    expect(chat.notices).to_contain_text("Reconnecting")
    probe.release()

    chat.ask(provider.script(Call("publish", text="card:news")), "awaiting_approval")
    expect(chat.page.locator(".approval .order")).to_be_visible()
    chat.answers.first.locator('[name="rate.up"]').click()
    expect(chat.answers.first.locator('[name="rate.up"]')).to_have_attribute("aria-pressed", "true")
    chat.choose("Activity")
    expect(chat.dialog).to_contain_text("Model request")
    assert not gone.caught


def test_every_lazy_script_loads_as_it_is_shipped(visit):
    bundle = assets.bundle()
    urls = [bundle.url(name) for name in bundle.lazy_files + bundle.team_files if name.endswith(".js")]
    loaded = visit("/chat/").page.evaluate(
        "(urls) => Promise.all(urls.map((url) => import(url).then(() => url)))", urls
    )
    assert loaded == urls != []


def test_a_page_from_before_a_deploy_gets_the_current_release(visit, alice):
    page = alice.request("GET", "/host/launcher/1/").body.decode().replace(assets.bundle().version, "old")
    assert "/assets/old/lazy/launcher.js" in page
    chat = visit("/react/")
    chat.page.set_content(page)
    chat.page.locator("scoped-chat-launcher").get_by_role("button").first.click()
    chat.ask("Hello")


def test_the_scripts_and_the_catalogue_have_the_same_strings():
    source = b"".join(assets.bundle().files.values()).decode()
    used = set(re.findall(r'\b(?:t|button|iconButton|textField|ask|confirm|show)\(\s*"([\w.]+)"', source))
    assert used - set(STRINGS) == set()
    quoted = {*re.findall(r'"(\w+)(?:\.\w+)?"', source), *re.findall(r"`(\w+)\.\$\{", source)}
    assert {key.partition(".")[0] for key in STRINGS} - quoted == set()
