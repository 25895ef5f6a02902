"""Whether a turn may start. This checks access and budget, and picks the limits that the store applies under lock."""

from typing import Any, NamedTuple

from chat_scopes.conf import conf
from chat_scopes.models import Conversation, Turn
from chat_scopes.policy import accounts, budgets, limits, model_choices, roles, scopes, users
from chat_scopes.values.grants import Cause, Grant


class Checks(NamedTuple):
    """What applies besides an active user with a role, and with access to the scope, which every cause needs."""

    budget: bool
    messages_per_minute: bool
    running_turns: bool


# Where the budget is not checked here, the runner checks it as it picks the turn up. By then there is no request to
# refuse, so the turn fails with the budget's message.
CHECKS = {
    Cause.SEND: Checks(budget=True, messages_per_minute=True, running_turns=True),
    Cause.NOTE: Checks(budget=False, messages_per_minute=True, running_turns=False),
    Cause.RETRY: Checks(budget=True, messages_per_minute=True, running_turns=True),
    Cause.EDIT: Checks(budget=True, messages_per_minute=True, running_turns=True),
    Cause.APPROVAL: Checks(budget=True, messages_per_minute=False, running_turns=True),
    Cause.DENIAL: Checks(budget=False, messages_per_minute=False, running_turns=True),
    Cause.STEER: Checks(budget=True, messages_per_minute=False, running_turns=True),
    Cause.SCHEDULE: Checks(budget=True, messages_per_minute=False, running_turns=True),
    # These two take the place of a turn that ends, so the number of running turns does not grow.
    Cause.QUEUE: Checks(budget=False, messages_per_minute=False, running_turns=False),
    Cause.RECOVERY: Checks(budget=False, messages_per_minute=False, running_turns=False),
    Cause.PICK_UP: Checks(budget=True, messages_per_minute=False, running_turns=False),
}


def admit(user: Any, conversation: Conversation, cause: Cause) -> Grant:
    """Return the grant for a turn in this conversation, which may be unsaved, or raise `Refused`."""
    user, checks = users.actor(user), CHECKS[cause]
    role = roles.role_in(user, conversation)
    roles.require(role, "reader")
    scope = scopes.reach(user, conversation.kind, conversation.scope_key)
    roles.require(role, "writer")
    if role == "owner":
        account = conversation.account or accounts.name_for(user, scope)
    else:
        account = accounts.name_for(user, scope) or conversation.account
    if checks.budget:
        budgets.check(user, scope, account)
    return Grant(
        user=user,
        scope=scope,
        account=account,
        budget_checked=checks.budget,
        messages_per_minute=limits.messages_per_minute() if checks.messages_per_minute else None,
        running_turns=limits.running_turns() if checks.running_turns else None,
        queued_messages=limits.queued_messages(),
        models={name: choice.LLM for name, choice in model_choices.offered(conversation.kind, scope, user).items()},
    )


def admit_actor(turn: Turn, cause: Cause) -> Grant:
    """Admit a turn that no request asked for, or the one that follows it, on behalf of its actor."""
    return admit(users.read(turn.actor_id), turn.conversation, cause)


def log_details(user_id: Any, conversation: Conversation, cause: Cause) -> dict[str, Any]:
    """What the log says of a turn that is refused. An unsaved conversation's kind is still only the client's word."""
    return {
        "trigger": cause.name.lower(),
        "user_id": user_id,
        "kind": conversation.kind if conversation.kind in conf().SCOPES else None,
        "conversation_id": conversation.uuid if conversation.pk else None,
    }
