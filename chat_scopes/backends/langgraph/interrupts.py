"""Turns a graph's interrupts into approvals and questions, and the user's replies into what `interrupt()` returns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from langgraph import types
from langgraph.types import Command, Interrupt

from chat_scopes.backends.base import Request, Verdict
from chat_scopes.backends.events import AskedQuestion, CallStarted
from chat_scopes.values.text import jsonable

METADATA_KEY = "chat_scopes.metadata"  # Marks an interrupt from `ask_approval`.


@dataclass(frozen=True)
class WaitingRow:
    """One row that waits for the user.

    `review` and `batch` come from LangChain's `HumanInTheLoopMiddleware`, which interrupts for one call or for several.
    `ask_approval` is a `review` too, whose reply also has its metadata.
    """

    kind: Literal["approval", "question", "review", "batch"]
    interrupt_id: str
    row_id: str
    call_id: str | None  # The model's tool call, unless a node interrupted outside any tool.
    arguments: Any = None


Asked = tuple[WaitingRow, CallStarted | AskedQuestion]


def ask_approval(metadata: dict[str, Any] | None) -> Verdict:
    reply = types.interrupt({METADATA_KEY: jsonable(metadata or {})})
    return Verdict(reply["type"] == "approve", reply.get("message", ""), reply.get("metadata", {}))


def asked_by(interrupt: Interrupt, node: str, inside: CallStarted | None, unanswered: list[CallStarted]) -> list[Asked]:
    """`inside` is the tool call in which `interrupt()` was called. `unanswered` are the calls that have no result."""
    value = interrupt.value
    fields = value if isinstance(value, dict) else {}
    if "action_requests" in fields:
        return [_row("batch", interrupt, call) for call in _matching(interrupt, unanswered)]
    if fields.get("type") == "tool_approval":
        return [_row("review", interrupt, CallStarted(fields["tool_call_id"], fields["name"], fields["args"]))]
    row_id, name, call_id = (inside.id, inside.name, inside.id) if inside else (interrupt.id, node, None)
    schema = interrupt.response_schema if isinstance(interrupt.response_schema, dict) else {}
    # Ask for free text only if the graph expects it. A graph that tests `if result:` would take "no" for approval.
    if schema.get("type") == "string" or ("question" in fields and "options" in fields):
        options = fields.get("options") or schema.get("enum") or ()
        question = AskedQuestion(row_id, str(fields.get("question", value)), options, name)
        return [(WaitingRow("question", interrupt.id, row_id, call_id), question)]
    is_ours = METADATA_KEY in fields
    shown = (inside.arguments if inside else {}) | ({} if is_ours else fields or {"request": value})
    row = WaitingRow("review" if is_ours else "approval", interrupt.id, row_id, call_id, jsonable(shown))
    return [(row, CallStarted(row_id, name, shown, fields.get(METADATA_KEY)))]


def is_declined(row: WaitingRow, request: Request) -> bool:
    """Whether this is a question that the user wrote a new message instead of answering."""
    return row.kind == "question" and row.row_id not in request.answers


def resume_command(waiting: list[WaitingRow], request: Request) -> Command[Any] | None:
    """A declined question gets no reply, since its node would take any value for the answer."""
    replies: dict[str, Any] = {}
    for row in waiting:
        decision = request.decisions.get(row.row_id, Verdict(approved=False))
        if is_declined(row, request):
            continue
        if row.kind == "question":
            replies[row.interrupt_id] = request.answers[row.row_id]
        elif row.kind == "approval":
            replies[row.interrupt_id] = decision.approved
        elif row.kind == "review":
            replies[row.interrupt_id] = _review(decision)
        else:
            batch = replies.setdefault(row.interrupt_id, {"decisions": []})
            batch["decisions"].append(_review(decision))
    return Command(resume=replies) if replies else None


def _row(kind: Literal["review", "batch"], interrupt: Interrupt, call: CallStarted) -> Asked:
    return WaitingRow(kind, interrupt.id, call.id, call.id, jsonable(call.arguments)), call


def _matching(interrupt: Interrupt, unanswered: list[CallStarted]) -> Iterator[CallStarted]:
    """A batch gives each call's name and arguments, but not its id. A call that is matched leaves `unanswered`."""
    for index, action in enumerate(interrupt.value["action_requests"]):
        name, arguments = action["name"], action["args"]
        call = next((call for call in unanswered if (call.name, call.arguments) == (name, arguments)), None)
        if call:
            unanswered.remove(call)
        yield call or CallStarted(f"{interrupt.id}-{index}", name, arguments)


def _review(decision: Verdict) -> dict[str, Any]:
    reply = {
        "type": "approve" if decision.approved else "reject",
        "message": "" if decision.approved else decision.reason,
        "metadata": decision.metadata,
    }
    return {key: value for key, value in reply.items() if value}
