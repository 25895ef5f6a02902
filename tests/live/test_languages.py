"""Each reader is answered in their own language. The test site has no `LocaleMiddleware`."""

from uuid import uuid4

import pytest

from tests.support.script import Fail

GERMAN = {"X-Chat-Language": "de"}
DENIED = {
    "de": "Das gibt es nicht, oder Sie haben keinen Zugriff darauf.",
    "en": "This does not exist, or you have no access to it.",
}


@pytest.mark.parametrize(
    ("query", "headers", "language"),
    [
        ("?language=de", {"Accept-Language": "en"}, "de"),
        ("?language=de-AT", {}, "de"),
        ("?language=en-us", {"Accept-Language": "de"}, "en"),
        ("", {"Accept-Language": "de"}, "de"),
        ("?language=../%00", {}, "en"),
        ("", {}, "en"),
    ],
)
def test_a_socket_is_refused_in_its_language(alice, query, headers, language):
    tab = alice.tab(query=query, headers=headers)
    tab.send("load_conversation", conversationId=str(uuid4()))
    assert tab.expect("error")["message"] == DENIED[language]


def test_a_request_is_refused_in_its_language_which_does_not_stick(alice):
    def refusal(**options):
        return alice.api("GET", f"tasks/{uuid4()}/", **options).json["message"]

    assert refusal(headers=GERMAN) == DENIED["de"]
    assert refusal() == DENIED["en"]


def test_two_readers_of_one_turn_each_hear_of_its_failure_in_their_language(alice, provider):
    gate = provider.gate()
    german = alice.tab(query="?language=de").say(provider.script("Half", gate, Fail()))
    german.wait_for_text("Half")
    english = alice.tab()
    english.send("load_conversation", conversationId=german.conversation)
    english.wait_for_text("Half")
    gate.open()
    in_german, in_english = (tab.expect("error")["message"] for tab in (german, english))
    assert "Versuchen Sie es" in in_german
    assert "Try again" in in_english
    assert german.messages[-1]["error"]["message"] == in_german
    german.send("force_unlock")
    assert german.expect("unlocked")["message"] == "Es lief nichts."

    route = f"conversations/{german.conversation}/"
    assert in_german in alice.api("GET", route + "messages/", headers=GERMAN).body.decode()
    assert in_english in alice.api("GET", route + "messages/").body.decode()
    assert in_german in alice.api("GET", route + "export/?format=json&language=de").body.decode()
    markdown = alice.api("GET", route + "export/?format=markdown&language=de").body.decode()
    assert f"## Assistent (fehlgeschlagen)\n\nHalf\n\n> {in_german}" in markdown
