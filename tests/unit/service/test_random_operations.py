"""Whatever a person and the agent do, in any order, the conversation stays one sound tree."""

import random
from contextlib import suppress

import pytest
from asgiref.sync import async_to_sync

from chat_scopes import ApprovalRequest, CutShort, Question, Refused, ToolCall, ToolResult, service
from chat_scopes.models import Conversation, Job, Message, Turn
from chat_scopes.runtime import process
from chat_scopes.store.endings import Ending
from chat_scopes.store.withdrawals import NO_BRANCH
from chat_scopes.testing import _TestRuntime
from chat_scopes.values.shapes import WAITING

BY_NOBODY = ["run"] * 6 + ["crash"]
BY_PERSON = ["send"] * 4 + ["stop", "stop", "retry", "retry", "go_on", "edit", "edit", "reply", "reply"]
BY_PERSON += ["select", "select", "withdraw", "withdraw"]


class Player:
    """Turns stay pending until `run`, so that any operation can come between a turn's start and its end."""

    def __init__(self, seed, user, project):
        self.chance, self.user = random.Random(seed), user
        self.args = user, service.send(user, "start", scope=project).conversation_id

    async def agent(self, context):
        for decision in context.decisions:
            if decision.approved:
                yield ToolResult(id=decision.id, output="ran")
        yield "text"
        for step in self.chance.sample(["tool", "approval", "approval", "question", "cut", "fail", "", "", "", ""], 2):
            key = str(self.chance.random())
            if step == "tool":
                yield ToolCall(id=key, name="look", input={})
                yield ToolResult(id=key, output="found")
            elif step == "approval":
                yield ApprovalRequest(id=key, name="refund", input={})
            elif step == "question":
                yield Question(id=key, text="Which?")
            elif step == "cut":
                yield CutShort(reason="length")
            elif step == "fail":
                raise RuntimeError("planned")

    def any_of(self, rows):
        keys = list(rows.order_by("pk").values_list("pk", flat=True))
        return self.chance.choice(keys[-4:]) if keys else 0

    def run(self):
        if turn := Turn.objects.filter(status="pending").first():
            async_to_sync(process.current().runner.claim_and_run)(turn.pk)

    def crash(self):
        if turn := Turn.objects.filter(status="pending").first():
            process.current().runner.end(turn, Ending(status=Turn.Status.INTERRUPTED, error_code="turn_interrupted"))

    def send(self):
        service.send(self.user, "prompt", conversation_id=self.args[1])

    def stop(self):
        service.force_unlock(*self.args)

    def retry(self):
        service.retry(*self.args, repeat=True)

    def go_on(self):
        service.continue_answer(*self.args, repeat=True)

    def edit(self):
        service.edit(*self.args, self.any_of(Message.objects.filter(role="user", position__gte=0)), "edited")

    def select(self):
        service.select(*self.args, self.any_of(Message.objects.filter(position=None).exclude(siblings=[])))

    def withdraw(self):
        service.withdraw(*self.args, self.any_of(Message.objects.filter(status="queued", position__gte=0)))

    def reply(self):
        if job := Job.objects.filter(pk=self.any_of(Job.objects.filter(state__in=WAITING))).first():
            if job.is_question:
                service.answer(*self.args, job.uuid, "this one")
            else:
                service.decide(*self.args, job.uuid, self.chance.random() < 0.5, reason="because")


def check_tree():
    conversation = Conversation.objects.get()
    everything = list(Message.objects.exclude(parent_id=NO_BRANCH).order_by("pk"))
    branch = sorted((m for m in everything if m.position is not None), key=lambda m: m.position)
    assert [m.position for m in branch] == list(range(conversation.length))
    assert [*(m.parent_id for m in branch), conversation.head_id] == [None, *(m.pk for m in branch)]
    taken = branch[: len(branch) - conversation.queued]
    assert [m for m in branch if m.status != "queued"] == taken and taken[0].role == "user"
    assert taken[-1].role == "assistant" or conversation.queued, "a prompt has no answer"
    assert not [m for m in taken[:-1] if m.status in ("streaming", *WAITING)]
    assert (taken[-1].status == "streaming") == Turn.objects.filter(live_for=conversation).exists()
    assert (taken[-1].status == "streaming") == conversation.has_live_turn
    assert conversation.may_have_waiting_calls or not Job.objects.filter(state__in=WAITING).exists()
    assert not [m for m in everything if m.parent_id == conversation.head_id], "a version cannot be reached"
    for message in everything:
        versions = [m for m in everything if m.parent_id == message.parent_id]
        assert (message.siblings or [message.pk]) == [m.pk for m in versions]
        assert {m.role for m in versions} == {message.role}


@pytest.mark.parametrize("seed", range(4))
def test_any_operations_leave_a_sound_tree(seed, user, project, configure):
    async def agent(context):
        async for item in player.agent(context):
            yield item

    configure(agent=agent, MAX_MESSAGES_PER_MINUTE=1000)
    with process.using(_TestRuntime(None)):
        player = Player(seed, user, project)
        for _ in range(100):
            move = player.chance.choice(BY_NOBODY + BY_PERSON)
            denied = Job.objects.filter(state="denied").count()
            with suppress(Refused):
                getattr(player, move)()
            check_tree()
            assert move in BY_PERSON or Job.objects.filter(state="denied").count() == denied
    assert all(
        cause.endswith("planned\n")
        for cause in Turn.objects.filter(status="failed").values_list("error_cause", flat=True)
    )
