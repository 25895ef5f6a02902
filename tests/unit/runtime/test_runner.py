from asgiref.sync import sync_to_async
from celery import current_app

from chat_scopes import TokenUsage, service
from chat_scopes.models import Conversation, Turn, Usage
from chat_scopes.store import deletion
from tests.support.waiting import eventually
from tests.unit.conftest import ask


def test_an_answer_that_completes_after_its_conversation_went_is_billed(threads, user, project, configure):
    async def agent(context):
        yield "A long and costly answer."
        await sync_to_async(deletion.remove)(Conversation.objects.all())

    configure(agent=agent)
    service.send(user, "hi", scope=project)
    eventually(lambda: Usage.objects.filter(user=user, output_tokens__gt=0).count() == 1)


def test_a_site_with_eager_celery_gets_its_answers(threads, user, project, configure, monkeypatch):
    async def agent(context):
        yield "Hello."
        yield TokenUsage(model="small", input_tokens=1)

    monkeypatch.setitem(current_app.conf, "task_always_eager", True)
    configure(agent=agent, RUNNER="celery")
    assert ask(user, project).text == "Hello."


def test_a_site_whose_tasks_run_at_once_runs_its_turns_inline(threads, user, project, parrot, configure):
    configure(RUNNER="tasks")  # With no `TASKS`, Django's backend is the immediate one.
    assert threads.runner.can_claim() and ask(user, project).text == "hi #1"


def test_a_turn_that_a_tool_starts_in_a_short_lived_process_is_waited_for_too(
    threads, user, project, configure, monkeypatch
):
    async def agent(context):
        if context.prompt == "first":
            await service.asend(user, "second", scope=project)
        yield "Done."

    configure(agent=agent)
    monkeypatch.setenv("RQ_JOB_ID", "1")
    monkeypatch.delattr("django.core.mail.outbox")
    service.send(user, "first", scope=project)
    assert [turn.status for turn in Turn.objects.all()] == ["completed"] * 2
