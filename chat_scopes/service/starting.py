"""The one path on which a request starts a turn: admit it, lock, store it, and hand it to the runner at commit."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _

from chat_scopes.models import Conversation, Turn
from chat_scopes.policy import model_choices, roles, users
from chat_scopes.policy.admission import admit, log_details
from chat_scopes.policy.scopes import key_of
from chat_scopes.policy.users import CheckedUser
from chat_scopes.runtime import process
from chat_scopes.service import access
from chat_scopes.service.access import ConversationId
from chat_scopes.store import allowances, branches, database, jobs, locking, members, queues, turns, updates
from chat_scopes.store.turns import LiveTurn
from chat_scopes.store.updates import Cursor
from chat_scopes.values import refusal_log
from chat_scopes.values.errors import Refused, forbidden
from chat_scopes.values.grants import Cause, Grant


@dataclass(frozen=True, kw_only=True)
class Start:
    """A locked conversation in which a turn may begin."""

    conversation: Conversation
    grant: Grant
    cause: Cause
    live_turns: int  # The actor's, in all conversations.
    claim: bool  # Whether this process will run the turn, and so claims it in the same transaction.
    model: str | None = None  # The one that this request has chosen.

    def begin(self, trigger: Turn.Trigger, **fields: Any) -> LiveTurn:
        """A person who starts any other turn than the one that acts on their decisions declines the calls that wait."""
        if self.grant.running_turns:
            self.grant.running_turns.check(self.live_turns)
        if self.cause is not Cause.SCHEDULE and trigger != Turn.Trigger.APPROVAL:
            jobs.decline_all(self.conversation)
        live = turns.begin_turn(self.conversation, self.grant, trigger, claim=self.claim, model=self.model, **fields)
        process.current().runner.launch(live)
        return live

    def begin_with(self, prompt: dict[str, Any], cursor: Cursor) -> LiveTurn:
        """Store a prompt and begin its turn, as the transaction's last change. `cursor` is from before its first.

        Usually the prompt and its empty answer are all that changes. Subscriptions then get them without a read.
        """
        conversation = self.conversation
        needs_reading = conversation.queued or conversation.may_have_waiting_calls or conversation.team_version
        live = self.begin(Turn.Trigger.MESSAGE, prompt=prompt)
        assert live.prompt
        if self.claim and not needs_reading:  # Only a turn that runs here has its draft here.
            written = updates.as_written(cursor, conversation, [live.prompt, live.answer])
            note = process.current().bus.last_commits.note
            database.after_commit(partial(note, conversation.uuid, conversation.version, written))
        return live

    def release_queue(self) -> None:
        """Have the queue answered after commit. Its first author is another, who cannot be admitted under the lock."""
        database.after_commit(partial(process.current().runner.release_queue, self.conversation))

    def answer_queue(self) -> UUID | None:
        """With no turn running. Returns the new turn's id, unless other members have prompts in the queue."""
        if queues.has_others(self.conversation, self.grant.user.pk):
            self.release_queue()
            return None
        return self.begin(Turn.Trigger.MESSAGE).turn.uuid

    def check_nothing_waits(self) -> None:
        """For a request that declines no call, and so waits behind one. It also waits while the agent is paused."""
        turns.check_not_paused(self.conversation)
        if queues.waits_for_another(self.conversation, self.grant.user.pk):
            raise Refused("conflict", _("The conversation is waiting for another member's approval or answer."))
        if jobs.awaits_decision(self.conversation):
            raise Refused("conflict", _("The conversation is waiting for your approval or answer. Give that first."))

    def check_own(self, user_id: Any) -> None:
        """Given the author of a prompt or the actor of a turn."""
        if user_id != self.grant.user.pk:
            raise forbidden("it belongs to the prompt's author")


@contextmanager
def starting(actor: CheckedUser, conversation: Conversation, cause: Cause, model: str | None = None) -> Iterator[Start]:
    """One transaction. An unsaved conversation is created, and `model` is kept as the actor's choice."""
    actor_id = actor.user.pk
    with refusal_log.logging_as("turn", **log_details(actor_id, conversation, cause)):
        grant = admit(actor, conversation, cause)
        if model is not None:
            model_choices.check(grant, model)
        claim = process.current().runner.can_claim()
        with allowances.locked(actor_id, grant.messages_per_minute):
            if conversation.pk:
                locked, live_turns = turns.lock_and_count(conversation.pk, actor_id)
            else:
                locked, live_turns = _create(conversation, grant), turns.live_of(actor_id).count()
            role = roles.role_in(actor.user, locked)  # A member may have been removed since they were admitted.
            roles.require(role, "writer")
            access.read_by(actor.user, locked, role or "writer")
            with locking.tracking(locked, raise_version=True):
                if model:
                    members.choose_model(locked, actor_id, model)
                yield Start(
                    conversation=locked, grant=grant, cause=cause, live_turns=live_turns, claim=claim, model=model
                )


@contextmanager
def starting_in(user: Any, conversation_id: ConversationId, cause: Cause, model: str | None = None) -> Iterator[Start]:
    actor = users.checked(user)
    with starting(actor, access.find(actor, conversation_id), cause, model) as start:
        yield start


def check_idle(conversation: Conversation) -> None:
    if conversation.has_live_turn:
        raise Refused("conflict", _("An answer is being written. Wait for it, or stop it."))


def check_only_own_leave(conversation: Conversation, position: int) -> None:
    """Nobody takes another member's message off the branch."""
    if branches.has_others_since(conversation, position, conversation.reader.user_id):
        raise Refused("conflict", _("That would hide what another member has written since. Send a new message."))


def _create(unsaved: Conversation, grant: Grant) -> Conversation:
    # Store the key as the scope spells it. MariaDB finds a scope by a key in another case too.
    unsaved.scope_key, unsaved.account = key_of(grant.scope), grant.account
    unsaved.save(force_insert=True)
    return unsaved
