"""The ways in which a turn starts."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any
from uuid import UUID

from django.db import IntegrityError
from django.db.models import Model
from django.utils import timezone
from django.utils.translation import gettext as _

from chat_scopes import runner
from chat_scopes.conf import conf
from chat_scopes.errors import Refused, denied
from chat_scopes.kinds import kind_of
from chat_scopes.models import Conversation, Job, Message, Task, Turn
from chat_scopes.service import access
from chat_scopes.service.access import ConversationId, Place
from chat_scopes.shapes import ChatMessage
from chat_scopes.store import branches, jobs, limits, locking, transcript, turns
from chat_scopes.store.transcript import Cursor
from chat_scopes.text import storable


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """`workflow_id` names the turn that was started or, when the message is queued, the one that it waits for."""

    conversation_id: UUID
    workflow_id: UUID | None
    message: ChatMessage
    repeated: bool = False


@dataclass(frozen=True)
class Posted:
    """A receipt, with the point from which a socket must follow to see the turn whole."""

    receipt: Receipt
    conversation: Conversation
    cursor: Cursor = field(kw_only=True)


def send(
    user: Any,
    content: str,
    *,
    scope: Model | None = None,
    kind: str | None = None,
    conversation_id: ConversationId | None = None,
    client_id: str | None = None,
) -> Receipt:
    """Store a message, and start a turn or queue behind the running one. With only `scope`, it opens a conversation."""
    place = None
    if scope is not None:
        wired = kind_of(scope, kind)
        place = Place(wired.name, wired.key(scope.pk))
    return post(user, content, place, conversation_id, client_id).receipt


def post(
    user: Any, content: str, place: Place | None, conversation_id: ConversationId | None, client_id: str | None
) -> Posted:
    fields = prompt_fields(content)
    owner = access.actor(user)
    if conversation_id is not None:
        conversation = access.owned(access.Fresh(owner), conversation_id, place)
    elif place is not None:
        conversation = Conversation(owner=owner, kind=place.kind, scope_key=place.key, version=1)
    else:
        raise Refused("scope_required", _("Say which object or conversation this is about."))
    scope = access.scope_of(conversation)
    if not conversation.pk:  # The database may match a key that is spelt differently, as MariaDB does for case.
        conversation.scope_key = str(scope.pk)
    fields |= _client_fields(owner, client_id)
    if repeat := _repeat(conversation, fields):
        return repeat
    limits.check_budget(owner, scope)
    try:
        with locking.atomic():
            limits.lock_user(owner.pk, spend=1)
            return deliver(conversation, fields)
    except IntegrityError:  # The same message came in twice at once.
        if repeat := _repeat(conversation, fields):
            return repeat
        raise


def deliver(conversation: Conversation, fields: dict[str, Any]) -> Posted:
    """Append a prompt, in a transaction that holds the owner's lock."""
    if conversation.pk:
        conversation = locking.lock(conversation.pk)
        turn = turns.live(conversation)
    else:
        conversation.save(force_insert=True)
        turn = None
    cursor = _cursor(conversation, turn, conversation.version - 1)
    with locking.tracking(conversation):
        if turn:
            limits.check_queue(conversation.queued)
            message = branches.append(conversation, role="user", status="queued", **fields)
        else:
            limits.check_running(conversation.owner_id)
            turn, message = turns.answer(conversation, fields)
            runner.hand_over(turn)
    receipt = Receipt(conversation_id=conversation.uuid, workflow_id=turn.uuid, message=transcript.shape(message))
    return Posted(receipt, conversation, cursor=cursor)


def retry(user: Any, conversation_id: ConversationId) -> UUID:
    """Answer the last prompt again on a new branch or, with messages queued, answer those."""
    with starting(access.usable(user, conversation_id)) as conversation:
        if conversation.queued:
            return _started(turns.answer_queued(conversation))
        prompt = branches.since(conversation, 0).filter(role="user").defer("parts", "text").last()
        if prompt is None or prompt.position is None:
            raise Refused("conflict", _("There is no message to answer."))
        replaced = branches.since(conversation, prompt.position + 1).values_list("pk", flat=True)[0]
        branches.cut(conversation, prompt.position + 1)
        turn = turns.begin(conversation, Turn.Trigger.RETRY, replaces_id=replaced, scheduled=prompt.scheduled)
        branches.link_siblings(conversation, prompt.pk)
        return _started(turn)


def edit(
    user: Any, conversation_id: ConversationId, message_id: int, content: str, *, client_id: str | None = None
) -> UUID | None:
    """Answer a new version of an earlier prompt, on a new branch."""
    owned = access.usable(user, conversation_id)
    fields = prompt_fields(content) | _client_fields(owned.owner, client_id)
    if repeat := _repeat(owned, fields):
        return repeat.receipt.message.workflow_id
    with starting(owned) as conversation:
        old = Message.objects.filter(conversation=conversation, pk=message_id, role="user").first()
        if old is None:
            raise denied()
        if old.position is None:
            raise Refused("conflict", _("That message is not on the current branch."))
        branches.cut(conversation, old.position)
        turn, _message = turns.answer(conversation, fields)
        branches.link_siblings(conversation, old.parent_id)
        return _started(turn)


def decide(user: Any, conversation_id: ConversationId, tool_call_id: UUID | str, approved: bool) -> UUID | None:
    """Approve or deny a waiting call. The last decision of an answer starts the turn that acts on them all."""
    owned = access.usable(user, conversation_id)
    with locking.atomic():
        limits.lock_user(owned.owner_id)
        with locking.tracking(locking.lock(owned.pk)) as conversation:
            waiting = [job for job in jobs.waiting(conversation) if job.message_id == conversation.head_id]
            job = next((job for job in waiting if str(job.uuid) == str(tool_call_id) and job.approved is None), None)
            if job is None:
                raise _undecidable(conversation, tool_call_id)
            job.approved, job.decided_by, job.decided_at = approved, owned.owner, timezone.now()
            job.save(update_fields=["approved", "decided_by", "decided_at"])
            jobs.show(conversation, [job]) if approved else jobs.decline(conversation, [job])
            if any(other.approved is None for other in waiting):
                return None
            limits.check_running(owned.owner_id)
            turn = turns.carry_on(conversation, job.turn, Turn.Trigger.APPROVAL)
            jobs.hand_on(conversation, [other for other in waiting if other.approved], turn)
            return _started(turn)


@contextmanager
def starting(owned: Conversation) -> Iterator[Conversation]:
    """Lock a conversation for a turn that cannot queue."""
    with locking.atomic():
        limits.lock_user(owned.owner_id, spend=1)
        with locking.tracking(locking.lock(owned.pk)) as conversation:
            check_idle(conversation)
            limits.check_running(owned.owner_id)
            yield conversation


def check_idle(conversation: Conversation) -> None:
    if turns.live(conversation):
        raise Refused("conflict", _("An answer is being written. Wait for it, or stop it."))


def prompt_fields(content: str, task: Task | None = None) -> dict[str, Any]:
    limit = conf().MAX_MESSAGE_CHARACTERS
    if len(content) > limit:
        raise too_large()
    if not content.strip():
        raise Refused("invalid_message", _("The message is blank."), field="content")
    text = storable(content)
    return {"text": text, "parts": [{"type": "text", "text": text}], "task": task, "scheduled": task is not None}


def too_large() -> Refused:
    sentence = _("A message can have %(count)d characters.") % {"count": conf().MAX_MESSAGE_CHARACTERS}
    return Refused("too_large", sentence, field="content")


def find_sent(user: Any, client_id: str) -> Receipt:
    owner = access.actor(user)
    message = _sent(_client_fields(owner, client_id))
    if message is None:
        raise denied()
    return _stored(access.readable(access.Fresh(owner), message.conversation.uuid), message).receipt


def _started(turn: Turn) -> UUID:
    runner.hand_over(turn)
    return turn.uuid


def _undecidable(conversation: Conversation, tool_call_id: UUID | str) -> Refused:
    try:
        known = Job.objects.filter(conversation=conversation, uuid=UUID(str(tool_call_id))).exists()
    except ValueError:
        known = False
    return Refused("conflict", _("This call is not waiting for a decision.")) if known else denied()


def _client_fields(owner: Any, client_id: str | None) -> dict[str, Any]:
    if not client_id:
        return {}
    if len(client_id) > 64:
        raise Refused("invalid_message", _("A clientId can have 64 characters."), field="clientId")
    client_id = storable(client_id)
    return {"client_id": client_id, "client_key": sha256(f"{owner.pk}\0{client_id}".encode()).hexdigest()}


def _sent(fields: dict[str, Any]) -> Message | None:
    if "client_key" not in fields:
        return None
    return next(iter(Message.objects.filter(client_key=fields["client_key"])), None)


def _repeat(asked: Conversation, fields: dict[str, Any]) -> Posted | None:
    message = _sent(fields)
    if message is None:
        return None
    if (message.conversation.kind, message.conversation.scope_key) != (asked.kind, asked.scope_key):
        raise denied()
    return _stored(message.conversation, message)


def _stored(conversation: Conversation, message: Message) -> Posted:
    turn = turns.live(conversation)
    receipt = Receipt(
        conversation_id=conversation.uuid,
        workflow_id=turn.uuid if turn else None,
        message=transcript.shape(message),
        repeated=True,
    )
    return Posted(receipt, conversation, cursor=_cursor(conversation, turn, conversation.version))


def _cursor(conversation: Conversation, live: Turn | None, version: int) -> Cursor:
    return Cursor(min(version, live.opened_version - 1) if live else version, conversation.epoch, conversation.title)
