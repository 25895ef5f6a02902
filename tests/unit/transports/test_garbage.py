"""A turn and its socket are freed as they end. What a reference cycle holds would wait for a rare full collection."""

import asyncio

import pytest
from asgiref.sync import async_to_sync

from chat_scopes import ToolCall, ToolResult
from tests.support.garbage import leaves_no_cycles
from tests.unit.transports.conftest import until


async def generator(context):
    yield ToolCall(id="1", name="look", input={})
    yield ToolResult(id="1", output="found")
    yield "Some **Markdown**.\n\n```python\nx = 1\n```\n"
    if context.prompt == "fail":
        raise RuntimeError
    if context.prompt == "stop":
        await asyncio.Event().wait()


@pytest.mark.parametrize("prompt", ["complete", "stop", "fail"])
def test_a_turn_and_its_socket_leave_no_reference_cycle(prompt, socket_of, threads, user, project, configure):
    @async_to_sync
    async def converse():
        async with socket_of(user) as socket:
            await socket.send_json_to({"type": "message", "scopeId": project.pk, "content": prompt})
            opened = await until(socket, "connected")
            if prompt == "stop":
                await socket.send_json_to({"type": "force_unlock"})
            await until(socket, "error" if prompt == "fail" else "workflow_complete")
            await socket.send_json_to({"type": "load_conversation", "conversationId": opened["conversationId"]})
            await until(socket, "history_complete")

    configure(agent=generator)
    converse()
    with leaves_no_cycles(threads):
        converse()
