"""What is stored for a generator between turns: its own state, and the calls that wait for approval."""

import json
from dataclasses import replace
from typing import Any

from chat_scopes.backends.base import Request
from chat_scopes.backends.events import CallStarted
from chat_scopes.values.context import Decision, TurnContext
from chat_scopes.values.memory import State, describe_call

FORMAT = "generator/1"


def encode(state: Any) -> str:
    """Serialise the state now, so that the generator's later changes to the value are not stored."""
    try:
        return json.dumps(state)
    except (TypeError, ValueError) as error:
        raise TypeError(f"SaveState takes a JSON value: {error}") from error


def dump(encoded_state: str, waiting: list[CallStarted], *, repeats_calls: bool) -> State:
    """A call's row holds its input only as `TOOL_VIEW` shows it, so the real one is kept here."""
    calls = [{"id": call.id, "name": call.name, "input": call.arguments} for call in waiting]
    return State(format=FORMAT, data={"state": encoded_state, "waiting": calls}, repeats_calls=repeats_calls)


def repeats_calls(request: Request) -> bool:
    """Whether the earlier turns of this reply have made calls that the generator cannot resume past."""
    stored = request.memory.last_state(FORMAT)
    earlier = request.memory.by_prompt()[-1] if request.memory.exchanges and not request.memory.prompt else []
    return bool(stored and stored.repeats_calls and any(exchange.state for exchange in earlier))


def context_for(request: Request) -> TurnContext:
    stored = request.memory.last_state(FORMAT)
    return replace(
        request.context,
        prompt=_prompt(request),
        state=json.loads(stored.data["state"]) if stored else None,
        decisions=_decisions(request, stored.data["waiting"] if stored else []),
        answers=dict(request.answers),
    )


def _prompt(request: Request) -> str:
    """A generator's history has no tool calls, so a turn that carries an answer on is told of them in its prompt."""
    parts = request.memory.answer_so_far() if request.context.continues else []
    return "\n\n".join([*(describe_call(part) for part in parts if part["type"] == "tool"), request.context.prompt])


def _decisions(request: Request, waiting: list[dict[str, Any]]) -> tuple[Decision, ...]:
    if request.decisions.keys() - {call["id"] for call in waiting}:
        raise ValueError("The stored arguments of a call that waited for approval cannot be read.")
    return tuple(
        Decision(**call, approved=decided.approved, reason=decided.reason, metadata=decided.metadata)
        for call in waiting
        if (decided := request.decisions.get(call["id"])) is not None
    )
