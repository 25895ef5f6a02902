"""Text that the host's own check rejects is never shown, stored or sent back in a later turn."""

import json

import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, ModelResponse, ModelRetry, TextOutput, TextPart
from pydantic_ai.capabilities import AbstractCapability, Hooks, ModelFallback, PrefixTools, RetryOnModelErrors
from pydantic_ai.models.fallback import FallbackModel

from chat_scopes import service
from chat_scopes.models import Job, Message, Turn, Usage
from chat_scopes.runtime.draft import Draft
from tests.providers.conftest import failure
from tests.providers.rig import Call, End, Fail
from tests.support.waiting import eventually

pytestmark = pytest.mark.parametrize("rig", ["anthropic"], indirect=True)
CARD = "4111 1111"
BAD, GOOD = ["Your card is ", f"{CARD}."], "I cannot show that."


def refuse_cards(text: str) -> str:
    if CARD in text:
        raise ModelRetry(f"Do not write {text!r}.")
    return text


def has_card(response: ModelResponse) -> bool:
    return CARD in (response.text or "")


def validated(check=refuse_cards, **options):
    agent = Agent(**options)
    agent.output_validator(check)
    return agent


def after_request(ctx, *, request_context, response):
    refuse_cards(response.text or "")
    return response


class Guard(AbstractCapability):
    async def wrap_model_request(self, ctx, *, request_context, handler):
        return after_request(ctx, request_context=request_context, response=await handler(request_context))


REJECTING = {
    "validator": lambda rig: validated(),
    "output function": lambda rig: Agent(output_type=TextOutput(refuse_cards)),
    "hook": lambda rig: Agent(capabilities=[Hooks(after_model_request=after_request)]),
    "wrapped capability": lambda rig: Agent(capabilities=[PrefixTools(Guard(), prefix="x")]),
    "capability for each run": lambda rig: Agent(capabilities=[lambda ctx: Guard()]),
    "fallback": lambda rig: Agent(capabilities=[ModelFallback(rig.model(), fallback_on=has_card)]),
}


@pytest.fixture
def written(monkeypatch):
    """All that ever enters a draft, from which readers and the heartbeat take their text."""
    pieces, write = [], Draft.write
    monkeypatch.setattr(Draft, "write", lambda self, text: (pieces.append(text), write(self, text)))
    return pieces


def stored():
    return str([list(model.objects.values()) for model in (Message, Job)] + list(Turn.objects.values("history")))


@pytest.mark.parametrize("check", REJECTING)
def test_rejected_text_is_nowhere_but_on_the_bill(rig, chat, configure, written, check):
    configure(agent=REJECTING[check](rig))
    rig.script(BAD, GOOD, "Bye.")
    assert [part["text"] for part in chat.ask("hi").parts] == [GOOD]
    assert written == [GOOD] and CARD not in stored() and Usage.objects.filter(type="model").count() == 2
    chat.ask("more")
    assert (rig.requests[-1].prompts, rig.requests[-1].answers) == (["hi", "more"], [GOOD])


def test_a_fallback_model_judges_the_answer(rig, chat, written):
    chat.model = FallbackModel(rig.model(), rig.model(), fallback_on=has_card)
    with pytest.MonkeyPatch.context() as patch:  # The title's request would take one of the replies.
        patch.setattr("chat_scopes.runtime.agent_call.AgentCall._start_title", lambda *_: None)
        rig.script_asides(BAD, GOOD)
        assert chat.ask("hi").text == GOOD
    assert written == [GOOD] and CARD not in stored() and Usage.objects.count() == 2


def redact_response(ctx, *, request_context, response):
    response.parts = [TextPart(response.text.replace(CARD, "****"))]
    return response


def redact_result(ctx, *, result):
    result.output = result.output.replace(CARD, "****")
    return result


async def redact_run(ctx, *, handler):
    return redact_result(ctx, result=await handler())


@pytest.mark.parametrize(
    ("agent", "is_held"),
    [
        (validated(lambda text: text.replace(CARD, "****")), True),
        (Agent(capabilities=[Hooks(after_model_request=redact_response)]), True),
        (Agent(capabilities=[Hooks(after_run=redact_result)]), True),
        (Agent(capabilities=[Hooks(run=redact_run)]), False),
    ],
)
def test_rewritten_text_takes_the_place_of_the_models(rig, chat, configure, written, agent, is_held):
    configure(agent=agent)
    rig.script(BAD)
    assert [part["text"] for part in chat.ask("hi").parts] == ["Your card is ****."]
    assert CARD not in stored() and (CARD not in "".join(written)) == is_held


def test_a_turn_whose_every_try_is_rejected_keeps_none(rig, chat, configure):
    configure(agent=validated())
    rig.script(BAD, BAD)
    assert failure(chat, "hi").parts == [] and CARD not in stored()


def test_text_beside_a_call_shows_before_the_call(rig, chat, configure):
    configure(agent=validated(tools=[refuse_cards]))
    rig.script(["Let me look.", Call("refuse_cards", text="x")], BAD, GOOD, "Bye.")
    assert [part.get("text") for part in chat.ask("hi").parts] == ["Let me look.", None, GOOD]
    chat.ask("more")
    assert rig.requests[-1].answers == ["Let me look.", GOOD] and CARD not in stored()


@pytest.mark.parametrize("check", [Guard(), Hooks(after_model_request=after_request)])
def test_a_hook_may_reject_a_response_with_a_call(rig, chat, configure, written, check):
    configure(agent=Agent(capabilities=[check], tools=[refuse_cards]))
    rig.script([*BAD, Call("refuse_cards", text="x")], GOOD, "Bye.")
    assert chat.ask("hi").text == GOOD and written == [GOOD] and CARD not in stored()
    assert chat.ask("more").text == "Bye."


def test_text_that_is_cut_short_is_checked_and_text_that_breaks_off_is_asked_for_anew(rig, chat, configure):
    configure(agent=validated(), MAX_MODEL_RETRIES=1)
    rig.script([*BAD, End("length")], [*BAD, Fail("overloaded", retry_after=0)], ["I cannot", End("length")])
    answer = chat.ask("hi")
    assert (answer.text, answer.cut_short) == ("I cannot", "length") and CARD not in stored()


def test_structured_output_that_is_rejected_is_not_kept(rig, chat, configure):
    class Note(BaseModel):
        text: str

    configure(agent=validated(lambda note: Note(text=refuse_cards(note.text)), output_type=Note, retries=2))
    rig.script(BAD, [*BAD, Call("final_result", text=CARD)], [Call("final_result", text="ok")])
    assert json.loads(chat.ask("hi").text.strip("`json")) == {"text": "ok"} and CARD not in stored()


def test_a_stop_keeps_no_unchecked_text(rig, live, configure):
    configure(agent=validated())
    rig.script([*BAD, rig.gate()])
    conversation = live.send("hi")
    eventually(lambda: Turn.objects.filter(activity="thinking").exists())
    assert Turn.objects.get().draft == [] and service.force_unlock(live.user, conversation)
    assert CARD not in stored() and Usage.objects.get(type="model").output_tokens


def test_an_agent_with_no_check_still_streams(rig, chat, configure, written):
    observing = Hooks(before_model_request=lambda ctx, request_context: request_context)
    agent = Agent(capabilities=[observing, ModelFallback(rig.model()), RetryOnModelErrors()], output_type=[str, int])
    agent.instrument = True
    configure(agent=agent)
    rig.script(["One, ", "two."])
    chat.ask("hi")
    assert written == ["One, ", "two."]
