"""A prompt's time zone, on its way to the agent and to the tasks that it schedules."""

from datetime import datetime, timedelta

import pytest
from pydantic_ai.models.function import FunctionModel

from chat_scopes import service
from chat_scopes.models import Task
from chat_scopes.service import schedules, sending
from chat_scopes.testing import ScriptedModel, call
from tests.unit.conftest import tools


def post(chat, zone):
    return sending.post(chat.user, "hi", None, chat.conversation_id, None, zone)


def ask_from(chat, zone):
    return chat._answer(lambda: post(chat, zone))


def test_a_retry_and_an_edit_have_the_zone_of_their_prompt(chat, parrot):
    chat.ask("first")
    ask_from(chat, "Asia/Tokyo")
    chat.retry()
    chat._answer(lambda: service.edit(chat.user, chat.conversation_id, chat.messages[-2].id, "changed"))
    chat.ask("with none")
    assert [context.time_zone for context in parrot.contexts] == [None, *["Asia/Tokyo"] * 3, None]


@pytest.mark.parametrize("zone", ["Mars/Olympus", "../../etc/passwd", "", "x" * 500, "UTC\x00"])
def test_an_unknown_zone_counts_as_absent(chat, parrot, zone):
    chat.ask("first")
    ask_from(chat, zone)
    assert [context.time_zone for context in parrot.contexts] == [None, None]


def test_the_last_of_several_queued_prompts_gives_the_zone(chat, parrot):
    chat.ask("first")
    chat._answer(lambda: [post(chat, zone) for zone in ("UTC", "Asia/Tokyo", "Europe/Oslo")])
    assert [context.time_zone for context in parrot.contexts] == [None, "UTC", "Europe/Oslo"]


def test_a_run_has_its_tasks_zone(chat, parrot):
    chat.ask("first")
    task = schedules.create_task(chat.user, chat.conversation_id, "check", cron="0 9 * * *", time_zone="Oslo")
    chat._answer(lambda: schedules.run_task(chat.user, task.id))
    assert parrot.contexts[-1].time_zone == "Europe/Oslo"


def test_a_task_is_previewed_and_made_in_the_zone_of_its_prompt(chat):
    schedule = call("schedule_task", prompt="check", cron="0 9 * * *")
    chat.model = ScriptedModel("Hello.", call("scheduling_clock"), schedule, "Set.")
    chat.ask("first")
    clock = tools(ask_from(chat, "Asia/Tokyo"))[0]["output"]
    assert (clock["timeZone"], datetime.fromisoformat(clock["now"]).utcoffset()) == ("Asia/Tokyo", timedelta(hours=9))
    preview = schedules.preview(chat.user, chat.conversation_id, "0 9 * * *", None, None)
    chat.decide(True)
    made = service.get_task(chat.user, Task.objects.get().uuid)
    assert preview.schedule == made.schedule == "Every day at 9 a.m. (Asia/Tokyo)"


def test_instructions_and_tools_are_the_same_in_every_turn(chat):
    """Providers cache a prompt by its start, which these are."""
    starts = []

    async def answer(messages, info):
        starts.append((info.instructions, info.function_tools))
        yield "Yes."

    chat.model = ScriptedModel("Hello.")
    chat.ask("first")
    chat.model = FunctionModel(stream_function=answer)
    for zone in ("Asia/Tokyo", "America/Lima"):
        ask_from(chat, zone)
    assert starts[0] == starts[1] and str(datetime.now().year) not in starts[0][0]
