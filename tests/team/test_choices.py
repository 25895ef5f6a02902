"""Who may steer, and whose choice of model holds. A turn that no `ask` has run stays pending here."""

import pytest
from pydantic_ai.models.test import TestModel

from chat_scopes import ApprovalRequest, Question, TokenUsage, ToolResult, service
from chat_scopes.models import Turn
from chat_scopes.service import schedules
from chat_scopes.store import leases
from chat_scopes.upkeep import rounds
from tests.team import people
from tests.unit.conftest import refusal, tools

configure, project, team, user = people.configure, people.project, people.team, people.user


@pytest.fixture
def offers(team, configure):
    """The names that are offered to each user. The agent says which model it was to use."""
    offers = {"alice": ["quick", "deep"], "bruno": ["quick", "deep", "local"], "carla": []}

    async def agent(context):
        if context.prompt == "ask":
            yield Question(id="q", text="Which?")
        elif context.prompt == "publish":
            yield ApprovalRequest(id="p", name="publish")
        for decision in context.decisions:
            yield ToolResult(id=decision.id, output="published")
        yield str(context.model)

    def models(scope, user):
        return {name: {"LLM": "test", "LABEL": name.title()} for name in offers[user.username]}

    configure(agent=agent, models=models)
    return offers


def run_pending(member):
    return member._answer(lambda: None)


def test_each_member_is_offered_their_own_models_and_keeps_their_own_choice(team, offers):
    alice, bruno = team.alice, team.bruno
    assert alice.api("GET", "S/").json()["models"] == [{"name": n, "label": n.title()} for n in ("quick", "deep")]
    assert [bruno.ask("a", model="local").text, alice.ask("b").text, bruno.ask("c").text] == ["local", "quick", "local"]
    assert [member.api("GET", "C/").json()["model"] for member in (alice, bruno)] == [None, "local"]
    assert [message.model for message in team.carla.messages[-4:]] == [None, "quick", None, "local"]
    count = len(alice.messages)
    for name in ("local", "test", ""):
        sent = alice.api("POST", "S/messages/", {"content": "d", "model": name})
        assert (sent.status_code, sent.json()["status"], sent.json()["field"]) == (400, "invalid_message", "model")
    assert len(alice.messages) == count


def test_a_choice_holds_only_while_it_is_offered(team, offers):
    team.bruno.send("a", model="local")
    offers["bruno"].remove("local")
    answer = run_pending(team.bruno)
    assert (answer.text, answer.model, team.bruno.do(service.describe).model) == ("quick", "quick", None)
    offers["bruno"].clear()
    assert team.bruno.ask("b").model is None


def test_a_retry_an_edit_and_an_answer_choose_too(team, offers):
    alice = team.alice
    alice.ask("a")
    assert alice.api("POST", "C/retry/", {"model": "deep"}).status_code == 202
    assert run_pending(alice).text == "deep"
    alice.api("POST", f"C/messages/{alice.messages[-2].id}/edit/", {"content": "ask", "model": "quick"})
    asked = run_pending(alice)
    (question,) = tools(asked)
    alice.api("POST", f"C/answers/{question['toolCallId']}/", {"answer": "This", "model": "deep"})
    assert (asked.model, run_pending(alice).text, alice.ask("b").text) == ("quick", "deep", "deep")


def test_an_answer_keeps_its_model_and_the_queue_and_a_task_get_the_last_choice(team, offers):
    alice = team.alice
    alice.send("publish")
    alice.send("next", model="deep")
    run_pending(alice)
    assert alice.decide(True).text == "deep"
    assert [message.model for message in alice.messages[-4:]] == ["quick", "quick", None, "deep"]
    task = alice.do(schedules.create_task, "report", cron="0 9 * * *")
    schedules.run_task(alice.user, task.id)
    answer = run_pending(alice)
    assert (answer.text, alice.messages[-2].scheduled) == ("deep", True)


@pytest.mark.parametrize(
    ("reported", "named"), [("gpt-5-2025-08-07", "deep"), ("gpt-5-mini-2025-08-07", "quick"), ("llama3", None)]
)
def test_an_answer_names_the_model_that_its_agent_called(team, configure, reported, named):
    async def agent(context):
        yield "Written."
        yield TokenUsage(model=reported, input_tokens=1, output_tokens=1)

    names = {"quick": "gpt-5-mini", "deep": "gpt-5"}
    offered = {name: {"LLM": TestModel(model_name=model)} for name, model in names.items()}
    configure(agent=agent, models=lambda scope, user: offered)
    assert team.alice.ask("a", model="deep").model == named
    assert team.alice.do(service.describe).model == "deep"


def test_without_models_there_is_none_to_choose(team):
    assert team.alice.api("GET", "S/").json()["models"] == []
    assert refusal(team.alice.send, "a", model="quick") == "invalid_message"


def test_a_writer_steers_anyones_turn_and_a_reader_none(team, offers):
    running = team.alice.send("a").workflow_id
    assert team.bruno.api("POST", "C/steer/").status_code == 409
    team.bruno.send("b")
    assert team.carla.api("POST", "C/steer/").status_code == 403
    steered = team.bruno.api("POST", "C/steer/")
    assert (steered.status_code, steered.json()) == (202, {"workflowId": str(running)})
    assert run_pending(team.bruno).own
    assert [(each.status, each.steered) for each in team.carla.messages[-3::2]] == [
        ("stopped", True),
        ("complete", False),
    ]


def test_it_declines_no_call_and_what_was_approved_runs_first(team, offers):
    alice = team.alice
    alice.send("publish")
    alice.send("next")
    (call,) = tools(run_pending(alice))
    assert refusal(alice.do, service.steer) == "conflict"
    alice.do(service.decide, call["toolCallId"], True)
    alice.do(service.steer)
    run_pending(alice)
    asked, steered, _, last = alice.messages[-4:]
    assert (tools(asked)[0]["output"], steered.steered, last.status) == ("published", True, "complete")


def test_a_removed_members_message_steers_no_more(team, offers):
    team.alice.send("a")
    team.bruno.send("b")
    team.bruno.do(service.steer)
    team.alice.do(service.unshare, "bruno")
    assert run_pending(team.alice).status == "complete"


def test_a_steered_turn_whose_process_died_is_not_carried_on(team, offers):
    team.alice.send("a")
    team.alice.send("b")
    team.alice.do(service.steer)
    Turn.objects.filter(status="pending").update(status="running", lease_until=leases.renewed(-1))
    rounds._recover_all()
    run_pending(team.alice)
    assert [(each.status, each.continues) for each in team.alice.messages[-3::2]] == [
        ("stopped", False),
        ("complete", False),
    ]
