"""What a socket sees of a model that thinks, fails for a while, or is cut off."""

import pytest

from tests.support.person import Person
from tests.support.script import Emit, Fail, Think
from tests.support.transcript import text_of


def test_every_tab_sees_that_the_model_thinks_but_not_what(alice, provider):
    gate = provider.gate()
    first = alice.tab().say(provider.script(Think("PRIVATE-THOUGHT"), gate, "Yes."))
    first.wait(lambda: first.answer.get("activity") == "thinking")
    second = alice.tab().load(first.conversation)
    second.wait(lambda: second.answer["activity"] == "thinking")
    gate.open()
    assert second.ending() == "completed" and second.answer["activity"] is None


def test_a_wait_for_another_try_is_seen_from_another_process_and_can_be_stopped(site, server, provider):
    with site.server(chat={"MAX_MODEL_RETRIES": 40}) as patient, Person(patient) as person:
        tab = person.tab().say(provider.script(Fail(503), again=[Fail(503)]))
        tab.wait(lambda: tab.answer.get("activity") == "waiting")
        elsewhere = person.tab(server).load(tab.conversation)
        elsewhere.wait(lambda: elsewhere.answer["activity"] == "waiting")
        assert tab.stop().ending() == "stopped"


@pytest.mark.parametrize(("status", "reason"), [(429, "rate_limited"), (401, "misconfigured")])
def test_the_error_frame_has_the_reason(alice, provider, status, reason):
    tab = alice.tab().say(provider.script(Fail(status)))
    assert tab.ending() == "turn_failed"
    assert tab.of_type("error")[0]["reason"] == tab.answer["error"]["reason"] == reason


def test_reasoning_with_no_opening_tag_is_taken_back(alice, provider):
    thought, answered = provider.gate(), provider.gate()
    tab = alice.tab().say(provider.script("Let me see.", thought, "\n</think>\n\nYes.", answered))
    tab.wait_for_text("Let me see.")
    thought.open()
    tab.wait(lambda: text_of(tab.answer) == "Yes.")
    assert "Let me" not in str(tab.answer)
    answered.open()
    assert tab.ending() == "completed" and tab.text == "Yes."


def test_a_continuation_streams_joined_to_the_text_that_was_cut_off(alice, provider):
    gate = provider.gate()
    cut = ["```python\nvalues = [1,", Emit("CutShort", reason="length")]
    rest = ["```python\n", "values = [1,", " 2]\n```\n\n", "Done", gate, "."]
    tab = alice.tab(kind="notebook")
    tab.ask(provider.script(*cut, afterwards=rest))
    assert tab.answer["cutShort"] == "length" and alice.post(tab.conversation, "continue").status == 202
    whole = "```python\nvalues = [1, 2]\n```\n\nDone"

    def is_drawn(reader):
        joined = reader.answer["parts"][0].get("joined", {}) if reader.answer["parts"] else {}
        return joined.get("text") == whole and "".join(joined.get("blocks", [])).count("<pre") == 1

    tab.wait(lambda: is_drawn(tab))
    late = alice.tab(kind="notebook").load(tab.conversation)
    late.wait(lambda: is_drawn(late))
    gate.open()
    assert tab.ending() == "completed" and tab.answer["continues"]
    assert tab.answer["parts"][0]["joined"]["text"] == f"{whole}."
