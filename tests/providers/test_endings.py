"""How an answer ends with each of the four clients: cut short, failed for a reason, or tried again."""

import pytest
from pydantic_ai import ModelResponse, TextPart
from pydantic_ai.models.fallback import FallbackModel

from chat_scopes import Refused, service
from chat_scopes.backends.pydantic_ai import backend, faults
from chat_scopes.models import Turn
from chat_scopes.testing import ScriptedModel
from chat_scopes.values.timing import now_ms
from tests.providers.conftest import failure
from tests.providers.rig import Begin, Call, End, Fail, Think
from tests.site.workshop.models import Entry


@pytest.fixture
def waits(configure, monkeypatch):
    """Turns retries on. The waits between them are listed, not slept."""
    waits = []

    async def wait(seconds):
        waits.append(seconds)

    configure(MAX_MODEL_RETRIES=3)
    monkeypatch.setattr(backend, "sleep", wait)
    return waits


@pytest.mark.parametrize(
    ("ending", "reason"),
    [
        ("stop", None),
        ("length", "length"),
        ("filtered", "filtered"),
        ("refused", "filtered"),
        ("no_reason", "dropped"),
        ("cut", "dropped"),
    ],
)
def test_half_an_answer_is_not_shown_as_whole(rig, chat, waits, ending, reason):
    rig.script(["Half an ans", End(ending)], "Next.")
    answer = chat.ask("hi")
    assert (answer.status, answer.text, answer.cut_short, answer.error) == ("complete", "Half an ans", reason, None)
    assert chat.ask("more").cut_short is None and waits == []


def test_a_limit_that_thinking_used_up_is_reported(rig, chat):
    rig.script([Think("PRIVATE"), End("length")], "Whole.")
    answer = chat.ask("hi")
    assert (answer.parts, answer.cut_short) == ([], "length")
    assert chat.continue_answer().text == "Whole."


def test_no_call_of_a_response_that_was_cut_short_runs(rig, chat):
    rig.script(["Noting.", Call("record", text="ha"), End("length")], "Next.")
    assert chat.ask("hi").cut_short == "length"
    assert chat.ask("more").text == "Next." and not Entry.objects.exists()


def test_continue_joins_the_halves_of_a_code_block(rig, chat):
    first, second = "Run:\n\n```python\nprint(first_value +", "```python\nprint(first_value + 1)\n```\n\nDone."
    rig.script([first, End("length")], second, "Next.")
    chat.ask("hi")
    rest = chat.continue_answer()
    (part,) = rest.parts
    assert (rest.continues, rest.cut_short, [message.role for message in chat.messages].count("user")) == (
        True,
        None,
        1,
    )
    assert part["joined"]["text"] == "Run:\n\n```python\nprint(first_value + 1)\n```\n\nDone."
    assert part["joined"]["html"].count("<pre") == 1 and part["joined"]["html"].rstrip().endswith("Done.</p>")
    assert rig.requests[1].answers == [first] and "cut off" in rig.requests[1].prompts[-1]
    with pytest.raises(Refused, match="no unfinished answer"):
        chat.continue_answer()


@pytest.mark.parametrize(
    ("fault", "reason", "advice", "requests"),
    [
        ("rate_limit", "rate_limited", "Wait", 4),
        ("server", "overloaded", "few minutes", 4),
        ("overloaded", "overloaded", "few minutes", 4),
        ("bad_key", "misconfigured", "Tell the people", 1),
        ("forbidden", "misconfigured", "Tell the people", 1),
        ("no_model", "misconfigured", "Tell the people", 1),
        ("quota", "misconfigured", "Tell the people", 1),
        ("too_long", "too_long", "shorter", 2),
        ("too_large", "too_long", "shorter", 2),
        ("policy", "refused", "Reword", 1),
    ],
)
def test_an_error_has_its_reason_and_advice(rig, chat, waits, fault, reason, advice, requests):
    rig.script(*[[Fail(fault)]] * requests)
    answer = failure(chat, "hi")
    assert (answer.error.status, answer.error.reason, len(rig.requests)) == ("turn_failed", reason, requests)
    assert advice in answer.error.message and "pydantic_ai" in Turn.objects.get().error_cause


@pytest.mark.parametrize("reply", [[], [" \n"]], ids=["empty", "blank"])
def test_an_empty_reply_is_named(rig, chat, reply):
    rig.script(*[reply] * 4)
    error = failure(chat, "hi").error
    assert error.reason in ("error", "unreachable") and error.message != "The answer failed. Try again."


def test_a_provider_that_never_answers_is_unreachable(rig, chat, waits):
    rig.script(*[[End("cut")]] * 4)
    assert failure(chat, "hi").error.reason == "unreachable"
    assert [1 / 2 <= wait / 2**number <= 1 for number, wait in enumerate(waits)] == [True] * 3


def test_a_missing_key_is_a_misconfiguration(user, project, chat, configure, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    configure(agent=None, llm="anthropic:claude-sonnet-4-6", fields=["name"])
    chat.model = None
    assert failure(chat, "hi").error.reason == "misconfigured"


@pytest.mark.parametrize(
    "fault",
    [[Fail("overloaded")], [Begin(), Fail("overloaded")], [Think("Hm."), Fail("server")], [Begin(), End("no_reason")]],
    ids=["status", "in the stream", "after thinking", "no finish reason"],
)
def test_a_passing_fault_is_tried_again_and_no_tool_runs_twice(rig, chat, waits, fault):
    rig.script([Call("record", text="once")], fault, "Done.", "Next.")
    assert chat.ask("hi").text == "Done." and Entry.objects.count() == 1 and len(waits) == 1
    assert rig.requests[1].body == rig.requests[2].body
    chat.ask("more")
    assert (rig.requests[3].prompts, rig.requests[3].results) == (["hi", "more"], ["recorded once"])


@pytest.mark.parametrize("rest", ["is red and round.", "The ripe apple is red and round."], ids=["repeats", "restarts"])
def test_an_overload_in_mid_text_goes_on_in_the_same_answer(rig, chat, waits, rest):
    rig.script(["The ripe apple is red and", Fail("overloaded")], list(rest))
    answer = chat.ask("hi")
    assert ([part["text"] for part in answer.parts], answer.cut_short) == (["The ripe apple is red and round."], None)


def test_the_providers_own_wait_is_kept_and_a_long_one_is_passed_on(rig, chat, waits):
    rig.script([Fail("rate_limit", retry_after=7)], [Fail("rate_limit", retry_after=600)])
    before = now_ms()
    error = failure(chat, "hi").error
    assert waits == [7] and before <= error.retry_at - 600_000 <= now_ms()


def test_the_models_of_a_fallback_are_tried_before_any_wait(rig, chat, waits):
    chat.model = FallbackModel(rig.model(), rig.model())
    rig.script([Fail("bad_key")], [Fail("overloaded")], [Fail("bad_key")], "Done.")
    assert (chat.ask("hi").text, len(rig.requests), len(waits)) == ("Done.", 4, 1)


@pytest.mark.parametrize(
    "refusal",
    [[[End("blocked")]], [[Fail("policy")]], [["Well", End("filtered")]], [[Fail("too_long")]] * 2],
    ids=["blocked", "policy", "filtered", "too long"],
)
def test_a_refused_prompt_is_not_sent_with_later_ones(rig, chat, refusal):
    rig.script(*refusal, "Fine.")
    answer = failure(chat, "FORBIDDEN", must_fail=False)
    assert answer.cut_short == "filtered" or answer.error.reason in ("refused", "too_long")
    assert chat.ask("other").text == "Fine." and rig.requests[-1].texts == [("user", "other")]
    assert chat.messages[0].text == "FORBIDDEN"


def test_a_refusal_does_not_hide_what_was_done(rig, chat):
    rig.script([Call("record", text="lamp")], [Fail("policy")], "Fine.")
    failure(chat, "FORBIDDEN")
    chat.ask("other")
    sent = " ".join(rig.requests[-1].prompts)
    assert "record" in sent and "done" in sent and "FORBIDDEN" not in sent and "recorded lamp" not in sent


def test_a_refused_prompt_can_be_retried(rig, chat):
    rig.script([Fail("policy")], "Fine.")
    failure(chat, "hi")
    assert chat.retry().text == "Fine." and rig.requests[-1].prompts == ["hi"]
    assert service.replay(chat.user, chat.conversation_id).results[-1].error is None


one_protocol = pytest.mark.parametrize("rig", ["anthropic"], indirect=True)


@one_protocol
def test_a_refusal_also_leaves_out_the_unanswered_prompt_that_went_with_it(rig, chat):
    rig.script("Hello.", [Fail("overloaded")], [Fail("policy")], "Fine.")
    chat.ask("hi")
    failure(chat, "FORBIDDEN")
    failure(chat, "innocent")
    assert chat.ask("other").text == "Fine." and rig.requests[-1].prompts == ["hi", "other"]


@one_protocol
def test_a_refusal_holds_through_a_retry_that_fails_otherwise(rig, chat):
    rig.script([Call("record", text="lamp")], [Fail("policy")], [Fail("server")], "Fine.")
    failure(chat, "FORBIDDEN")
    with pytest.raises(AssertionError):
        chat.retry()
    chat.ask("other")
    assert "FORBIDDEN" not in str(rig.requests[-1].body)


@one_protocol
def test_a_refused_continue_keeps_the_half_before_it(rig, chat):
    rig.script(["Half", End("length")], [Fail("policy")], "Fine.")
    chat.ask("hi")
    with pytest.raises(AssertionError):
        chat.continue_answer()
    chat.ask("other")
    assert rig.requests[-1].texts == [("user", "hi"), ("assistant", "Half"), ("user", "other")]


def test_any_other_400_counts_as_a_refusal(rig, chat):
    rig.script([Fail("invalid", message="The request is not valid.")])
    assert failure(chat, "hi").error.reason == "refused"


def test_a_400_about_a_setting_is_not_blamed_on_the_prompt(rig, chat):
    rig.script([Fail("invalid", message="`temperature` and `top_p` cannot both be specified.")], "Fine.")
    assert failure(chat, "hi").error.reason == "misconfigured"
    chat.ask("other")
    assert "hi" in rig.requests[-1].prompts[0]


@one_protocol
def test_a_repeat_that_breaks_off_or_follows_reasoning_is_not_doubled(rig, chat, waits):
    fault = Fail("overloaded")
    rig.script(
        ["The ripe apple is red and", fault], ["ripe app", fault], ["<think>Hm.</think>", "apple is red and round."]
    )
    assert chat.ask("hi").text == "The ripe apple is red and round."


@pytest.mark.parametrize("rig", ["openai-chat"], indirect=True)
def test_a_missing_finish_reason_is_seen_behind_a_fallback(rig, chat):
    chat.model = FallbackModel(rig.model(), ScriptedModel())
    rig.script(["Half", End("no_reason")])
    assert chat.ask("hi").cut_short == "dropped"


@pytest.mark.parametrize(
    ("given", "reason"),
    [("OTHER", "dropped"), ("insufficient_system_resource", "dropped"), ("model_length", "length"), ("eos", None)],
)
def test_a_finish_reason_that_pydantic_ai_does_not_translate(given, reason):
    assert (
        faults.cut_short(ModelResponse([TextPart("Half")], provider_details={"finish_reason": given}), None) == reason
    )
