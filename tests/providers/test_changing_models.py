"""One conversation goes on with another provider, whatever its history holds."""

import json
from contextlib import ExitStack

import pytest
from pydantic_ai import Agent

from chat_scopes.models import Usage
from chat_scopes.testing import ChatClient
from tests.files import conftest as files
from tests.providers.conftest import failure
from tests.providers.rig import PROTOCOLS, Call, Fail, Named, Redacted, Rig, Think
from tests.providers.test_files import INVOICE, SHOT, types
from tests.providers.test_memory import facts

disk = files.disk
pytestmark = pytest.mark.filterwarnings("ignore::pydantic_ai.exceptions.DeprecatedModelWarning")


@pytest.fixture
def rigs():
    """Each refuses a history that its provider would, such as one with another's signatures."""
    with ExitStack() as stack:
        rigs = {name: stack.enter_context(Rig(name)) for name in PROTOCOLS}
        yield rigs
    assert [problem for rig in rigs.values() for problem in rig.problems] == []


@pytest.fixture
def models(rigs, configure):
    models = {name: {"LLM": rig.model()} for name, rig in rigs.items()}
    configure(models=lambda scope, user: models)
    return models


@pytest.fixture
def chat(user, project, models):
    return ChatClient(user, project)


def test_each_provider_takes_the_calls_reasoning_and_files_of_all_the_others(rigs, chat):
    order = [*rigs, *rigs]
    for turn, name in enumerate(order):
        rigs[name].script([Think("Hm."), Redacted(), Call("echo", value=f"value{turn}")], [Think("So."), f"Said{turn}"])
        answer = chat.ask("Go on", model=name, files=[] if turn else [SHOT, INVOICE])
        assert (answer.text, answer.model) == (f"Said{turn}", name)
        request = rigs[name].requests[-1]
        assert request.calls == [("echo", {"value": f"value{each}"}) for each in range(turn + 1)]
        assert all(f"value{each}" in result for each, result in enumerate(request.results))
        assert all(f"Said{each}" in str(request.answers) for each in range(turn))
        assert types(request) == ["image/png", "application/pdf"]


@pytest.mark.parametrize(("first", "second"), list(zip(PROTOCOLS, [*PROTOCOLS][1:] + [*PROTOCOLS][:1], strict=True)))
def test_another_provider_goes_on_from_the_calls_of_one_that_failed(rigs, chat, first, second):
    rigs[first].script([Think("Hm."), Call("echo", value="kept")], [Fail("bad_key")])
    rigs[second].script("Done.")
    failure(chat, "Go", model=first)
    assert chat.retry(model=second).model == second
    assert "kept" in rigs[second].requests[0].results[0] and chat.messages[-1].text == "Done."


@pytest.mark.parametrize("is_known", [True, False])
def test_a_smaller_context_gets_a_summary_from_the_model_that_has_it(rigs, models, chat, is_known):
    large, small = rigs["anthropic"], rigs["openai-chat"]
    if is_known:
        model = small.model()
        models["openai-chat"]["LLM"] = type(model)("local", provider=model.provider, profile={"context_window": 4000})
    large.script([Think("Hm."), Call("parse", document=json.dumps(facts(900)))], facts(900, 1000))
    chat.ask("Read it", model="anthropic")
    small.script(*([] if is_known else [[Fail("too_long")]]), "Short.")
    small.script_asides(*["In short."] * 20)
    answer = chat.ask("And now?", model="openai-chat")
    assert (answer.text, answer.summarised_through) == ("Short.", 1)
    assert "In short." in small.requests[-1].prompts[0] and "fact" not in str(small.requests[-1].texts)
    assert set(facts(900, 1000).split()) <= set(" ".join(aside.prompts[0] for aside in small.asides).split())


def test_the_agents_own_headers_and_body_go_to_its_own_provider_alone(rigs, models, chat, configure):
    secrets = {"extra_headers": {"X-Key": "SECRET"}, "extra_body": {"key": "SECRET"}}
    configure(agent=Agent(rigs["anthropic"].model(), model_settings=secrets))
    model = rigs["openai-chat"].model()
    own = {"extra_headers": {"X-Own": "kept"}}
    models["openai-chat"]["LLM"] = type(model)("other", provider=model.provider, settings=own)
    for name, rig in rigs.items():
        rig.script("Done.")
        chat.conversation_id = None
        chat.ask("Go", model=name)
        sent = [f"{request.headers}{request.body}".count("SECRET") for request in (*rig.requests, *rig.asides)]
        assert sent == ([2, 2] if name == "anthropic" else [0, 0])
    assert rigs["openai-chat"].requests[0].headers["X-Own"] == "kept"


def test_each_request_is_billed_to_its_own_model(rigs, chat, configure):
    configure(PRICES={"cheap": {"INPUT": 1, "OUTPUT": 1}, "dear": {"INPUT": 100, "OUTPUT": 100}})
    for name, billed in (("openai-chat", "cheap"), ("anthropic", "dear")):
        rigs[name].script([Named(billed), "Done."])
        chat.ask("Go", model=name)
    cheap, dear = Usage.objects.filter(type="model").order_by("pk")
    assert (cheap.model, dear.model, dear.cost) == ("cheap", "dear", 100 * cheap.cost) and cheap.cost
