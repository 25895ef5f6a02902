"""The chat in the host's page: its context, methods, slots and links, the launcher and the admin's copilot."""

from playwright.sync_api import expect

from tests.browser.test_admin import serve_static
from tests.browser.test_feel import audit
from tests.support.script import Emit
from tests.support.waiting import eventually

LABEL = "Ask <i>Acme</i>"
PHONE = {"viewport": {"width": 390, "height": 740}, "has_touch": True, "is_mobile": True}


def drive(chat, script, *arguments):
    """Run a script with the page's outermost chat element as `chat`, and `text` as its argument."""
    element = chat.page.locator("scoped-chat-launcher, scoped-chat").first
    return element.evaluate(f"async (chat, [text]) => {{ {script} }}", list(arguments))


def test_an_empty_chat_has_the_hosts_slots_and_starters(visit):
    chat = visit("/host/slots/")
    expect(chat.page.get_by_text("Our own welcome")).to_be_visible()
    expect(chat.page.get_by_text("Our own header")).to_be_visible()
    expect(chat.page.get_by_role("heading", name=LABEL)).to_have_count(0)
    audit(chat)
    chat.button("What does <b> mean?").click()
    expect(chat.prompts).to_have_text(["What does <b> mean?"])
    expect(chat.prompts).to_have_css("color", "rgb(1, 2, 3)")
    expect(chat.page.get_by_text("Our own welcome")).to_be_hidden()

    chat.go("/chat/?new").button(LABEL).click()
    chat.page.get_by_role("link", name=LABEL).click()
    expect(chat.page.locator(".welcome h3")).to_have_text(LABEL)


def test_a_prompt_has_the_context_of_the_moment_it_was_written(visit, proxy):
    chat = visit("/host/slots/")
    drive(chat, "window.clause = 1; chat.context = () => ({ clause })")
    chat.ask("Explain this")
    expect(chat.prose).to_have_text('{"clause": 1}')

    proxy.cut(refuse=True)
    expect(chat.notices).to_contain_text("Reconnecting")
    drive(chat, "chat.context = { clause: 2 }; await chat.send('And this'); chat.context.clause = 3")
    chat.page.goto("about:blank")  # Or this page might reconnect, and be left while its prompt is on its way.
    proxy.mend()
    chat.go("/host/slots/")
    expect(chat.prose).to_have_text('{"clause": 2}')

    drive(chat, "chat.context = { all: 'a'.repeat(20000) }")
    chat.say("Too much")
    expect(chat.outgoing).to_contain_text("Too muchThe page's context can have at most 16 KB.")

    drive(chat, "window.reportError = (error) => { window.reported = error.message }; chat.context = async () => ({})")
    chat.ask("Still sent")
    expect(chat.prose).to_have_text("{}")
    assert "not a promise" in chat.page.evaluate("reported")


def test_each_question_about_the_page_is_asked_once_with_its_own_context_which_shows(visit, provider):
    chat, gate = visit("/host/launcher/1/"), provider.gate()
    in_composer, queued = chat.page.locator(".composer .context"), chat.page.locator("[data-status=queued]")
    ask_about = "document.querySelector('#outside').onclick = () => chat.send(text, { comment: 1 })"
    drive(chat, ask_about, prompt := provider.script("Busy", gate))
    chat.page.locator("#outside").dblclick(position={"x": 5, "y": 5})
    expect(chat.prose).to_have_text("Busy")
    drive(chat, "for (const comment of [2, 3]) chat.send('Explain', { comment })")
    expect(chat.prompts).to_have_text([prompt, "Explain", "Explain"])
    expect(chat.page.locator("article .context")).to_have_text([f"Page context · comment: {n}" for n in (1, 2, 3)])
    expect(in_composer).to_have_count(0)

    queued.first.get_by_role("button", name="Edit").click()
    expect(in_composer).to_have_text("Page context · comment: 2")
    chat.field.press("Enter")
    expect(queued).to_have_count(2)
    expect(in_composer).to_have_count(0)
    gate.open()
    expect(chat.page.locator(".prose")).to_have_text(["Busy", '{"comment": 3}', '{"comment": 2}'])

    drive(chat, "chat.context = { clause: '<b>' }")
    in_composer.get_by_role("button", name="Page context ·").click()
    expect(chat.page.locator("scoped-chat dialog pre")).to_have_text('{ "clause": "<b>" }')
    chat.page.keyboard.press("Escape")
    audit(chat)
    chat.button("Send without the page's context").click()
    chat.ask("In general")
    expect(chat.prose).to_have_text("{}")
    drive(chat, "chat.context = { clause: 6 }")
    expect(in_composer).to_have_text("Page context · clause: 6")


def test_calls_wait_in_order_until_the_element_has_connected(visit, provider):
    chat = visit("/host/slots/")
    chat.ask("An older conversation")
    calls = """
      const early = chat.cloneNode();
      early.context = { clause: 5 };
      const results = [early.stop(), early.newChat(), early.setDraft("My draft"), early.send(text), early.send(" ")];
      early.focus();
      chat.replaceWith(early);
      return Promise.all(results);
    """
    prompt = provider.script("Thinking", provider.gate())
    assert drive(chat, calls, prompt) == [True, True, True, True, False]
    expect(chat.prompts).to_have_text([prompt])
    expect(chat.prose).to_have_text("Thinking")
    expect(chat.field).to_have_value("My draft")
    expect(chat.field).to_be_focused()

    drive(chat, "const fresh = chat.cloneNode(); fresh.stop(); chat.replaceWith(fresh)")
    chat.wait_for("stopped")

    elsewhere = "chat.newChat(); const sent = chat.send('Lost'); chat.setAttribute('kind', 'topic'); return sent"
    assert drive(chat, elsewhere) is False
    assert drive(chat, "return chat.send('Refused')") is False


def test_a_link_into_the_site_is_plain_and_can_be_taken_over(visit, provider):
    chat = visit("/host/slots/")
    source = Emit("Source", url="/host/launcher/2/", title="Second")
    chat.ask(provider.script("[First](/host/launcher/1/?a=1#b) and [Admin](/admin/)", source))
    expect(chat.prose.get_by_role("link")).to_have_text(["First"])

    take_over = "(event) => { event.preventDefault(); window.taken = event.detail }"
    drive(chat, f"document.addEventListener('scoped-chat:navigate', {take_over}, {{ once: true }})")
    chat.page.get_by_role("link", name="First").click()
    taken = chat.page.evaluate("taken")
    assert (taken["url"], taken["kind"]) == ("/host/launcher/1/?a=1#b", "assistant")
    chat.page.get_by_role("link", name="Second").click()
    expect(chat.page).to_have_url(f"{chat.origin}/host/launcher/2/")


def test_the_launcher_loads_late_and_keeps_streaming_from_page_to_page(visit, provider, proxy):
    chat = visit("/host/launcher/1/")
    expect(chat.button(LABEL)).to_be_visible()
    audit(chat)
    assert proxy.count(r"/(app\.js|chat\.css)$") == len(proxy.sockets()) == 0

    first, second = provider.gate(), provider.gate()
    chat.button(LABEL).click()
    expect(chat.field).to_be_focused()
    chat.say(provider.script("One", first, " two", second, "\n\nthree" * 60))
    expect(chat.prose).to_have_text("One")
    chat.go("/host/launcher/2/")
    first.open()
    expect(chat.prose).to_have_text("One two")
    assert chat.page.evaluate("document.activeElement === document.body")
    audit(chat)

    chat.page.get_by_label("Conversation options").click()
    chat.page.keyboard.press("Escape")
    expect(chat.field).to_be_visible()
    chat.page.keyboard.press("Escape")
    expect(chat.button(LABEL)).to_be_focused()

    chat.frames()
    second.open()
    chat.button(f"{LABEL}: Unread").click()
    chat.wait_for("complete")
    assert chat.distance_from_end() < 2
    chat.button("Close chat").click()
    expect(chat.button(LABEL)).to_be_visible()


def test_the_launchers_mark_leads_to_its_conversation(visit, provider, alice):
    chat = visit("/host/launcher/1/")
    assert drive(chat, "chat.context = { page: 1 }; return chat.send('From the page')") is True
    expect(chat.prose).to_have_text('{"page": 1}')
    chat.wait_for("complete")
    eventually(lambda: not alice.get("conversations/?marked=true")["results"])  # Or the mark could be this chat's.
    chat.button("Close chat").click()

    other = visit("/host/launcher/1/")
    drive(other, "chat.newChat(); await chat.send(text); chat.close()", provider.script(gate := provider.gate(), "Hi"))
    gate.wait_for_arrival()
    other.frames()  # The chat knows by then that it is out of sight.
    gate.open()
    expect(other.button(f"{LABEL}: Unread")).to_be_visible()
    chat.go("/host/launcher/2/").button(f"{LABEL}: Unread").click()
    expect(chat.prose).to_have_text("Hi")
    assert visit("/host/launcher/1/", person=None).page.locator("scoped-chat-launcher").count() == 0


def test_the_launcher_fills_a_phone_and_gives_way_to_a_link_and_to_back(visit, provider):
    chat = visit("/host/launcher/1/", color_scheme="dark", **PHONE)
    chat.button(LABEL).tap()
    expect(chat.button("Where am I?")).to_be_visible()
    assert chat.page.locator("scoped-chat").bounding_box() == {"x": 0, "y": 0, "width": 390, "height": 740}
    audit(chat)
    drive(chat, "chat.send(text)", provider.script("[Next](/host/launcher/2/)"))
    chat.wait_for("complete")
    chat.page.get_by_role("link", name="Next").tap()
    expect(chat.page).to_have_url(f"{chat.origin}/host/launcher/2/")
    opener = chat.page.get_by_role("button", name=LABEL)
    expect(opener).to_be_visible()

    opener.tap()
    expect(chat.field).to_be_visible()
    chat.page.go_back()
    expect(chat.field).to_be_hidden()
    opener.tap()
    chat.button("Close chat").tap()
    eventually(lambda: chat.page.evaluate("history.state") is None)
    expect(chat.page).to_have_url(f"{chat.origin}/host/launcher/2/")
    chat.page.go_back()
    expect(chat.page.get_by_role("link", name="Next")).to_be_visible()


def test_the_admins_copilot_sits_beside_the_form(visit, site, alice):
    site.execute(f"UPDATE auth_user SET is_staff = TRUE, is_superuser = TRUE WHERE username = '{alice.name}'")
    key = alice.scopes["project"]
    chat = visit("/host/launcher/1/", viewport={"width": 1300, "height": 700})
    chat.page.context.route("**/static/**", serve_static)
    chat.go(f"/admin/workshop/project/{key}/change/").button("Chat").click()
    chat.ask("Hello")
    form, panel = (chat.page.locator(selector).bounding_box() for selector in ("#project_form", "scoped-chat"))
    assert form["x"] + form["width"] <= panel["x"]
