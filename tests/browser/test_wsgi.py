"""The main paths once more, against two gunicorn workers with no socket and no Redis, and the scripts as shipped."""

import pytest
from playwright.sync_api import expect

from tests.browser.test_acting import test_waiting_calls_show_in_every_tab_and_are_decided_one_by_one
from tests.browser.test_files import test_files_come_by_button_drop_and_paste_and_go_with_the_prompt
from tests.browser.test_inbox import HIDE, second_tab, titles
from tests.browser.test_talking import (
    test_a_message_sent_during_a_turn_is_queued_in_its_stored_place,
    test_editing_a_prompt_makes_a_branch_that_every_tab_follows,
    test_stop_ends_the_turn_and_keeps_the_partial_answer,
    test_the_answer_is_formatted_as_it_is_written_and_a_reload_picks_it_up,
)

__all__ = [
    "test_a_message_sent_during_a_turn_is_queued_in_its_stored_place",
    "test_editing_a_prompt_makes_a_branch_that_every_tab_follows",
    "test_files_come_by_button_drop_and_paste_and_go_with_the_prompt",
    "test_stop_ends_the_turn_and_keeps_the_partial_answer",
    "test_the_answer_is_formatted_as_it_is_written_and_a_reload_picks_it_up",
    "test_waiting_calls_show_in_every_tab_and_are_decided_one_by_one",
]


@pytest.fixture(scope="module")
def server(site):
    """With threads, since a connection that the browser opens ahead of need would hold a sync worker."""
    flags = ["--workers", "2", "--threads", "4", "--preload", "--graceful-timeout", "1"]
    with site.server("gunicorn-wsgi", flags=flags, settings={"ASGI_APPLICATION": None}) as server:
        yield server


@pytest.fixture
def joined():
    return False


def test_the_inbox_in_another_tab_follows_a_chat(chat, provider):
    inbox = second_tab(chat, "/chat/")
    chat.ask(provider.script("Fixed.", title=["Lamp"]))
    expect(titles(inbox)).to_have_text(["Lamp"])


def test_a_hidden_tab_does_not_poll_and_catches_up_when_shown(visit, proxy, provider, alice):
    chat, gate = visit(clock=True), provider.gate()
    chat.say(provider.script("Half", gate, " and whole."))
    expect(chat.prose).to_have_text("Half")
    chat.page.evaluate(HIDE, True)
    chat.page.evaluate(
        "() => { const real = fetch; window.asked = []; fetch = (...a) => (asked.push(a[0]), real(...a)) }"
    )
    gate.open()
    alice.settled(chat.conversation)
    chat.page.clock.run_for(10_000)
    assert not [url for url in chat.page.evaluate("asked") if "/poll/" in url]
    chat.page.evaluate(HIDE, False)
    expect(chat.prose).to_have_text("Half and whole.")
    assert proxy.count("/ws/") == 0


@pytest.mark.parametrize("loss", ["login", "login, in the inbox", "access"])
def test_the_next_poll_clears_the_chat_after_a_lost(visit, alice, loss):
    chat = visit("/chat/" if "inbox" in loss else None, clock=True)
    if "inbox" in loss:
        expect(chat.page.get_by_role("searchbox").first).to_be_visible()
    else:
        chat.ask("secret")
    alice.revoke() if loss == "access" else alice.lever("logout")
    chat.page.clock.run_for(5000)
    expect(chat.screen).to_contain_text("you do not have access" if loss == "access" else "You are signed out")
    assert "secret" not in chat.everything()
