"""The element where a proxy refuses sockets, and the manual's React component."""

import json
import time

from playwright.sync_api import expect

from tests.docs.manual import ROOT, blocks
from tests.js.size import esbuild
from tests.support.script import Call
from tests.support.transcript import text_of
from tests.support.waiting import eventually


def test_the_element_works_where_sockets_are_refused(visit, proxy, alice, provider):
    proxy.refusing_sockets, start = True, time.monotonic()
    chat, gate = visit(), provider.gate()
    chat.say(provider.script("Over **plain** ", gate, "HTTP.", Call("publish", text="it"), "Published."))
    expect(chat.prose.locator("strong")).to_have_text("plain")
    routine = (time.monotonic() - start) // 5  # On a slow machine, the poller has checked the login meanwhile.
    assert proxy.count("/session/") <= 2 + routine, "it polls only after a reconnect, which shows as a lost connection"
    proxy.cut()
    chat.page.reload()
    expect(chat.prose).to_have_text("Over plain")
    gate.open()
    chat.button("Approve").click()
    expect(chat.answer).to_contain_text("Published.")
    chat.wait_for()

    chat.say(provider.script("Stop me", provider.gate()))
    expect(chat.prose).to_have_text("Stop me")
    proxy.cut()
    chat.button("Stop").click()
    chat.wait_for("stopped")
    assert (alice.entries(), chat.prompts.count(), proxy.sockets()) == (["it"], 2, [])

    proxy.refusing_sockets = False
    chat.page.evaluate("dispatchEvent(new Event('offline'))")
    eventually(proxy.sockets)
    chat.ask(provider.script("On a socket again."))

    proxy.refusing_sockets = True
    chat.page.reload()
    chat.ask(provider.script("Over HTTP again."))
    alice.lever("logout")
    expect(chat.messages).to_have_count(0)


def test_the_manuals_react_component_survives_a_reload_and_stops(visit, alice, provider, tmp_path):
    (component,) = blocks("frontends.md", "jsx")
    props = {
        "api": f"/chat/api/project/scopes/{alice.scopes['project']}/ai-sdk/",
        "id": "mine",
        "headers": {"X-CSRFToken": alice.csrf},
    }
    (tmp_path / "app.jsx").write_text(f"""{component}
        import {{ createRoot }} from "react-dom/client";
        createRoot(document.querySelector("main")).render(<Chat {{...{json.dumps(props)}}} />);""")
    (tmp_path / "node_modules").symlink_to(ROOT / "node_modules")
    # zod tries `eval` unless it is told not to, which the site's content security policy would report.
    no_eval = "--banner:js=globalThis.__zod_globalConfig = { jitless: true };"
    esbuild("app.jsx", "--bundle", "--jsx=automatic", "--outfile=app.js", no_eval, folder=tmp_path)

    chat = visit("/chat/")
    chat.page.route("**/react/app.js", lambda route: route.fulfill(path=tmp_path / "app.js"))
    page = chat.go("/react/").page
    field, gate = page.get_by_label("Message"), provider.gate()
    field.fill(prompt := provider.script("Half ", gate, "and more", provider.gate()))
    field.press("Enter")
    expect(page.locator("p")).to_have_text([prompt, "Half"])
    page.reload()
    expect(page.locator("p")).to_have_text([prompt, "Half"])
    gate.open()
    expect(page.locator("p")).to_have_text([prompt, "Half and more"])
    expect(field).to_be_disabled()
    page.get_by_role("button", name="Stop").click()
    expect(field).to_be_enabled()
    answer = alice.settled(alice.conversations()[0]["conversationId"], "stopped")[-1]
    assert text_of(answer) == "Half and more"
