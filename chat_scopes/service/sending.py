"""Stores a message exactly once, and starts its turn or queues it, from where it can be taken back."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import UUID

from django.db import IntegrityError
from django.db.models import Model
from django.utils.translation import gettext as _

from chat_scopes.backends import wiring
from chat_scopes.models import Conversation, Message, Turn
from chat_scopes.policy import users
from chat_scopes.policy.scopes import get_kind, is_objectless, key_of, kind_of
from chat_scopes.policy.users import CheckedUser
from chat_scopes.service import access, decisions, prompts
from chat_scopes.service.access import ConversationId, ScopeRef
from chat_scopes.service.file_transfers import FileId, attach
from chat_scopes.service.starting import Start, starting
from chat_scopes.store import database, jobs, locking, queues, transcript, turns, updates, withdrawals
from chat_scopes.store.updates import Cursor
from chat_scopes.values.errors import Refused, denied, forbidden
from chat_scopes.values.grants import Cause
from chat_scopes.values.shapes import ChatConversationInfo, ChatMessage
from chat_scopes.values.titles import opening_words


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """`workflow_id` names the turn that was started or, when the message is queued, the one that it waits for.

    It is None for a note, and for a prompt that waits behind another member's call or queued prompt.
    """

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
    to_agent: bool = True,
    model: str | None = None,
) -> Receipt:
    """Store a message, and start a turn or queue behind the running one.

    With only `scope`, or only a `kind` that has no model, it opens a conversation. Without `to_agent` it is a note,
    which starts no turn. So is every message while the agent is paused.

    `model` is a name in `MODELS`, and holds for the user's later turns too.
    """
    about = None
    if scope is not None or is_objectless(kind):
        wired = kind_of(scope, kind)
        about = ScopeRef(wired.name, wired.key(key_of(scope)))
    return post(
        user, content, about, conversation_id, client_id, context=context, files=files, to_agent=to_agent, model=model
    ).receipt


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
    to_agent: bool = True,
    model: str | None = None,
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
        conversation = access.find(author, conversation_id, about)
    elif about is not None:
        conversation = _new_conversation(author.user, about, fields["text"])
        conversation.thread_key = thread_key
    else:
        raise Refused("scope_required", _("Say which object or conversation this is about."))
    # No budget keeps a user from writing to a person who has taken over.
    cause = Cause.SEND if to_agent and not conversation.agent_paused else Cause.NOTE
    try:
        with starting(author, conversation, cause, model) as start:
            return (add_prompt if to_agent else add_note)(start, attach(start, fields, files))
    except (IntegrityError, Refused) as error:
        return _repeated(author, prompts.original_or_raise(error, author.user, conversation, fields))


def add_prompt(start: Start, fields: dict[str, Any]) -> Posted:
    conversation, author_id = start.conversation, start.grant.user.pk
    if conversation.agent_paused:
        return add_note(start, fields)
    turn, cursor = _turn_and_cursor(conversation)
    is_held = not turn and queues.waits_for_another(conversation, author_id)
    if not (turn or is_held):
        turn = decisions.act_on_replies_so_far(start)
    may_begin = not (turn or is_held or queues.has_others(conversation, author_id))
    if may_begin and not queues.has_other_context(conversation, fields.get("page")):
        live = start.begin_with(fields, cursor)
        assert live.prompt
        return _posted(conversation, cursor, live.prompt, live.turn)
    if start.grant.running_turns and not (turn and turn.actor_id == author_id):  # It will be one more of theirs.
        start.grant.running_turns.check(start.live_turns)
    message = turns.enqueue(conversation, start.grant, fields)
    if may_begin:  # The author's earlier prompts are answered first, with their own context.
        turn = start.begin(Turn.Trigger.MESSAGE).turn
    elif not turn:
        if is_held:
            database.after_commit(partial(decisions.fail_undecidable, conversation))
        else:
            jobs.decline_all(conversation)
        start.release_queue()
    return _posted(conversation, cursor, message, turn)


def add_note(start: Start, fields: dict[str, Any]) -> Posted:
    """Store a message that starts no turn and declines nothing."""
    conversation = start.conversation
    _turn, cursor = _turn_and_cursor(conversation)
    if not conversation.length:  # Only a first turn asks for a title.
        conversation.title = conversation.title or opening_words(fields["text"])
    return _posted(conversation, cursor, turns.add_note(conversation, start.grant, fields), None)


def _turn_and_cursor(conversation: Conversation) -> tuple[Turn | None, Cursor]:
    turn = turns.live(conversation) if conversation.has_live_turn else None
    return turn, updates.cursor_before(conversation, turn, conversation.version - 1)


def _posted(conversation: Conversation, cursor: Cursor, message: Message, turn: Turn | None) -> Posted:
    shown = transcript.prompt_shape(message, conversation.reader)
    receipt = Receipt(conversation_id=conversation.uuid, workflow_id=turn.uuid if turn else None, message=shown)
    return Posted(receipt=receipt, conversation=conversation, cursor=cursor)


def find_sent(user: Any, client_id: str) -> Receipt:
    author = users.checked(user)
    message = prompts.find(prompts.client_fields(author.user, client_id))
    if message is None:
        raise denied()
    return _repeated(author, message).receipt


def withdraw(user: Any, conversation_id: ConversationId, message_id: int) -> None:
    """Erase one's own queued message, so that no turn answers it. An owner needs no access to the scope for it."""
    joined = access.joined(user, conversation_id, role="writer")
    with locking.changing(joined.pk) as conversation:
        message = Message.objects.filter(conversation=conversation, pk=message_id).first()
        if message is None:
            raise denied()
        if message.role == "user" and message.author_id != joined.reader.user_id:
            raise forbidden("it belongs to the prompt's author")
        if message.status != "queued" or message.position is None:
            raise Refused("conflict", _("That message is no longer queued, so it cannot be taken back."))
        withdrawals.withdraw(conversation, message)


def _new_conversation(owner: Any, about: ScopeRef, prompt: str) -> Conversation:
    """Unsaved. If no model will give it a title, it gets one now, which saves a commit."""
    title = "" if wiring.may_have_title_model(get_kind(about.kind).settings) else opening_words(prompt)
    return Conversation(owner=owner, kind=about.kind, scope_key=about.key, title=title)


def _repeated(author: CheckedUser, message: Message) -> Posted:
    conversation = access.readable(author, message.conversation.uuid)  # They may have left it since.
    turn = turns.live(conversation)
    receipt = Receipt(
        conversation_id=conversation.uuid,
        workflow_id=turn.uuid if turn else None,
        message=transcript.prompt_shape(message, conversation.reader),
        repeated=True,
    )
    cursor = updates.cursor_before(conversation, turn, conversation.version)
    return Posted(receipt=receipt, conversation=conversation, cursor=cursor)
