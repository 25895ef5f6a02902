"""What a turn stores of its graph's state, and how a branch's turns add up to the state for the next one.

Each turn stores only the messages that it added, so a conversation's storage grows in step with its length.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any
from uuid import uuid4

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ToolMessage,
    get_buffer_string,
    message_to_dict,
    messages_from_dict,
)
from langchain_core.messages.utils import count_tokens_approximately

from chat_scopes.backends.base import Request
from chat_scopes.backends.langgraph.attachments import from_user, without_images
from chat_scopes.backends.langgraph.interrupts import Waiting
from chat_scopes.values.memory import CONTINUE, SUMMARY_LEAD, Exchange, Memory, State, describe_call
from chat_scopes.values.shapes import WAITING
from chat_scopes.values.text import jsonable

FORMAT = "langgraph/1"
NOT_RUN = "This call was not carried out: the user wrote a new message instead of approving or answering it."
INTERRUPTED = "This call has no result, because its turn ended early. It may or may not have taken effect."


@dataclass(frozen=True, kw_only=True)
class Pause:
    checkpoints: str
    waiting: list[Waiting]


@dataclass(frozen=True, kw_only=True)
class Record:
    messages: list[BaseMessage]
    # The graph trimmed or changed older messages, so `messages` is the whole list.
    replaces_earlier: bool = False
    # The replies and results of a step that has not finished, which the graph's state does not have yet.
    unmerged: list[BaseMessage] = field(default_factory=list)
    values: str = ""  # The state's other keys, serialised.
    pause: Pause | None = None

    def dump(self, file_tokens: int) -> State:
        """The text of the prompt's files is in its message, but is counted with the files."""
        messages = [without_images(message) for message in self.messages]
        data = {
            "messages": jsonable([message_to_dict(message) for message in messages]),
            "replaces_earlier": self.replaces_earlier,
            "unmerged": jsonable([message_to_dict(message) for message in self.unmerged]),
            "values": self.values,
            "pause": self.pause and asdict(self.pause),
        }
        tokens = count_tokens_approximately([*messages, *self.unmerged]) - file_tokens
        return State(format=FORMAT, data=data, tokens=max(tokens, 0))

    @classmethod
    def load(cls, state: State | None) -> "Record | None":
        if state and state.format == FORMAT:
            data, pause = state.data, state.data["pause"]
            with suppress(ValueError):  # A later LangChain may not read these messages. The transcript is used then.
                return cls(
                    messages=messages_from_dict(data["messages"]),
                    replaces_earlier=data["replaces_earlier"],
                    unmerged=messages_from_dict(data["unmerged"]),
                    values=data["values"],
                    pause=pause
                    and Pause(checkpoints=pause["checkpoints"], waiting=[Waiting(**row) for row in pause["waiting"]]),
                )
        return None


@dataclass(frozen=True, kw_only=True)
class Start:
    """Where a turn begins: from a pause, or else with the `earlier` messages and the `new` prompt as its input."""

    values: str
    earlier: list[BaseMessage] = field(default_factory=list)
    new: list[BaseMessage] = field(default_factory=list)
    pause: Pause | None = None
    unmerged: list[BaseMessage] = field(default_factory=list)


def start_of(request: Request) -> Start:
    memory = request.memory
    if request.decisions or request.answers:
        paused = Record.load(memory.exchanges[-1].state)
        if paused is None or paused.pause is None:
            raise ValueError("The graph cannot resume: the checkpoint of its interrupt cannot be read.")
        return Start(values=paused.values, pause=paused.pause, unmerged=paused.unmerged)
    last = memory.last_state(FORMAT)
    values = last.data["values"] if last else ""
    return Start(values=values, earlier=_history(memory), new=[from_user(request.context.prompt, memory.files)])


def retell(exchange: Exchange) -> str:
    messages = _messages(exchange, Record.load(exchange.state), resumed=False)
    return get_buffer_string(list(messages), human_prefix="User", ai_prefix="Assistant")


def _history(memory: Memory) -> list[BaseMessage]:
    messages: list[BaseMessage] = [from_user(f"{SUMMARY_LEAD}\n\n{memory.summary}")] if memory.summary else []
    following: list[Exchange | None] = [*memory.exchanges[1:], None]
    for exchange, after in zip(memory.exchanges, following, strict=False):
        record = Record.load(exchange.state)
        is_decided = after is not None and after.trigger == "approval"
        resumed = after is not None and is_decided and after.state is not None
        if record and record.replaces_earlier:
            messages = []
        messages += _messages(exchange, record, resumed=resumed)
        if exchange.turn_status in WAITING and not is_decided:
            messages = _repaired(messages, NOT_RUN)
        elif exchange.turn_status not in ("completed", *WAITING):
            messages = _repaired(messages, INTERRUPTED)
    return _repaired(messages, INTERRUPTED)


def _messages(exchange: Exchange, record: Record | None, *, resumed: bool) -> Iterator[BaseMessage]:
    """The record's messages, then what only the transcript has. A turn that `resumed` took over the unmerged ones."""
    if record:
        yield from record.messages
        yield from () if resumed else record.unmerged
    elif exchange.prompt or exchange.trigger == "continuation":
        yield from_user(exchange.prompt or CONTINUE, exchange.files)
    for part in exchange.parts[exchange.state.parts if record and exchange.state else 0 :]:
        if part["type"] == "text":
            yield AIMessage(part["text"], id=str(uuid4()))
        elif part["type"] == "tool" and not record:
            yield from_user(describe_call(part))


def _repaired(messages: list[BaseMessage], missing_result: str) -> list[BaseMessage]:
    """A history that a strict provider accepts: no empty reply, and one result straight after each call."""
    repaired: list[BaseMessage] = []
    open_calls: dict[Any, int] = {}  # Where each call's result goes.
    for message in messages:
        if isinstance(message, ToolMessage):
            if message.tool_call_id in open_calls:
                repaired[open_calls.pop(message.tool_call_id)] = message
        elif not isinstance(message, AIMessage):
            repaired.append(message)
        elif calls := [*message.tool_calls, *message.invalid_tool_calls]:
            repaired.append(message)
            for call in calls:
                open_calls[call["id"]] = len(repaired)
                repaired.append(ToolMessage(missing_result, tool_call_id=call["id"] or "", status="error"))
        elif message.text.strip():
            repaired.append(message)
    return repaired
