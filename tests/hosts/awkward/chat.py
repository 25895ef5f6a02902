from contextlib import contextmanager
from contextvars import ContextVar

from pydantic_ai import Agent, RunContext

from chat_scopes import TurnContext
from chat_scopes.toolsets import task_toolset
from tests.hosts.awkward.models import AuditEntry, Contract, Draft, Wiki

actor = ContextVar("actor")
agent = Agent("openai-chat:agent", deps_type=TurnContext, toolsets=[task_toolset(requires_approval=False)])


@agent.tool
def rename(ctx: RunContext[TurnContext], name: str):
    Contract.objects.filter(pk=ctx.deps.scope.pk).update(name=name)
    AuditEntry.objects.create(actor=actor.get(), action=f"renamed to {name}")
    return "renamed"


@agent.tool_plain
async def notify():
    await AuditEntry.objects.acreate(actor=actor.get(), action="notified")
    return "notified"


async def echo(context):
    yield f"{type(context.scope).__name__} {context.scope.pk} for {context.user.email}"


@contextmanager
def audited(context):
    token = actor.set(context.user.email)
    AuditEntry.objects.create(actor=context.user.email, action="turn began")
    try:
        yield
    finally:
        AuditEntry.objects.create(actor=actor.get(), action="turn ended")
        actor.reset(token)


def wikis_read_by(user):
    return Wiki.objects.filter(teams__members=user)


def wikis_edited_by(user):
    return Wiki.objects.filter(editor=user)


def contracts_of(user):
    return Contract.objects.filter(owner=user)


def drafts_of(user):
    return Draft.objects.filter(owner=user)
