"""The body of a turn: gather what the agent needs, and run it inside the host's wrapper."""

import sys
from asyncio import Task
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from typing import Any

from asgiref.sync import SyncToAsync

from chat_scopes.backends import compaction as asides
from chat_scopes.backends import generator, wiring
from chat_scopes.conf import conf
from chat_scopes.models import Job, Message, Turn
from chat_scopes.policy import limits
from chat_scopes.policy.scopes import get_kind, hook
from chat_scopes.runtime import loop as engine
from chat_scopes.runtime.pools import await_hook, persistently
from chat_scopes.runtime.recorder import Recorder
from chat_scopes.store import history as memory
from chat_scopes.values.context import TurnContext

# Such a turn may have ended before it asked for a title.
CUT_SHORT = (Turn.Status.STOPPED, Turn.Status.INTERRUPTED, Turn.Status.FAILED)


@dataclass(frozen=True)
class HeadStart:
    """What the send that began a turn has just read or written, for a runner in the same process."""

    user: Any
    scope: Any
    prompt: Message
    answer: Message


@dataclass(frozen=True, kw_only=True)
class Brief:
    user: Any
    scope: Any
    agent: Any
    tenant_model: Any
    memory: memory.Memory
    decided: list[Job]


def prepare(turn: Turn, answer: Message, head_start: HeadStart | None) -> Brief:
    conversation, kind = turn.conversation, get_kind(turn.conversation.kind)
    if head_start:
        user, scope = head_start.user, head_start.scope
    else:  # The turn may have waited for a commit or a worker, so it is checked again.
        user = limits.fresh_user(conversation.owner_id)
        scope = limits.reach(user, conversation.kind, conversation.scope_key)
        limits.check_budget(user, scope)
    if head_start and head_start.prompt.position == 0:
        held = memory.Memory(summary="", exchanges=[], prompt=head_start.prompt.text)
    else:
        held = memory.recall(answer)
    return Brief(
        user=user,
        scope=scope,
        agent=wiring.agent_of(kind),
        tenant_model=wiring.tenant_model(kind, scope, user),
        memory=held,
        decided=memory.decided_calls(held) if turn.trigger == Turn.Trigger.APPROVAL else [],
    )


async def work(
    turn: Turn, answer: Message, recorder: Recorder, asides_running: set[Task[None]], head_start: HeadStart | None
) -> None:
    brief = await persistently(prepare, turn, answer, head_start, pool="service")
    conversation, held = turn.conversation, brief.memory
    model = brief.tenant_model or getattr(brief.agent, "model", None)
    if not conversation.title and not held.summary and all(e.turn_status in CUT_SHORT for e in held.exchanges):
        opening = held.exchanges[0].prompt if held.exchanges else held.prompt
        title = asides.give_title(turn, brief.tenant_model or conf().TITLE_LLM or model, opening)
        asides_running.add(engine.spawn(title, f"title {turn.uuid}"))
    held = await asides.compact(held, model or conf().TITLE_LLM, recorder)
    continues = turn.trigger == Turn.Trigger.CONTINUATION
    recorder.context = TurnContext(
        user=brief.user,
        scope=brief.scope,
        kind=conversation.kind,
        conversation_id=conversation.uuid,
        workflow_id=turn.uuid,
        prompt=memory.CONTINUE if continues else held.prompt,
        history=held.entries(),
        scheduled=turn.scheduled,
        continues=continues,
    )
    async with wrapped(recorder.context):
        if wiring.is_generator(brief.agent):
            await generator.run(brief.agent, recorder)
        else:
            from chat_scopes.backends.pydantic_ai.backend import PydanticRun

            shrink = partial(asides.compact, held, model, recorder, overflowed=True)
            await PydanticRun(brief.agent, brief.tenant_model, recorder).run(held, brief.decided, shrink)


@asynccontextmanager
async def wrapped(context: TurnContext) -> AsyncIterator[None]:
    wrapper = hook(conf().TURN_WRAPPER)
    if wrapper is None:
        yield
        return
    manager = await await_hook(wrapper, context)
    if hasattr(manager, "__aenter__"):
        async with manager:
            yield
        return
    # A plain manager may use the ORM, so it runs on a thread. It enters and exits in one Context, as resetting a
    # variable requires, and the turn takes over what it set there.
    inside = copy_context()
    await SyncToAsync(manager.__enter__, context=inside)()
    await SyncToAsync(partial(_adopt, inside))()
    try:
        yield
    finally:
        await SyncToAsync(manager.__exit__, context=inside)(*sys.exc_info())


def _adopt(context: Any) -> None:
    for variable, value in context.items():
        variable.set(value)
