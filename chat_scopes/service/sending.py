"""Stores a message exactly once, and starts its turn or queues it, from where it can be taken back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db import IntegrityError
from django.db.models import Model
from django.utils.translation import gettext as _

from chat_scopes.backends import wiring
from chat_scopes.models import Conversation, Message, Turn
from chat_scopes.policy import users
from chat_scopes.policy.scopes import get_kind, is_objectless, key_of, kind_of
from chat_scopes.service import access, approvals, prompts
from chat_scopes.service.access import ConversationId, ScopeRef
from chat_scopes.service.file_transfers import FileId, attach
from chat_scopes.service.starting import Start, starting
from chat_scopes.store import changes, locking, transcript, turns, withdrawals
from chat_scopes.store.changes import Cursor
from chat_scopes.values.errors import Refused, denied
from chat_scopes.values.grants import Cause
from chat_scopes.values.shapes import ChatConversationInfo, ChatMessage
from chat_scopes.values.titles import opening_words


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """`workflow_id` names the turn that was started or, when the message is queued, the one that it waits for."""

    conversation_id: UUID
    workflow_id: UUID | None
    message: ChatMessage
    repeated: bool = False


@dataclass(frozen=True, kw_only=True)
class Posted:
    """A receipt, and the cursor from which a subscription sees the whole turn."""

    receipt: Receipt
    conversation: Conversation
    cursor: Cursor

    @property
    def created_with_title(self) -> ChatConversationInfo | None:
        """The conversation, if this message created it with a title. No event tells of that one."""
        return transcript.info(self.conversation) if self.cursor.version == 0 and self.cursor.title else None


def send(
    user: Any,
    content: str,
    *,
    scope: Model | None = None,
    kind: str | None = None,
    conversation_id: ConversationId | None = None,
    client_id: str | None = None,
    context: dict[str, Any] | None = None,
    files: Sequence[FileId] = (),
) -> Receipt:
    """Store a message, and start a turn or queue behind the running one.

    With only `scope`, or only a `kind` that has no model, it opens a conversation.
    """
    about = None
    if scope is not None or is_objectless(kind):
        wired = kind_of(scope, kind)
        about = ScopeRef(wired.name, wired.key(key_of(scope)))
    return post(user, content, about, conversation_id, client_id, context=context, files=files).receipt


def post(
    user: Any,
    content: str,
    about: ScopeRef | None,
    conversation_id: ConversationId | None,
    client_id: str | None,
    time_zone: str | None = None,
    context: dict[str, Any] | None = None,
    files: Sequence[FileId] = (),
    thread_key: str | None = None,
    run_key: str | None = None,
) -> Posted:
    """`send`, for a transport that will go on to follow the conversation."""
    fields = (
        prompts.text_fields(content, has_files=bool(files))
        | prompts.zone_fields(time_zone)
        | prompts.context_fields(context)
    )
    author = users.checked(user)
    fields |= prompts.client_fields(author.user, client_id) | {"run_key": run_key}
    if conversation_id is not None:
        conversation = access.owned(author, conversation_id, about)
    elif about is not None:
        conversation = _new_conversation(author.user, about, fields["text"])
        conversation.thread_key = thread_key
    else:
        raise Refused("scope_required", _("Say which object or conversation this is about."))
    try:
        with starting(author, conversation, Cause.SEND) as start:
            return add_prompt(start, attach(start, fields, files))
    except (IntegrityError, Refused) as error:
        return _repeated(prompts.original_or_raise(error, author.user, conversation, fields))


def add_prompt(start: Start, fields: dict[str, Any]) -> Posted:
    conversation = start.conversation
    turn = turns.live(conversation) if conversation.has_live_turn else None
    cursor = changes.cursor_before(conversation, turn, conversation.version - 1)
    if not turn:
        turn = approvals.act_on_replies_so_far(start)
    if turn:
        message = turns.enqueue(conversation, start.grant, fields)
    else:
        live = start.begin(Turn.Trigger.MESSAGE, prompt=fields)
        assert live.prompt
        turn, message = live.turn, live.prompt
    receipt = Receipt(
        conversation_id=conversation.uuid, workflow_id=turn.uuid, message=transcript.prompt_shape(message)
    )
    return Posted(receipt=receipt, conversation=conversation, cursor=cursor)


def find_sent(user: Any, client_id: str) -> Receipt:
    author = users.checked(user)
    message = prompts.find(prompts.client_fields(author.user, client_id))
    if message is None:
        raise denied()
    access.readable(author, message.conversation.uuid)
    return _repeated(message).receipt


def withdraw(user: Any, conversation_id: ConversationId, message_id: int) -> None:
    """Erase a queued message, so that no turn answers it. Like stopping and deleting, it needs only ownership."""
    with locking.changing(access.owned(user, conversation_id).pk) as conversation:
        message = Message.objects.filter(conversation=conversation, pk=message_id).first()
        if message is None:
            raise denied()
        if message.status != "queued" or message.position is None:
            raise Refused("conflict", _("That message is no longer queued, so it cannot be taken back."))
        withdrawals.withdraw(conversation, message)


def _new_conversation(owner: Any, about: ScopeRef, prompt: str) -> Conversation:
    """Unsaved. If no model will give it a title, it gets one now, which saves a commit."""
    title = "" if wiring.may_have_title_model(get_kind(about.kind).settings) else opening_words(prompt)
    return Conversation(owner=owner, kind=about.kind, scope_key=about.key, title=title)


def _repeated(message: Message) -> Posted:
    conversation = message.conversation
    turn = turns.live(conversation)
    receipt = Receipt(
        conversation_id=conversation.uuid,
        workflow_id=turn.uuid if turn else None,
        message=transcript.prompt_shape(message),
        repeated=True,
    )
    cursor = changes.cursor_before(conversation, turn, conversation.version)
    return Posted(receipt=receipt, conversation=conversation, cursor=cursor)
