"""Dead networks, lost frames, ended logins and a killed server."""

import pytest
from playwright.sync_api import expect

from tests.browser.driver import SITE, sign_in
from tests.support.person import Person
from tests.support.script import Call, Fail
from tests.support.site import Site
from tests.support.waiting import eventually

SHOW_TAB = "document.dispatchEvent(new Event('visibilitychange'))"
CLEAN_CLOSE = b"\x88\x02\x03\xe8"


def freeze(chat):
    """Stop the page's timers, so that only the test moves them."""
    chat.page.clock.pause_at(chat.page.evaluate("Date.now()") / 1000 + 5)


def test_offline_keeps_the_transcript_and_online_catches_up(chat, provider, alice):
    gate = provider.gate()
    chat.say(provider.script("Before", gate, " and after"))
    expect(chat.prose).to_have_text("Before")
    chat.page.context.set_offline(True)
    expect(chat.notices).to_contain_text("Reconnecting")
    gate.open()
    alice.settled(chat.conversation)
    chat.say("Written offline")
    expect(chat.outgoing).to_contain_text("Waiting for the connection")
    expect(chat.prose).to_have_text("Before")

    chat.page.context.set_offline(False)
    expect(chat.messages).to_contain_text(["script", "Before and after", "Written offline", "ok"])
    expect(chat.notices).to_be_empty()
    expect(chat.outgoing).to_have_count(0)


@pytest.mark.parametrize("wake", ["dispatchEvent(new Event('online'))", SHOW_TAB], ids=["online", "shown"])
def test_reconnecting_backs_off_but_does_not_wait_once_woken(visit, proxy, wake):
    chat = visit(clock=True)
    chat.ask("Hello")
    freeze(chat)
    chat.page.evaluate(
        """() => {
          const set = setTimeout;
          window.waits = [];
          window.setTimeout = (call, wait) => (call.name === "tryNow" && waits.push(wait), set(call, wait));
        }"""
    )
    proxy.cut(refuse=True)
    for count in range(1, 5):
        waits = eventually(lambda: len(waits := chat.page.evaluate("waits")) == count and waits)  # noqa: B023
        if count < 4:
            chat.page.clock.run_for(int(waits[-1]) + 1)
    assert waits == sorted(waits)
    assert waits[-1] > 4 * waits[0]

    proxy.mend()
    chat.page.evaluate(wake)
    eventually(proxy.sockets)


def test_a_clean_close_is_followed_by_a_new_connection(chat, proxy):
    chat.ask("Hello")
    proxy.sockets()[0].browser.sendall(CLEAN_CLOSE)
    eventually(lambda: proxy.count("/ws/") == 2)
    chat.ask("Again")


def test_a_load_that_is_refused_as_one_too_many_is_tried_again(chat, proxy):
    chat.ask("Hello")
    refusal = b'{"type":"error","status":"rate_limited","message":"Too many."}'
    proxy.sockets()[0].browser.sendall(bytes([0x81, len(refusal)]) + refusal)
    eventually(lambda: proxy.count("/ws/") == 2)
    chat.ask("Again")


def test_a_missed_pong_counts_as_a_drop(visit, proxy):
    chat = visit(clock=True)
    chat.ask("Hello")
    silence = proxy.hold("/ws/", "up")
    probe = proxy.hold("api/session/")  # Or the page would soon go over to polling, and the notice would go.
    chat.page.clock.run_for(15_000)
    silence.wait()
    chat.page.clock.run_for(8_000)
    expect(chat.notices).to_contain_text("Reconnecting")
    expect(chat.prose).to_have_text("ok")
    silence.release()
    probe.release()
    chat.ask("Again")


def test_a_terminal_close_code_stops_the_retries(visit, proxy, alice, provider):
    chat = visit(clock=True)
    chat.ask("Hello")
    expect(chat.title).to_have_text(provider.title)
    # With REST held back, only the socket can tell the page that the login has ended.
    proxy.hold("/api/")
    chat.field.fill("Anyone there?")
    alice.lever("logout")
    chat.page.keyboard.press("Enter")  # The field may be gone already.
    expect(chat.screen).to_contain_text("You are signed out")
    attempts = proxy.count("/ws/|api/session/")
    chat.page.clock.run_for(120_000)
    chat.page.evaluate(f"{SHOW_TAB}; fetch('/favicon.ico')")
    assert proxy.count("/ws/|api/session/") == attempts


def test_no_socket_opens_until_a_probe_is_answered_and_a_lost_one_is_given_up(chat, proxy):
    chat.ask("Hello")
    proxy.cut(refuse=True)
    lost, probes = proxy.hold("api/session/"), proxy.count("api/session/")
    proxy.mend()
    eventually(lambda: proxy.count("api/session/") > probes + 1)
    assert proxy.count("/ws/") == 1
    with chat.page.expect_response("**/api/session/") as probe:
        lost.release()
    assert "no-store" in probe.value.headers["cache-control"]
    chat.ask("Again")


def test_a_page_that_cannot_reach_the_server_at_first_recovers(visit, proxy):
    lost = proxy.hold("api/session/")
    chat = visit()
    lost.wait()
    proxy.cut(refuse=True)
    expect(chat.screen).to_contain_text("Reconnecting")
    proxy.mend()
    chat.ask("Hello")


def test_a_turn_that_failed_while_the_tab_was_away_is_shown_on_return(chat, provider, proxy, alice):
    gate = provider.gate()
    chat.say(provider.script("Part", gate, Fail()))
    expect(chat.prose).to_have_text("Part")
    proxy.cut(refuse=True)
    gate.open()
    failure = alice.settled(chat.conversation, "failed")[-1]["error"]["message"]
    proxy.mend()
    chat.wait_for("failed")
    expect(chat.answer).to_contain_text(failure)


@pytest.mark.parametrize(
    ("loss", "reason"),
    [
        ("expired login", "You are signed out"),
        ("another login", "You are signed out"),
        ("lost access", "you do not have access"),
        ("deletion", "This conversation was deleted"),
    ],
)
def test_everything_private_is_cleared_after(chat, provider, alice, bruno, proxy, loss, reason):
    chat.ask(
        "secret prompt " + provider.script(Call("echo", value="secret tool"), "secret answer", title=["secret title"])
    )
    expect(chat.title).to_have_text("secret title")
    chat.answer.locator("summary").click()
    chat.field.fill("secret draft")
    chat.choose("Activity")
    expect(chat.dialog).to_contain_text("echo")

    if loss == "deletion":
        proxy.hold(r"conversations/\?kind")  # The title must go without the help of a new list.
        alice.api("DELETE", f"conversations/{chat.conversation}/")
    else:
        if loss == "another login":
            sign_in(chat.page.context, bruno, chat.origin)
        else:
            alice.revoke() if loss == "lost access" else alice.lever("logout")
        proxy.cut()
    expect(chat.screen).to_contain_text(reason)
    assert "secret" not in chat.everything()
    assert loss == "deletion" or alice.name not in chat.everything()


def test_signing_in_again_leads_back_to_the_conversation(chat, alice, proxy):
    chat.ask("Hello")
    conversation = chat.conversation
    alice.lever("logout")
    proxy.cut()
    link = chat.page.get_by_role("link", name="Sign in")
    expect(link).to_have_attribute("href", f"{chat.origin}/login/?next=%2Fchat%2Fconversations%2F{conversation}")


def test_a_new_csrf_token_from_another_tab_is_picked_up(chat, provider, alice):
    chat.ask(provider.script("One", again=["Two"]))
    alice.lever("login", name=alice.name)
    sign_in(chat.page.context, alice, chat.origin)
    chat.button("Retry").click()
    expect(chat.prose).to_have_text("Two")


@pytest.mark.parametrize("earlier", [0, 1], ids=["first message", "later message"])
def test_a_send_that_was_stored_but_not_acknowledged_is_shown_once(chat, provider, proxy, alice, earlier):
    eventually(proxy.sockets)
    for _ in range(earlier):
        chat.ask("Hello")
    chat.frames()
    proxy.hold("/ws/")
    chat.say(prompt := provider.script("Got it"))
    eventually(lambda: provider.plays(prompt))
    proxy.cut(refuse=True)
    expect(chat.outgoing).to_contain_text("Checking whether this was sent")
    expect(chat.button("Send again").or_(chat.button("Retry"))).to_have_count(0)

    proxy.mend()
    expect(chat.prose).to_have_text("Got it")
    expect(chat.prompts).to_have_text(["Hello"] * earlier + [prompt])
    expect(chat.outgoing).to_have_count(0)
    assert [row["conversationId"] for row in alice.conversations()] == [chat.conversation]
    assert provider.plays(prompt) == 1


def lose(chat, proxy, text):
    chat.ask("Hello")
    swallowed = proxy.hold("/ws/", "up")
    chat.say(text)
    swallowed.wait()
    proxy.cut()


def test_a_send_that_never_arrived_is_restored_beside_a_newer_draft(chat, proxy, alice):
    lose(chat, proxy, "Lost words")
    chat.field.fill("A newer draft")
    expect(chat.outgoing).to_contain_text("This message was not sent")
    expect(chat.field).to_have_value("A newer draft")
    chat.button("Restore text").click()
    expect(chat.field).to_have_value("A newer draft\n\nLost words")
    expect(chat.outgoing).to_have_count(0)
    assert len(alice.stored(chat.conversation)) == 2


def test_a_send_that_never_arrived_outlives_a_switch_and_can_be_sent_again(chat, proxy):
    lose(chat, proxy, "Lost words")
    conversation = chat.conversation
    chat.button("New chat").click()
    expect(chat.outgoing).to_have_count(0)
    chat.switch_to(conversation)
    chat.button("Send again").click()
    expect(chat.messages).to_contain_text(["Hello", "ok", "Lost words", "ok"])


def test_a_message_over_the_limit_stays_in_the_composer(chat):
    chat.say("x" * 100_001)
    expect(chat.notices).to_contain_text("at most 100,000 characters")
    assert len(chat.field.input_value()) == 100_001


def test_a_killed_server_keeps_the_partial_answer_and_continues_it(visit, provider, tmp_path):
    with Site(tmp_path, provider, chat={"LEASE_SECONDS": 4}, **SITE) as site:
        server = site.server()
        person = Person(server)
        chat = visit(person=person, port=server.port)
        chat.say(provider.script("The first half", provider.gate(), afterwards=[" and the rest"]))
        eventually(lambda: "The first half" in str(person.stored(chat.conversation)))

        server.kill()
        expect(chat.notices).to_contain_text("Reconnecting")
        expect(chat.prose).to_have_text("The first half")
        server.start()
        chat.page.evaluate(SHOW_TAB)
        expect(chat.page.locator(".prose")).to_have_text(["The first half and the rest"])
        chat.wait_for("complete")
        expect(chat.page.locator(".notice")).to_have_count(0)
        expect(chat.prompts).to_have_count(1)


def test_the_page_holds_nothing_private_and_is_not_cached(visit, provider, alice, bruno):
    tab = alice.tab()
    tab.ask(provider.script("secret answer", title=["secret title"]))
    path = f"/chat/conversations/{tab.conversation}"
    own, foreign = alice.request("GET", path), bruno.request("GET", path)
    assert (own.status, foreign.status) == (200, 404)
    assert own.body == foreign.body == bruno.request("GET", "/chat/").body
    assert all("no-store" in reply.headers["Cache-Control"] for reply in (own, foreign))

    chat = visit(path, person=bruno)
    expect(chat.screen).to_contain_text("you do not have access")
    assert "secret" not in chat.everything()

    bruno.lever("logout")
    signed_out = bruno.request("GET", path)
    assert (signed_out.status, signed_out.headers["Location"]) == (302, f"/login/?next={path}")
