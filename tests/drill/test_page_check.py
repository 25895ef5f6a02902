"""The drill's check of which messages a tab must hold."""

import asyncio

from asgiref.sync import async_to_sync, sync_to_async

from chat_scopes import service
from tests.support.transcript import PAGE, Transcript
from tests.support.waiting import PATIENCE
from tests.unit import conftest as unit
from tests.unit.transports import conftest as transports

configure, project, threads, user = unit.configure, unit.project, unit.threads, unit.user
socket_of = transports.socket_of


def test_a_withdrawal_leaves_a_tab_one_short_of_a_page_with_nothing_lost(socket_of, user, project, configure):
    async def agent(context):
        if context.prompt == "wait":
            await asyncio.Event().wait()
        yield "Yes."

    configure(agent=agent, MAX_MESSAGES_PER_MINUTE=1000)
    where = {"conversation_id": service.send(user, "hi", scope=project).conversation_id}
    for prompt in ["hi"] * (PAGE // 2) + ["wait"]:
        service.wait(user, **where, timeout=PATIENCE)
        service.send(user, prompt, **where)
    queued, tab = service.send(user, "never mind", **where).message, Transcript()

    @async_to_sync
    async def load_and_withdraw():
        async with socket_of(user) as socket:
            load = {"type": "load_conversation", "scopeId": project.pk, "conversationId": str(where["conversation_id"])}
            await socket.send_json_to(load)
            while len(tab.messages) < PAGE or tab.replaying:
                tab.apply(await socket.receive_json_from(PATIENCE))
            await sync_to_async(service.withdraw)(user, where["conversation_id"], queued.id)
            while len(tab.messages) == PAGE:
                tab.apply(await socket.receive_json_from(PATIENCE))

    load_and_withdraw()
    last_page = service.replay(user, **where).results
    # The stored last page now reaches one message further back than the page that the tab loaded.
    assert [message["id"] for message in tab.messages] == [message.id for message in last_page[1:]]
    assert tab.first_position == last_page[1].position
