"""The one path on which a request starts a turn: admit it, lock, store it, and hand it to the runner at commit."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from chat_scopes.models import Conversation, Turn
from chat_scopes.policy.admission import admit, log_details
from chat_scopes.policy.scopes import key_of
from chat_scopes.policy.users import Fresh
from chat_scopes.runtime import process
from chat_scopes.store import allowances, jobs, locking, turns
from chat_scopes.store.turns import LiveTurn
from chat_scopes.values import refusals
from chat_scopes.values.errors import Refused
from chat_scopes.values.grants import Cause, Grant


@dataclass(frozen=True, kw_only=True)
class Start:
    """A locked conversation in which a turn may begin."""

    conversation: Conversation
    grant: Grant
    claim: bool  # Whether this process will run the turn, and so claims it in the same transaction.

    by_person: bool

    def begin(self, trigger: Turn.Trigger, **fields: Any) -> LiveTurn:
        """A person who starts any other turn than the one that acts on their decisions declines the calls that wait."""
        is_new = not (self.conversation.length or self.conversation.epoch)
        if self.by_person and trigger != Turn.Trigger.APPROVAL and not is_new:
            jobs.decline(self.conversation, jobs.waiting(self.conversation))
        live = turns.begin(self.conversation, self.grant, trigger, claim=self.claim, **fields)
        process.current().runner.hand_over(live)
        return live


@contextmanager
def starting(conversation: Conversation, cause: Cause) -> Iterator[Start]:
    """One transaction, for a conversation whose `owner` has just been read. An unsaved conversation is created."""
    with refusals.logging_as("turn", **log_details(conversation, cause)):
        grant = admit(Fresh(conversation.owner), conversation, cause)
        claim = process.current().runner.can_claim()
        with allowances.locked(conversation.owner_id, grant.messages_per_minute):
            locked = locking.lock(conversation.pk) if conversation.pk else _create(conversation, grant)
            with locking.tracking(locked):
                yield Start(conversation=locked, grant=grant, claim=claim, by_person=cause is not Cause.SCHEDULE)


def check_idle(conversation: Conversation) -> None:
    if turns.live(conversation):
        raise Refused("conflict", _("An answer is being written. Wait for it, or stop it."))


def _create(unsaved: Conversation, grant: Grant) -> Conversation:
    # Store the key as the scope spells it. MariaDB finds a scope by a key in another case too.
    unsaved.scope_key, unsaved.version = key_of(grant.scope), 1
    unsaved.account = grant.account
    unsaved.save(force_insert=True)
    return unsaved
