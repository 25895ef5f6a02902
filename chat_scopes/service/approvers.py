"""The calls that wait for a user as one of a tool's `APPROVERS`. They see each call, and nothing else of its chat."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db.models import Exists, OuterRef, QuerySet

from chat_scopes.conf import conf
from chat_scopes.models import Job, Message
from chat_scopes.policy import people, revocations, users
from chat_scopes.policy.hooks import url_of
from chat_scopes.policy.people import Appeal
from chat_scopes.policy.revocations import Viewer
from chat_scopes.policy.scopes import get_kind
from chat_scopes.rendering.cards import tools_of, with_card
from chat_scopes.runtime import referrals
from chat_scopes.service.access import ConversationId
from chat_scopes.service.paging import number
from chat_scopes.store import jobs, transcript
from chat_scopes.store.database import BATCH
from chat_scopes.values import privacy
from chat_scopes.values.shapes import Page, Person, WaitingCall

PAGE = 20


@dataclass(frozen=True)
class Referral:
    """A call, for one of its approvers. `scope` is as their own `ACCESS` gives it."""

    call: Job
    approver: Any
    author: Any
    scope: Any

    def may_decide(self) -> bool:
        conversation = self.call.conversation
        return referrals.may_decide(self.approver, self.author, conversation.kind, self.call, conversation.uuid)


def list_approvals(user: Any, *, before: str | None = None) -> Page[WaitingCall]:
    """The calls that wait for this user as an approver, newest first."""
    found = list(islice(waiting_for(users.actor(user), number(before)), PAGE + 1))
    return Page(results=list(map(_shown, found[:PAGE])), next=str(found[PAGE - 1].call.pk) if found[PAGE:] else None)


def waiting_for(user: Any, before: int | None = None) -> Iterator[Referral]:
    """The hooks are asked now, so the list follows who is on duty. Only as many calls are read as are asked for."""
    waiting = undecided().order_by("-pk")
    while calls := list(waiting.filter(**{"pk__lt": before} if before else {})[:BATCH]):
        found = _for_approver(user, calls)
        lost = revocations.check([_author_as_viewer(each.call) for each in found]).lost  # Their calls cannot run.
        yield from (each for each in found if each.author.is_active and _author_as_viewer(each.call) not in lost)
        before = calls[-1].pk


def undecided() -> QuerySet[Job]:
    """The calls on current branches that wait for an approver."""
    on_branch = Message.objects.filter(pk=OuterRef("message_id"), position__isnull=False)
    return _calls().filter(Exists(on_branch), state="awaiting_approval", approved=None)


def has_nobody(call: Job) -> bool:
    """Whether it is certain that no approver can decide this call now. Raises `Refused` if its author is out."""
    path, kind, key, author = _appeal(call)
    if path is None:  # Only another kind's tool of this name has approvers.
        return False
    named = people.not_ruled_out(path, kind, get_kind(kind).reach(author, key), author)
    return not any(referrals.may_decide(each, author, kind, call, call.conversation.uuid) for each in named)


def find(user: Any, conversation_id: ConversationId, tool_call_id: UUID | str) -> Referral | None:
    """The call, in any state, if this user is one of its approvers."""
    try:
        calls = list(_calls().filter(uuid=str(tool_call_id), conversation__uuid=conversation_id))
    except ValidationError:
        return None
    return next(iter(_for_approver(user, calls)), None)


def _calls() -> QuerySet[Job]:
    """Where no tool has `APPROVERS`, it takes no query."""
    tools = {name for kind in conf().SCOPES.values() for name in kind.TOOLS if kind.approvers_of(name)}
    calls = Job.objects.filter(name__in=tools, conversation__kind__in=conf().SCOPES, type="tool", is_question=False)
    return calls.select_related("conversation", "turn__actor").defer("turn__history", "turn__draft")


def _for_approver(user: Any, calls: list[Job]) -> list[Referral]:
    appeals = {call: _appeal(call) for call in calls}
    scopes = people.addressed_to(user, appeals.values())
    return [Referral(call, user, each.asker, scopes[each]) for call, each in appeals.items() if each in scopes]


def _appeal(call: Job) -> Appeal:
    kind = call.conversation.kind
    return Appeal(conf().SCOPES[kind].approvers_of(call.name), kind, call.conversation.scope_key, call.turn.actor)


def _author_as_viewer(call: Job) -> Viewer:
    return Viewer(call.turn.actor_id, call.conversation.kind, call.conversation.scope_key)


def _shown(referral: Referral) -> WaitingCall:
    call, kind, can_decide = referral.call, get_kind(referral.call.conversation.kind), referral.may_decide()
    transcript.name_approvers([part := jobs.as_part(call)])
    return WaitingCall(
        conversation_id=call.conversation.uuid,
        kind=kind.name,
        scope_id=kind.scope_id(call.conversation.scope_key),
        scope_title=kind.describe(referral.scope, referral.approver).title,
        scope_url=url_of(referral.scope),
        requested_by=Person.of(referral.author),
        requested_at=call.started_at,
        can_decide=can_decide,
        call=with_card(part if can_decide else privacy.part_for_others(part), tools_of(kind.name)),
    )
