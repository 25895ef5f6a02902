"""Refers a turn's calls of tools with `APPROVERS` to those people, and lets none of them start without approval."""

from collections.abc import Awaitable, Callable
from typing import Any

from asgiref.sync import sync_to_async

from chat_scopes import signals
from chat_scopes.backends.tool_guard import NotApproved
from chat_scopes.conf import conf
from chat_scopes.data.catalog import Catalog
from chat_scopes.data.changing import approver_rights, batches
from chat_scopes.models import Job
from chat_scopes.policy import people
from chat_scopes.runtime.pools import through_outages
from chat_scopes.store import jobs
from chat_scopes.values.context import CHANGE_TOOL, TurnContext
from chat_scopes.values.errors import Refused
from chat_scopes.values.text import storable

MAX_NAMED = 20  # In a call's part. Any other approver can decide it too.


def asks_by_itself(kind: str, tool: str) -> bool:
    """`change_data` runs in order to propose its changes, and saves none that was not approved."""
    return tool == CHANGE_TOOL and batches.may_change(conf().SCOPES[kind].DATA)


def may_decide(approver: Any, author: Any, kind: str, call: Job, conversation_id: Any) -> bool:
    """For one of the call's approvers: whether they may see all the data that it would change."""
    if not call.batch:  # Nothing tells which rows the bare arguments of `change_data` reveal.
        return not asks_by_itself(kind, call.name)
    data = conf().SCOPES[kind].DATA
    return approver_rights.may_see(Catalog(approver, data), Catalog(author, data), call.batch, conversation_id)


class Referrals:
    def __init__(self, context: TurnContext, in_service: Callable[..., Awaitable[Any]]) -> None:
        self._context, self._in_service = context, in_service
        self._referred: list[tuple[Job, list[Any]]] = []

    def must_wait(self, tool: str) -> bool:
        return bool(self._hook(tool)) and not asks_by_itself(self._context.kind, tool)

    async def has_nobody(self, tool: str) -> bool:
        return bool(self._hook(tool)) and not await through_outages(self._in_service, self._approvers, tool)

    def check_may_start(self, tool: str, row: Job | None) -> None:
        """For a call that a backend reports, with its row if it has one. `tool_guard` checks the runs inside a call."""
        if self.must_wait(tool) and not (row and row.approved and row.name == tool):
            raise NotApproved(tool)

    async def refer(self, call: Job, arguments: Any) -> None:
        """Name the approvers of a call that begins to wait. If nobody can decide it, it fails."""
        if not self._hook(call.name):
            return
        if asks_by_itself(self._context.kind, call.name) and not call.batch:
            await self._propose(call, arguments)
        able = await through_outages(self._in_service, self._able_to_decide, call)
        call.approvers = [str(approver.pk) for approver in able[:MAX_NAMED]]
        if able:
            self._referred.append((call, able))
        else:
            jobs.close(call, "error")

    async def announce(self) -> None:
        """Send `approval_requested`. Call it once the turn has ended, since no call can be decided before."""
        if self._referred:
            await through_outages(self._in_service, self._send_signals)

    async def _propose(self, call: Job, arguments: Any) -> None:
        """Check the changes of a call for which the agent asks before the tool has, as a graph's middleware does."""
        changes = arguments.get("changes") if isinstance(arguments, dict) else None
        try:
            proposal = await sync_to_async(batches.propose)(self._context, changes)
        except Refused as refusal:
            call.denial_reason = storable(refusal.message)
        else:
            jobs.await_approval(call, (call.metadata or {}) | proposal)

    def _hook(self, tool: str) -> str | None:
        return conf().SCOPES[self._context.kind].approvers_of(tool)

    def _approvers(self, tool: str) -> list[Any]:
        return people.others(self._hook(tool), self._context.kind, self._context.scope, self._context.user)

    def _able_to_decide(self, call: Job) -> list[Any]:
        context, named = self._context, self._approvers(call.name)
        return [each for each in named if may_decide(each, context.user, context.kind, call, context.conversation_id)]

    def _send_signals(self) -> None:
        context = self._context
        for call, approvers in self._referred:
            if Job.objects.filter(uuid=call.uuid, state="awaiting_approval", approved=None).exists():
                signals.approval_requested.send_robust(
                    Job,
                    conversation_id=context.conversation_id,
                    job_id=call.uuid,
                    tool=call.name,
                    requested_by=context.user,
                    people=approvers,
                )
