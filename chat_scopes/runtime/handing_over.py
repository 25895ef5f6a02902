"""Asks for a person to take over from the agent: with the tool `hand_over`, or for a user who presses the button."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from asgiref.sync import sync_to_async
from django.utils.translation import gettext as _

from chat_scopes import signals
from chat_scopes.models import Conversation, HandOver, Turn
from chat_scopes.policy import people, roles, scopes, users
from chat_scopes.store import database, hand_overs, locking
from chat_scopes.values.context import HAND_OVER_TOOL, Decision, ToolCall, ToolResult, TurnContext
from chat_scopes.values.errors import Refused, denied
from chat_scopes.values.text import storable

MAX_REASON = 2000

DEFINITION = {
    "name": HAND_OVER_TOOL,
    "description": (
        "Ask a person to take over this conversation from you. Use it when the user asks for a person, or when you "
        "cannot help. Call it in place of saying that you will."
    ),
    "parameters": {
        "type": "object",
        "properties": {
            "reason": {"type": "string", "description": "One sentence, shown to the people who may take over."}
        },
        "required": ["reason"],
    },
}
ASKED = (
    "A person has been asked to take over. Tell the user so in one sentence, and do nothing else in this answer. "
    "If you get another message, the conversation has been handed back to you."
)


@dataclass(frozen=True)
class HandOverTool:
    """It has the methods of `DataTools`, and acts as the user of the turn that it is given."""

    @property
    def definitions(self) -> list[dict[str, Any]]:
        return [DEFINITION]

    async def instructions(self, context: TurnContext) -> str:
        return ""

    async def run(self, context: TurnContext, call: ToolCall | Decision) -> ToolResult:
        reason = call.input.get("reason") if isinstance(call.input, dict) else None
        try:
            await sync_to_async(_ask_in_turn)(context, reason)
        except Refused as refusal:
            told = f"{refusal.message} Nobody was asked to take over. Tell the user so."
            return ToolResult(id=call.id, output=told, failed=True)
        return ToolResult(id=call.id, output=ASKED)

    def for_langgraph(self) -> list[Any]:
        from chat_scopes.backends.langgraph.given_tools import as_langchain_tools

        return as_langchain_tools(self)


def ask(user: Any, conversation: Conversation, reason: str, *, in_turn: Turn | None = None) -> Turn | None:
    """Pause the agent, unless it is paused. Raises `Refused` if nobody can take over.

    An answer that asks may finish. Any other is flagged to stop, and its turn is returned.
    """
    if len(reason) > MAX_REASON:
        sentence = _("A reason can have at most %(count)d characters.") % {"count": MAX_REASON}
        raise Refused("too_large", sentence, field="reason")
    reason = storable(reason).strip()
    if not (asked := who_can_take_over(user, conversation)):
        raise Refused("conflict", _("Nobody can take over at the moment."), cause="HAND_OVER_TO names nobody")
    with locking.changing(conversation.pk) as locked:
        roles.require(roles.role_in(user, locked), "writer")
        # A tool's thread runs on after a Stop.
        if in_turn and not Turn.objects.filter(pk=in_turn.pk, live_for=locked).exists():
            raise denied("the turn has ended")
        if locked.agent_paused:
            return None
        hand_overs.begin(locked, user.pk, reason)
        announce(user, locked, reason, asked)
        return None if in_turn else hand_overs.stop_agent(locked)


def who_can_take_over(user: Any, conversation: Conversation) -> list[Any]:
    kind = scopes.get_kind(conversation.kind)
    return people.others(kind.settings.HAND_OVER_TO, kind.name, kind.reach(user, conversation.scope_key), user)


def announce(user: Any, conversation: Conversation, reason: str, asked: list[Any]) -> None:
    fields = {"conversation_id": conversation.uuid, "requested_by": user, "reason": reason, "people": asked}
    database.after_commit(partial(signals.hand_over_requested.send_robust, HandOver, **fields))


def _ask_in_turn(context: TurnContext, reason: Any) -> None:
    if not isinstance(reason, str):
        raise Refused("invalid_message", "Give the reason as a string.")
    turn = (
        Turn.objects.select_related("conversation").defer("history", "draft").filter(uuid=context.workflow_id).first()
    )
    if turn is None:
        raise denied("the conversation was deleted")
    ask(users.read(turn.actor_id).user, turn.conversation, reason, in_turn=turn)
